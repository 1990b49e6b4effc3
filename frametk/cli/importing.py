"""`frametk import`: another toolkit's model as a packed one."""

import argparse
from pathlib import Path

from frametk.errors import UserError
from frametk.files import replacing
from frametk.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("toolkit", choices=["funasr"])
    parser.add_argument(
        "folder",
        type=Path,
        metavar="FOLDER",
        help="holds sond.pth, sond.yaml, sv.pth and sv.yaml, at any depth",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="MODEL", required=True, help="a new or empty folder"
    )
    parser.set_defaults(run=_import)


def _import(args: argparse.Namespace) -> int:
    if not args.folder.is_dir():
        raise UserError(f"{args.folder} is not a folder. Give the one that holds FunASR's files.")
    if args.output.exists() and (args.output.is_file() or any(args.output.iterdir())):
        raise UserError(f"{args.output} exists already. Give -o a new or empty folder.")
    from frametk.packing.funasr import import_funasr

    with replacing(args.output.resolve()) as draft:
        draft.mkdir()
        import_funasr(args.folder, draft)
    say(f"Wrote the model to {args.output}")
    return 0
