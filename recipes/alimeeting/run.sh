#!/usr/bin/env bash
# Diarization of AliMeeting's far-field recordings.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=local/stages.sh
. "$FRAMETK_ROOT/local/stages.sh"

stage 0 download "AliMeeting, unless corpus.dir names a copy"
stage 1 prepare "checked Kaldi-style lists"
stage 2 simulate "more meetings from solo speech, with mix=simulated"
stage 3 features "fbank and global CMVN"
stage 4 labels "speaker activity and the power set"
stage 5 speaker "a pretrained speaker embedder, or the one in speaker.from"
stage 6 frames "the overlap detector, fine-tuned"
stage 7 sond "speaker profiles and SOND"
stage 8 decode "tune on dev, then diarize dev and test"
stage 9 score "results.json, RESULTS.md and report.html"
stage 10 pack "a model folder that runs on its own"

run_stages "$@"
