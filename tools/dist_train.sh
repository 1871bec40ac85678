#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG GPUS [train's flags]
# On several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
exec "$(dirname "$0")/dist_run.sh" "${2:?usage: $0 CONFIG GPUS [flags]}" train "$1" "${@:3}"
