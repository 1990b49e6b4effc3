#!/usr/bin/env bash
# Runs the librispeech recipe on the benchmark data that recipes/librispeech/README.md describes.
# FRAMETK_DATA names that folder; arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" meetings

# Thresholds that suit mixed meetings alone do not suit real ones, so dev has both.
dev=$root/recipes/librispeech/downloads/dev_meetings
mkdir -p "$dev"
ln -sf "$data"/{meetings/dev,conversations/dev,ami_excerpts/train,ami_excerpts/dev}/* "$dev"

# The fixed meetings follow test references, so turn patterns come from the other splits.
patterns=$data/annotations
exec "$root/run.sh" librispeech \
    "corpus.dir=$data/LibriSpeech" \
    "corpus.extra_speech=['$data/speechocean762','$data/common_voice']" \
    "corpus.noise_dir=$data/noise" \
    "corpus.dev_meetings=$dev" \
    "corpus.test_meetings=['$data/meetings/test','$data/conversations/test','$data/ami_excerpts/test']" \
    "simulate.turn_patterns=['$patterns/AMI-diarization-setup/only_words/rttms/train','$patterns/voxconverse/dev']" \
    voices.shortest_seconds=9 voices.held_out_share=0.08 simulate.held_out_meetings=300 \
    "$@"
