#!/usr/bin/env bash
# Runs the events recipe on the benchmark birdsong that recipes/events/BENCHMARK.md describes.
# FRAMETK_DATA names the folder that holds it; arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" birdsong
exec "$root/run.sh" events name=birdsong "corpus.dir=$data/birdsong" "$@"
