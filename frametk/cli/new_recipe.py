"""`frametk new-recipe`: a copy of a recipe that runs from anywhere."""

import argparse
import shlex
import shutil
import sysconfig
from pathlib import Path

from frametk.errors import UserError
from frametk.experiment.config import SHARED_ROOT
from frametk.files import walk_files, write_text
from frametk.progress import say

_OUTPUT_FOLDERS = ("exp", "store", "downloads")

_PATH_SH = """\
# shellcheck shell=bash
# Source this file to put `frametk` and local/ on the PATH.
recipe_dir=$(cd "$(dirname "${{BASH_SOURCE[0]:-$0}}")" && pwd)
# The installation that made this recipe. Where that is gone, the frametk on your PATH serves.
installed_in={scripts}
if [ -x "$installed_in/frametk" ]; then
    PATH=$installed_in:$PATH
fi
if ! FRAMETK_ROOT=$(frametk root); then
    echo "Error: this recipe needs frametk. Install it, or activate the environment that has it." >&2
    return 1
fi
export FRAMETK_ROOT PATH=$recipe_dir/local:$FRAMETK_ROOT/local:$PATH
"""

_README = """\
# {name}

A copy of frametk's `{source}` recipe.

```sh
./run.sh corpus.dir=/path/to/corpus    # results and the packed model go to exp/default/
./run.sh --help                        # the options and the stages
./run.sh --print-config                # every setting
```

Lasting settings go in `conf/config.yaml`. `frametk root` prints the folder that holds the shared defaults, in
`conf/`, and the corpus scripts, in `local/`. A file of the same name in this recipe takes a shared one's place.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--from",
        dest="source",
        default="meetings",
        metavar="RECIPE",
        help="the recipe to copy (default: meetings, for diarizing your own recordings)",
    )
    parser.set_defaults(run=_new_recipe)


def add_root(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_print_root)


def _print_root(args: argparse.Namespace) -> int:
    print(SHARED_ROOT)
    return 0


def _new_recipe(args: argparse.Namespace) -> int:
    recipes = {script.parent.name: script.parent for script in sorted(SHARED_ROOT.glob("recipes/*/run.sh"))}
    if args.source not in recipes:
        raise UserError(f"There is no recipe '{args.source}'. Choose from: {', '.join(recipes)}.")
    source, folder = recipes[args.source], args.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, so nothing was written. Name a new folder.")

    # File by file, since the installed copy may be read-only and this one must not be.
    parts = [part for part in source.iterdir() if part.name not in _OUTPUT_FOLDERS]
    for file in [file for part in parts for file in (walk_files(part) if part.is_dir() else [part])]:
        if file.suffix != ".pyc":
            target = folder / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
            if file.suffix == ".sh" and file.name != "path.sh":
                target.chmod(0o755)
    write_text(folder / "path.sh", _PATH_SH.format(scripts=shlex.quote(sysconfig.get_path("scripts"))))
    # The original's README is left behind, since its results are not this recipe's.
    write_text(folder / "README.md", _README.format(name=folder.resolve().name, source=args.source))
    write_text(folder / ".gitignore", "".join(f"/{name}/\n" for name in _OUTPUT_FOLDERS))
    say(f"Made {folder} from the {args.source} recipe. Next:")
    say(f"  cd {shlex.quote(str(folder))} && ./run.sh corpus.dir=/path/to/corpus")
    return 0
