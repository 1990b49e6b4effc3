"""`frametk detect`: sound events, or speech and overlap, in new audio."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from frametk.cli.options import (
    add_labels_output,
    add_model_and_audio,
    add_running,
    bounded,
    check_labels_output,
    load_model,
)
from frametk.cli.stream_options import add_stream_options, check_stream_options
from frametk.formats.pcm_layout import ENCODINGS

if TYPE_CHECKING:
    from frametk.cli.batch import Run

_EXAMPLES = """\
  frametk detect meeting.wav                            print speech and overlap as JSON
  frametk detect exp/default/model clips/ -o out        write out/<id>.json for each
  arecord -f S16_LE -r 16000 | frametk detect exp/default/model --stream"""


def _prior(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    try:
        return label, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("must be LABEL=NUMBER") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_audio(parser, "[-o DIR] [OPTION...]", _EXAMPLES)
    add_labels_output(parser, ("json", "textgrid", "audacity", "csv", "raven", "eaf"))
    parser.add_argument(
        "--window",
        type=bounded(float, 0.25, 600),
        metavar="S",
        help="the audio that the network hears at once",
    )
    live = add_stream_options(parser, "event")
    live.add_argument("--encoding", type=str.lower, choices=ENCODINGS, help="the default is s16le")
    tuned = parser.add_argument_group("in place of the values tuned on dev")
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
    add_running(parser)
    parser.set_defaults(run=_detect, finds="events")


def _detect(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Task, process_files
    from frametk.cli.positionals import split_positionals
    from frametk.cli.results import detection_result, label_suffixes

    split_positionals(args)
    check_labels_output(args)
    check_stream_options(args, "encoding")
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
        classifier = model.frame_model().classifier
        return model.fingerprint, lambda audio, _: detection_result(detect(audio), args, audio, classifier)

    settings = ["detect", options, args.format == "raven"]  # whose suffix is Audacity's too
    return process_files(args, Task(label_suffixes(args), load, settings))
