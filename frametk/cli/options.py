"""The arguments that the commands which run a model share."""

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


def add_model_command(
    commands: Any, name: str, summary: str, usage: str, examples: str
) -> argparse.ArgumentParser:
    """A command that takes `[MODEL] AUDIO...`, which `split_positionals` tells apart."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        usage=f"%(prog)s [MODEL] AUDIO... {usage}",
        description=f"{summary[0].upper()}{summary[1:]}.\n\n{examples}\n\n"
        f"AUDIO is audio or video files, or folders of them.\n{_MODEL_HELP}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="one channel, from 1, in place of the mix of all"
    )
    parser.set_defaults(refuse=parser.error)
    return parser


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
