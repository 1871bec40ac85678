#!/usr/bin/env bash
# Usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [train's flags]
# Set GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS as needed. Pass --resume if jobs can be requeued.
set -euo pipefail
: "${4:?usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [flags]}"
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
read -ra more <<<"${SRUN_ARGS:-}"
exec srun --partition="$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="$gpus" --ntasks-per-node="$per_node" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 "${more[@]}" \
    "${PYTHON:-python}" -u -m h2o_former train "$3" --work-dir "$4" "${@:5}" --launcher slurm
