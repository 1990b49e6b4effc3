"""The arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import frametk
from frametk.errors import UserError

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


_MODEL_HELP = """\
AUDIO is audio or video files, or folders of them.
MODEL is one of:
  pretrained   published networks, fetched once from the Hugging Face hub
  builtin      a small, less accurate model that comes with frametk
  a folder     one that a recipe packed, such as exp/default/model
Without MODEL, pretrained runs, or builtin if that cannot be had."""


def add_loading(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("running the model")
    group.add_argument(
        "--embedder", type=Path, metavar="FILE", help="a local ONNX speaker embedder for pretrained"
    )
    group.add_argument(
        "--trust-code", action="store_true", help="let the model import code from outside frametk"
    )
    return group


def add_model_and_audio(parser: argparse.ArgumentParser, usage: str, examples: str) -> None:
    """`[MODEL] AUDIO...`, which `split_positionals` tells apart."""
    parser.usage = f"%(prog)s [MODEL] AUDIO... {usage}"
    parser.description = f"{parser.description}\n\n{examples}\n\n{_MODEL_HELP}"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("paths", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="one channel, from 1, in place of the mix of all"
    )


def add_running(parser: argparse.ArgumentParser) -> None:
    group = add_loading(parser)
    group.add_argument(
        "--nj", type=bounded(int, 1, 1024), metavar="N", help="threads; the default is every core, up to 8"
    )
    group.add_argument("--device", default="auto", help="auto, cpu, cuda:N or mps")


def load_model(args: argparse.Namespace) -> "Model":
    if args.embedder and not args.embedder.exists():
        raise UserError(f"{args.embedder} does not exist. Give --embedder an ONNX file.")
    return frametk.load(
        args.model, embedder=args.embedder, device=args.device, trust_code=args.trust_code, jobs=args.nj
    )


def add_output(parser: argparse.ArgumentParser, gets: str, required: bool = True) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=required, help=f"gets {gets}")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace files in DIR that you wrote or edited, or that came from other audio",
    )


def add_labels_output(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    add_output(parser, "a file a recording, and what is done there is skipped", required=False)
    parser.add_argument(
        "--format", type=str.lower, choices=formats, default=formats[0], help=f"the default is {formats[0]}"
    )
    parser.add_argument(
        "--scores", action="store_true", help="also save frame probabilities and times as DIR/<id>.npz"
    )


def check_labels_output(args: argparse.Namespace) -> None:
    if not args.output and (args.scores or args.overwrite):
        args.refuse("--scores and --overwrite are for files, so they need -o DIR")


def add_reading_options(parser: argparse._ActionsContainer, units: bool = True) -> None:
    if units:
        parser.add_argument(
            "--time-unit",
            choices=["seconds", "milliseconds", "samples"],
            default="seconds",
            help="of all the tables and CTM files that are read, unless a header names one (default: seconds)",
        )
        parser.add_argument(
            "--sample-rate", type=int, metavar="R", help="samples a second, for times in samples"
        )
    parser.add_argument("--encoding", metavar="E", help="of the text files that are read (default: detected)")
    parser.add_argument(
        "--tier",
        metavar="NAME",
        help="the tier of a TextGrid or .eaf, or the column of a table, with the labels",
    )
