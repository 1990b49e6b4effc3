#!/usr/bin/env bash
# Runs the events recipe on the benchmark soundscapes that recipes/events/README.md describes.
# FRAMETK_DATA names the folder that holds them; arguments go to run.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
data=${FRAMETK_DATA:-$root/../shared/data}
exec "$root/run.sh" events name=soundscapes "corpus.dir=$data/soundscapes" "$@"
