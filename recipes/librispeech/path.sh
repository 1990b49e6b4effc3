# shellcheck shell=bash
# Source this file to put `frametk` and local/ on the PATH. In a copy outside recipes/, set FRAMETK_ROOT.
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
# shellcheck source=path.sh
. "${FRAMETK_ROOT:-$recipe_dir/../..}/path.sh"
export PATH=$recipe_dir/local:$PATH
