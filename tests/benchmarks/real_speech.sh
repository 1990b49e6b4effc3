#!/usr/bin/env bash
# Runs the librispeech recipe on the benchmark data that recipes/librispeech/README.md describes.
# FRAMETK_DATA names that folder; arguments go to run.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
data=${FRAMETK_DATA:-$root/../shared/data}
if [[ ! -d $data/meetings ]]; then
    echo "Error: $data does not hold the benchmark data. Set FRAMETK_DATA to its folder." >&2
    exit 1
fi

# The fixed meetings follow test references, so turn patterns come from the other splits.
patterns=$data/annotations
exec "$root/run.sh" librispeech \
    "corpus.dir=$data/LibriSpeech" \
    "corpus.extra_speech=$data/speechocean762" \
    "corpus.noise_dir=$data/noise" \
    "corpus.dev_meetings=$data/meetings/dev" \
    "corpus.test_meetings=['$data/meetings/test','$data/ami_excerpts']" \
    "simulate.turn_patterns=['$patterns/AMI-diarization-setup/only_words/rttms/train','$patterns/voxconverse/dev']" \
    "$@"
