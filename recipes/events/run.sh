#!/usr/bin/env bash
# A sound event detector, trained on a folder of audio with label files.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=local/stages.sh
. "$FRAMETK_ROOT/local/stages.sh"

stage 0 download "a synthetic example, unless corpus.dir names your folder"
stage 1 prepare "checked Kaldi-style lists"
stage 3 features "features and global CMVN"
stage 4 labels "activity by frame and class"
stage 6 frames "the frame classifier"
stage 8 decode "tune on dev, then detect in dev and test"
stage 9 score "results.json, RESULTS.md, report.html and plots"
stage 10 pack "a model folder that runs on its own"

run_stages "$@"
