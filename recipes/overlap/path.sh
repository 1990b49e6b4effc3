# shellcheck shell=bash
# Source this file to put `frametk` and local/ on the PATH.
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
if [ -f "$recipe_dir/../../local/stages.sh" ]; then
    FRAMETK_ROOT=$recipe_dir/../..
fi
# shellcheck source=path.sh
. "${FRAMETK_ROOT:?must name the frametk checkout, for a recipe outside its recipes folder}/path.sh"
export PATH=$recipe_dir/local:$PATH
