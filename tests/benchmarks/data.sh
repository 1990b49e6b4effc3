# shellcheck shell=bash
# The benchmarks source this for `root`, the checkout, and `data`, the folder that FRAMETK_DATA names.
# Its argument is a folder that the data must hold.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
data=${FRAMETK_DATA:-$root/../shared/data}
if [[ ! -d $data/$1 ]]; then
    echo "Error: $data does not hold the benchmark data. Set FRAMETK_DATA to its folder." >&2
    exit 1
fi
