"""The arguments of --stream, which the command line lists before it imports torch."""

import argparse
import sys
from pathlib import Path
from typing import Any

from frametk.cli.options import bounded


def add_stream_options(parser: argparse.ArgumentParser, printed: str) -> Any:
    live = parser.add_argument_group("live audio, in place of AUDIO and -o")
    live.add_argument(
        "--stream",
        action="store_true",
        help=f"read standard input, and print each {printed} as a line of JSON",
    )
    live.add_argument(
        "--rate", dest="sample_rate", type=bounded(int, 1), metavar="HZ", help="the default is the model's"
    )
    live.add_argument("--channels", type=bounded(int, 1), metavar="N", help="interleaved; the default is 1")
    return live


def check_stream_options(args: argparse.Namespace, own_option: str) -> None:
    """`own_option` is the command's further one that only a stream has."""
    if not args.stream:
        if args.sample_rate or args.channels or getattr(args, own_option):
            args.refuse(f"--rate, --channels and --{own_option} are for a --stream, not for files")
        if Path("-") in args.audio:
            args.refuse("standard input is read only with --stream")
    elif args.audio not in ([], [Path("-")]) or args.output:
        args.refuse("--stream reads standard input and prints its results, without AUDIO or -o")
    elif args.format not in (None, "json"):
        args.refuse("--format is for whole recordings. A --stream gives lines of JSON")
    elif not sys.stdin or sys.stdin.isatty():
        args.refuse("--stream needs audio on standard input, as from: arecord -f S16_LE -r 16000 |")
