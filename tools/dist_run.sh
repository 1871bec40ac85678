#!/usr/bin/env bash
# Usage: dist_run.sh GPUS train|test|submit [its arguments]
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run --nproc-per-node "${1:?usage: $0 GPUS COMMAND [arguments]}" \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    -m h2o_former "${@:2}" --launcher pytorch
