#!/usr/bin/env bash
# Runs the librispeech recipe on the benchmark data that recipes/librispeech/README.md describes.
# FRAMETK_DATA names that folder; arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" meetings

# The fixed meetings follow test references, so turn patterns come from the other splits.
patterns=$data/annotations
exec "$root/run.sh" librispeech \
    "corpus.dir=$data/LibriSpeech" \
    "corpus.extra_speech=['$data/speechocean762','$data/common_voice']" \
    "corpus.noise_dir=$data/noise" \
    "corpus.dev_meetings=$data/meetings/dev" \
    "corpus.test_meetings=['$data/meetings/test','$data/ami_excerpts']" \
    "simulate.turn_patterns=['$patterns/AMI-diarization-setup/only_words/rttms/train','$patterns/voxconverse/dev']" \
    "$@"
