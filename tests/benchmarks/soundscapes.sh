#!/usr/bin/env bash
# Runs the events recipe on the benchmark soundscapes that recipes/events/BENCHMARK.md describes.
# FRAMETK_DATA names the folder that holds them; arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" soundscapes
exec "$root/run.sh" events name=soundscapes "corpus.dir=$data/soundscapes" "$@"
