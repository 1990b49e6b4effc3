# shellcheck shell=bash
# Source this file to put `frametk` and local/ on the PATH.
FRAMETK_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
export FRAMETK_ROOT
if [ -x "$FRAMETK_ROOT/.venv/bin/frametk" ]; then
    PATH=$FRAMETK_ROOT/.venv/bin:$PATH
fi
export PATH=$FRAMETK_ROOT/local:$PATH
