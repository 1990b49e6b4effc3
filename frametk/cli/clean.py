"""`frametk clean`: the folders of a recipe's store that no experiment uses."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.experiment.cleaning import Unused, find_unused, remove


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="remove it; trained models stay")
    parser.add_argument("--models", action="store_true", help="with --remove, the unused models go too")
    parser.set_defaults(run=_clean)


def _megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*")) / 1e6


def _show(title: str, unused: Sequence[Unused]) -> None:
    sizes = [_megabytes(each.folder) for each in unused]
    print(f"{title} that no experiment uses: " + (f"{sum(sizes):,.1f} MB" if unused else "none"))
    for each, size in zip(unused, sizes, strict=True):
        made = time.strftime("%Y-%m-%d", time.localtime(each.folder.stat().st_mtime))
        print(f"{size:>12,.1f} MB  {made}  store/{each.folder.name}  {each.description}".rstrip(), flush=True)


def _clean(args: argparse.Namespace) -> int:
    recipe = Path.cwd()
    if not (recipe / "conf" / "config.yaml").is_file():
        raise UserError(f"{recipe} is not a recipe: it has no conf/config.yaml. Change to a recipe's folder.")
    unused = find_unused(recipe)
    data, models = ([each for each in unused if each.is_model == kind] for kind in (False, True))
    _show("Cached data", data)
    _show("Trained models", models)
    if args.remove:
        remove(recipe, removed := unused if args.models else data)
        print(f"Removed {len(removed)} folder(s).")
    elif data:
        print("Nothing was removed. `frametk clean --remove` removes the cached data.")
    if models and not (args.remove and args.models):
        print("The models stay, and serve any run with their settings. `--remove --models` removes them too.")
    return 0
