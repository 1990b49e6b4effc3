"""`frametk diarize` and `frametk detect`: a packed model on new audio."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.options import add_model_and_audio, add_output, bounded, fingerprint, load_model
from frametk.errors import UserError
from frametk.formats.pcm_layout import ENCODINGS

if TYPE_CHECKING:
    from frametk.cli.batch import Given, Run


def _prior(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    try:
        return label, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("must be LABEL=NUMBER") from None


def _add_common(parser: argparse.ArgumentParser, formats: tuple[str, ...], needs_files: bool = True) -> None:
    add_model_and_audio(parser, required=needs_files)
    add_output(parser, required=needs_files)
    parser.add_argument("--format", type=str.lower, choices=formats, default=formats[0])
    parser.add_argument(
        "--scores", action="store_true", help="also save frame probabilities and times as <id>.npz"
    )


def add_parser(commands: Any) -> None:
    diarize = commands.add_parser("diarize", help="who spoke when, as DIR/<id>.rttm")
    _add_common(diarize, ("rttm", "textgrid", "audacity"))
    count = diarize.add_mutually_exclusive_group()
    count.add_argument("--num-speakers", type=bounded(int, 1), metavar="N", help="if it is known")
    count.add_argument("--max-speakers", type=bounded(int, 1), metavar="N")
    count.add_argument(
        "--first-pass",
        type=Path,
        metavar="RTTM",
        help="a file or folder whose speakers replace the clustering",
    )
    diarize.add_argument(
        "--speech", type=Path, metavar="RTTM", help="a file or folder whose turns say where speech is"
    )
    diarize.add_argument(
        "--enroll", type=Path, metavar="DIR", help="people to name: a folder or a file named after each"
    )
    diarize.add_argument(
        "--enroll-threshold",
        type=bounded(float, -1, 1),
        metavar="X",
        help="the least cosine for a name; dev's by default",
    )
    diarize.set_defaults(run=_diarize)

    detect = commands.add_parser("detect", help="timed events, or speech and overlap, as DIR/<id>.json")
    _add_common(detect, ("json", "textgrid", "audacity"), needs_files=False)
    detect.add_argument(
        "--window",
        type=bounded(float, 0.25, 600),
        metavar="S",
        help="the audio that the network hears at once",
    )
    live = detect.add_argument_group("live audio, in place of AUDIO and -o")
    live.add_argument(
        "--stream", action="store_true", help="read standard input, and print each event as a line of JSON"
    )
    live.add_argument(
        "--rate", dest="sample_rate", type=bounded(int, 1), metavar="HZ", help="the default is the model's"
    )
    live.add_argument("--channels", type=bounded(int, 1), metavar="N", help="interleaved; the default is 1")
    live.add_argument("--encoding", type=str.lower, choices=ENCODINGS, help="the default is s16le")
    tuned = detect.add_argument_group("in place of the values tuned on dev")
    share, seconds = bounded(float, 0, 1), bounded(float, 0, 3600)
    tuned.add_argument(
        "--prior", type=_prior, action="append", default=[], metavar="LABEL=X", help="scale a label's odds"
    )
    tuned.add_argument(
        "--smoothing", type=seconds, metavar="S", help="average the probabilities over S seconds"
    )
    tuned.add_argument("--merge-gap", type=seconds, metavar="S", help="join events at most S seconds apart")
    tuned.add_argument("--min-duration", type=seconds, metavar="S", help="drop shorter events")
    tuned.add_argument(
        "--min-confidence", type=share, metavar="P", help="drop events of a lower mean probability"
    )
    threshold = tuned.add_mutually_exclusive_group()
    threshold.add_argument("--threshold", type=share, metavar="P")
    threshold.add_argument(
        "--target-recall", type=share, metavar="R", help="the thresholds that gave this frame recall on dev"
    )
    threshold.add_argument("--target-precision", type=share, metavar="P", help="likewise for precision")
    detect.set_defaults(run=_detect, refuse=detect.error)


def _given_turns(args: argparse.Namespace) -> Callable[[str], "Given"]:
    """Looks up a recording in the files of --speech and --first-pass."""
    from frametk.formats.annotations import read_annotations

    paths = {key: path for key in ("speech", "first_pass") if (path := getattr(args, key))}
    turns = {key: read_annotations(path, "speakers") for key, path in paths.items()}

    def of(recording: str) -> "Given":
        for key, path in paths.items():
            if recording not in turns[key]:
                raise UserError(
                    f"{path} has no recording '{recording}'. Add it; an empty {recording}.rttm is silence."
                )
        return {key: turns[key][recording] for key in paths}

    return of


def _diarize(args: argparse.Namespace) -> int:
    from frametk.audio import find_audio
    from frametk.cli.batch import Task, process_files
    from frametk.cli.results import diarization_result, label_suffixes
    from frametk.formats.ledger import file_digest

    options: dict[str, Any] = {
        "num_speakers": args.num_speakers,
        "max_speakers": args.max_speakers,
        "enrolled_threshold": args.enroll_threshold,
    }
    voices = find_audio(args.enroll) if args.enroll else []
    people = [(str(file.relative_to(args.enroll)), file_digest(file)) for file in voices]

    def load() -> tuple[str, "Run"]:
        model = load_model(args)
        model.diarizer()  # another kind of model is refused once, not for each file
        enrolled = model.enroll(args.enroll) if args.enroll else None
        common: dict[str, Any] = options | {"channel": args.channel, "enrolled": enrolled}
        return fingerprint(model), lambda audio, given: diarization_result(
            model.diarize(audio, **common, **given), args
        )

    settings = ["diarize", options, people]
    return process_files(args, Task(label_suffixes(args), load, settings, _given_turns(args)))


def _check_files_or_stream(args: argparse.Namespace) -> None:
    if not args.stream:
        if not (args.audio and args.output):
            args.refuse("give AUDIO and -o DIR, or --stream")
        if args.sample_rate or args.channels or args.encoding:
            args.refuse("--rate, --channels and --encoding describe a --stream; files state their own")
    elif args.audio not in (None, [Path("-")]) or args.output or args.scores or args.format != "json":
        args.refuse("--stream reads standard input and prints JSON, without AUDIO, -o, --format or --scores")
    elif not sys.stdin or sys.stdin.isatty():
        args.refuse("--stream needs audio on standard input, as from: arecord -f S16_LE -r 16000 |")


def _detect(args: argparse.Namespace) -> int:
    _check_files_or_stream(args)
    from frametk.cli.batch import Task, process_files
    from frametk.cli.results import detection_result, label_suffixes

    options = {
        "window_seconds": args.window,
        "priors": dict(args.prior),
        "threshold": args.threshold,
        "smoothing_seconds": args.smoothing,
        "min_duration_seconds": args.min_duration,
        "merge_gap_seconds": args.merge_gap,
        "min_confidence": args.min_confidence,
        "target_recall": args.target_recall,
        "target_precision": args.target_precision,
    }
    if args.stream:
        from frametk.cli.stream import detect_stream

        return detect_stream(load_model(args).adjusted(**options), args)

    def load() -> tuple[str, "Run"]:
        model = load_model(args)
        detect = partial(model.adjusted(**options).detect, channel=args.channel)
        return fingerprint(model), lambda audio, _: detection_result(detect(audio), args)

    return process_files(args, Task(label_suffixes(args), load, ["detect", options]))
