#!/usr/bin/env bash
# An overlap detector (OSD), trained on labelled meetings or on simulated ones: ./run.sh corpus.dir=FOLDER
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=local/stages.sh
. "$FRAMETK_ROOT/local/stages.sh"

stage 0 download "synthetic voices, with mix=from_speech and no corpus.dir"
stage 1 prepare "checked Kaldi-style lists"
stage 2 simulate "meetings from solo speech, with mix=simulated or mix=from_speech"
stage 3 features "fbank and global CMVN"
stage 4 labels "speaker activity"
stage 6 frames "the overlap detector"
stage 8 decode "tune on dev, then detect speech and overlap in dev and test"
stage 9 score "results.json, RESULTS.md and report.html"
stage 10 pack "a model folder that runs on its own"

run_stages "$@"
