#!/usr/bin/env bash
# Trains the ready model `builtin` on the benchmark data, and puts it in the package. Arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" meetings

"$root/tests/benchmarks/real_speech.sh" --nj 1 "$@" name=default
rm -rf "$root/frametk/packing/builtin"
cp -R "$root/recipes/librispeech/exp/default/model" "$root/frametk/packing/builtin"
