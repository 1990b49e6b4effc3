# shellcheck shell=bash
# A recipe's run.sh sources this file, lists its stages with `stage N NAME`, and calls `run_stages "$@"`.
# A number that the workflow leaves free runs the recipe's local/NAME.sh or local/NAME.py.

stages=()
stage_list=

stage() {
    [[ ${1:-} =~ ^[0-9]{1,6}$ && ${2:-} =~ ^[^,/[:space:]]+$ ]] || refuse "write 'stage $*' as: stage NUMBER NAME."
    [[ " ${stages[*]:-}" != *" $((10#$1)):"* ]] || refuse "two stages have the number $1. Give $2 a free one."
    stages+=("$((10#$1)):$2")
    stage_list+=$(printf '  %2d %-9s %s' "$1" "$2" "${3:-}")$'\n'
}

usage() {
    cat <<END
Usage: run.sh [RECIPE] [OPTION...] [KEY=VALUE...]

Options:
  --stage N        start from stage N
  --stop-stage N   stop after stage N
  --nj N           use N parallel jobs (default: every core)
  --gpus N         train on N GPUs, a batch each: runtime.device=cuda runtime.processes=N accumulation=N
  --force          accept settings that replace this experiment's trained models
  -m, --multirun   run an experiment for each value of KEY=A,B and end with one table
  --print-config   show every setting, resolved, and stop
  --help           show this text

KEY=VALUE is a Hydra override, such as name=slow seed=1 corpus.dir=/data/corpus.
An experiment remembers its overrides, and stages that are up to date are skipped.
In the recipe's run.sh, a stage with a free number runs its local/NAME.sh or local/NAME.py.

Recipes: $(cd "$FRAMETK_ROOT/recipes" && echo *)

Stages of $(basename "$recipe"):
END
    printf '%s' "$stage_list"
}

refuse() {
    echo "Error: $1 See run.sh --help." >&2
    exit 2
}

run_stages() {
    local first=0 last=999999 print_config=false sweep=false option value entry selected=()
    # Relative paths on the command line start from where the user is.
    export FRAMETK_TYPED_IN=$PWD
    local recipe force=() overrides=()
    recipe=$(cd "$(dirname "$0")" && pwd)

    while [[ $# -gt 0 ]]; do
        option=$1
        shift
        if [[ $option == --*=* ]]; then
            set -- "${option#*=}" "$@"
            option=${option%%=*}
        fi
        case $option in
            --stage | --stop-stage | --stop_stage | --nj | --gpus)
                [[ ${1:-} =~ ^[0-9]{1,6}$ ]] || refuse "$option needs a whole number."
                value=$((10#$1))
                shift
                case $option in
                    --stage) first=$value ;;
                    --nj) overrides+=("runtime.jobs=$value") ;;
                    --gpus) # first, so that KEY=VALUE wins
                        ((value == 1)) ||
                            overrides=("runtime.processes=$value" "accumulation=$value" ${overrides[@]+"${overrides[@]}"})
                        overrides=(runtime.device=cuda ${overrides[@]+"${overrides[@]}"})
                        ;;
                    *) last=$value ;;
                esac
                ;;
            -m | --multirun) sweep=true ;;
            --force) force=(--force) ;;
            --print-config) print_config=true ;;
            -h | --help)
                usage
                return
                ;;
            -*) refuse "unknown option $option." ;;
            *=*) overrides+=("$option") ;;
            *) refuse "'$option' is neither an option nor KEY=VALUE." ;;
        esac
    done
    for entry in "${stages[@]}"; do
        if ((${entry%%:*} >= first && ${entry%%:*} <= last)); then selected+=("$entry"); fi
    done
    [[ ${#selected[@]} -gt 0 ]] || refuse "this recipe has no stage from $first to ${last/999999/the end}."

    if [[ $(command -v frametk || true) =~ ^("$FRAMETK_ROOT"/.venv/.*)?$ ]]; then
        bash "$FRAMETK_ROOT/local/setup.sh" demo
        PATH=$FRAMETK_ROOT/.venv/bin:$PATH
    fi
    cd "$recipe" || return
    # The odd expansions let macOS's bash 3 take empty arrays under `set -u`.
    set -- ${overrides[@]+"${overrides[@]}"}
    if $print_config; then
        frametk config "$@"
        return
    fi
    set -- --stages "$(IFS=, && echo "${selected[*]}")" ${force[@]+"${force[@]}"} "$@"
    if $sweep; then frametk sweep "$@"; else frametk begin "$@"; fi
}
