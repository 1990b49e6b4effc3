#!/usr/bin/env bash
# Speaker identification and verification, with SincNet and its baselines.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=local/stages.sh
. "$FRAMETK_ROOT/local/stages.sh"

stage 0 download "synthetic voices, unless corpus.dir names a corpus"
stage 1 prepare "checked Kaldi-style lists"
stage 2 simulate "speech without its pauses, split by speaker and by utterance"
stage 3 features "global CMVN"
stage 5 speaker "the speaker model"
stage 8 decode "enrol the speakers, then identify and verify on dev and test"
stage 9 score "results.json, RESULTS.md and report.html"
stage 10 pack "a model folder that runs on its own"

run_stages "$@"
