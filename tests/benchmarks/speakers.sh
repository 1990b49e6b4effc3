#!/usr/bin/env bash
# The figures of recipes/speaker/README.md: speakers.sh identify|verify [ARGUMENT...]
# FRAMETK_DATA names the benchmark data; further arguments go to run.sh.
set -euo pipefail
# shellcheck source=tests/benchmarks/data.sh
. "$(dirname "$0")/data.sh" speechocean762

case ${1:-} in
    identify) settings=(name=identify "corpus.dir=$data/speechocean762" verification=null) ;;
    verify) settings=(name=verify "corpus.dir=$data/LibriSpeech" "speaker.from=$root/recipes/librispeech/exp/default/model") ;;
    *)
        echo "Error: give identify or verify." >&2
        exit 2
        ;;
esac
exec "$root/run.sh" speaker "${settings[@]}" "${@:2}"
