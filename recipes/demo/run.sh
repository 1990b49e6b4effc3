#!/usr/bin/env bash
# The whole diarization pipeline in a few minutes, on synthetic voices.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=local/stages.sh
. "$FRAMETK_ROOT/local/stages.sh"

stage 0 download "voices synthesised with espeak-ng"
stage 1 prepare "checked Kaldi-style lists"
stage 2 simulate "meetings from single-speaker speech"
stage 3 features "fbank and global CMVN"
stage 4 labels "speaker activity and the power set"
stage 5 speaker "a SincNet speaker embedder"
stage 6 frames "the overlap detector"
stage 7 sond "speaker profiles and SOND"
stage 8 decode "tune on dev, then diarize dev and test"
stage 9 score "results.json, RESULTS.md and report.html"
stage 10 pack "a model folder that runs on its own"

run_stages "$@"
