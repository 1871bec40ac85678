#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT GPUS [test's flags]
set -euo pipefail
exec "$(dirname "$0")/dist_run.sh" "${3:?usage: $0 CONFIG CHECKPOINT GPUS [flags]}" test "$1" "$2" "${@:4}"
