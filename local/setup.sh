#!/usr/bin/env bash
# setup.sh EXTRA... installs frametk with those extras into .venv, unless that is done already.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv
version=$(cksum <"$root/pyproject.toml")

missing=false
for extra in "$@"; do
    [[ -f $venv/frametk-$extra && $(<"$venv/frametk-$extra") == "$version" ]] || missing=true
done
$missing || exit 0

python=${PYTHON:-python3}
if [[ ! -x $venv/bin/pip ]]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11, 4))'; then
        echo "Error: frametk needs Python 3.11.4 or newer. Name one with PYTHON=/path/to/python." >&2
        exit 1
    fi
    "$python" -m venv "$venv"
fi
echo "Installing frametk into $venv. With PyTorch this can take several minutes and 6 GB." >&2
extras=$(IFS=, && echo "$*")
(cd "$root" && "$venv/bin/python" -m pip install --quiet --editable ".[$extras]") >&2
for extra in "$@"; do
    echo "$version" >"$venv/frametk-$extra"
done
