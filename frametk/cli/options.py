"""The arguments that the commands which run a packed model share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import frametk

if TYPE_CHECKING:
    from frametk.api import Model


def bounded(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high or value == math.inf:
            raise argparse.ArgumentTypeError(
                f"must be at least {low}" if high == math.inf else f"must be from {low} to {high}"
            )
        return value

    return number


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a packed folder, exp/<name>/model")
    parser.add_argument(
        "--trust-code", action="store_true", help="let the model import networks from outside frametk"
    )


def add_model_and_audio(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add_model(parser)
    audio = parser.add_argument("audio", type=Path, metavar="AUDIO", nargs="+", help="files or folders")
    audio.required = required  # with nargs="*", argparse would refuse AUDIO that follows an option
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="from 1; the default is the mean of all"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda:N")


def load_model(args: argparse.Namespace) -> "Model":
    return frametk.load(args.model, device=args.device, trust_code=args.trust_code)


def fingerprint(model: "Model") -> str:
    from frametk.files import walk_files
    from frametk.formats.ledger import file_digest

    return "".join(map(file_digest, walk_files(model.path) if model.path.is_dir() else [model.path]))


def add_output(
    parser: argparse.ArgumentParser, gets: str = "a file a recording", required: bool = True
) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=required, help=f"gets {gets}")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that frametk did not write as they are"
    )
