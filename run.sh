#!/usr/bin/env bash
# ./run.sh [RECIPE] [OPTION...] [KEY=VALUE...] runs a recipe, by default the demo.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)

recipe=demo
if [[ $# -gt 0 && $1 != -* && $1 != *=* ]]; then
    recipe=$1
    shift
fi
if [[ ! -f $root/recipes/$recipe/run.sh ]]; then
    echo "Error: there is no recipe '$recipe'. Choose from: $(cd "$root/recipes" && echo *)." >&2
    exit 2
fi
exec bash "$root/recipes/$recipe/run.sh" "$@"
