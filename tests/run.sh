#!/usr/bin/env bash
# Sets up .venv if need be, and runs the tests. Arguments go to pytest: `-m slow` runs the full-size ones.
set -euo pipefail
cd "$(dirname "$0")/.."
local/setup.sh demo test
. ./path.sh
exec python -m pytest --numprocesses 2 --dist loadgroup "$@"
