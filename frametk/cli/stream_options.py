"""The arguments of --stream, which the command line lists before it imports torch."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from frametk.cli.options import bounded, load_model
from frametk.formats.pcm_layout import ENCODINGS

# All that `diarize --stream` heeds. Any other option would be ignored, so it is refused.
_HEEDED = {"stream", "latency", "sample_rate", "channels", "encoding", "channel", "max_speakers"}
_HEEDED |= {"paths", "model", "audio", "embedder", "trust_code", "device", "nj"}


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


def require_piped_input(args: argparse.Namespace) -> None:
    if not sys.stdin or sys.stdin.isatty():
        args.refuse("--stream needs audio on standard input, as from: arecord -f S16_LE -r 16000 |")


def add_live_diarization(parser: argparse.ArgumentParser) -> None:
    """To the finished parser of `diarize`. Its --encoding, of text files, then also serves for raw samples."""
    live = add_stream_options(parser, "piece of a turn")
    live.description = f"With --stream, --encoding is that of raw samples: {', '.join(ENCODINGS)}."
    live.add_argument(
        "--latency",
        type=bounded(float, 0.5, 30),
        metavar="S",
        help="the most audio that follows a moment before it is printed; the default is 2",
    )
    parser.set_defaults(run=partial(_diarize, parser, parser.get_default("run")))


def _diarize(
    parser: argparse.ArgumentParser, on_files: Callable[[argparse.Namespace], int], args: argparse.Namespace
) -> int:
    if not args.stream:
        if args.sample_rate or args.channels or args.latency:
            args.refuse("--rate, --channels and --latency are for a --stream, not for files")
        return on_files(args)
    from frametk.cli.positionals import split_positionals

    split_positionals(args)
    for key, value in vars(args).items():
        if key not in _HEEDED and value != parser.get_default(key) and (key, value) != ("format", "json"):
            instead = "Use --max-speakers" if key == "num_speakers" else "Leave it out"
            args.refuse(f"--{key.replace('_', '-')} is for whole recordings, not for a --stream. {instead}")
    if args.audio not in ([], [Path("-")]):
        args.refuse("--stream reads standard input, without AUDIO")
    args.encoding = args.encoding and args.encoding.lower()
    if args.encoding not in (None, *ENCODINGS):
        args.refuse(f"with --stream, --encoding is that of the samples: {', '.join(ENCODINGS)}")
    require_piped_input(args)
    from frametk.cli.stream import diarize_stream

    return diarize_stream(load_model(args), args)
