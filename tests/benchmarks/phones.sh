#!/usr/bin/env bash
# Runs the events recipe on synthetic phones, which it makes first. Arguments go to run.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=path.sh
. "$root/path.sh"
corpus=$root/recipes/events/downloads/phones
if [[ ! -d $corpus ]]; then
    python "$root/tests/benchmarks/make_phones.py" "$corpus.partial"
    mv "$corpus.partial" "$corpus"
fi
exec "$root/run.sh" events name=phones "corpus.dir=$corpus" "$@"
