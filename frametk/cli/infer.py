"""`frametk diarize` and `frametk detect`: a packed model on new audio."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frametk.errors import UserError


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high or value == math.inf:
            raise argparse.ArgumentTypeError(
                f"must be at least {low}" if high == math.inf else f"must be from {low} to {high}"
            )
        return value

    return number


def _prior(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    try:
        return label, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("must be LABEL=NUMBER") from None


def _add_common(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a packed folder, exp/<name>/model")
    parser.add_argument("audio", type=Path, metavar="AUDIO", nargs="+", help="files or folders")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", required=True, help="gets a file a recording"
    )
    parser.add_argument("--format", type=str.lower, choices=formats, default=formats[0])
    parser.add_argument(
        "--scores", action="store_true", help="also save frame probabilities and times as <id>.npz"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that frametk did not write as they are"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda:N")
    parser.add_argument(
        "--trust-code", action="store_true", help="let the model import networks from outside frametk"
    )


def add_parser(commands: Any) -> None:
    diarize = commands.add_parser("diarize", help="who spoke when, as DIR/<id>.rttm")
    _add_common(diarize, ("rttm", "textgrid", "audacity"))
    count = diarize.add_mutually_exclusive_group()
    count.add_argument("--num-speakers", type=_number(int, 1), metavar="N", help="if it is known")
    count.add_argument("--max-speakers", type=_number(int, 1), metavar="N")
    diarize.set_defaults(run=_diarize)

    detect = commands.add_parser("detect", help="timed events, or speech and overlap, as DIR/<id>.json")
    _add_common(detect, ("json", "textgrid", "audacity"))
    tuned = detect.add_argument_group("in place of the values tuned on dev")
    share, seconds = _number(float, 0, 1), _number(float, 0, 3600)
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
    detect.set_defaults(run=_detect)


def _diarize(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Output, load_model, process_files
    from frametk.inference.diarization import diarize
    from frametk.inference.evidence import Evidence

    model = load_model(args)
    if not (diarizer := model.diarizer):
        raise UserError(f"{args.model} detects sound events and knows no speakers. Use `frametk detect`.")

    def run(audio: Path) -> Output:
        signal = model.read(audio)
        evidence = Evidence.gather(signal, diarizer.embedder, model.classifier(signal), model.classifier.grid)
        turns, scores = diarize(
            evidence, diarizer.sond, diarizer.decisions, args.num_speakers, args.max_speakers
        )
        names = scores.names(scores.activity(evidence, diarizer.decisions))
        return Output(turns, signal.seconds, scores.speakers, names, evidence.grid)

    return process_files(args, "speakers", run)


def _detect(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Output, load_model, process_files
    from frametk.settings import Detect

    model = load_model(args)
    decoder = model.decoder.overridden(
        Detect(
            priors=dict(args.prior),
            threshold=args.threshold,
            smoothing_seconds=args.smoothing,
            min_duration_seconds=args.min_duration,
            merge_gap_seconds=args.merge_gap,
            min_confidence=args.min_confidence,
            target_recall=args.target_recall,
            target_precision=args.target_precision,
        )
    )
    columns = [decoder.labels.index(label) for label in decoder.rules]

    def run(audio: Path) -> Output:
        signal = model.read(audio)
        probabilities, grid = model.classifier(signal), model.classifier.grid
        events = decoder(probabilities, grid, signal.seconds)
        turns, confidences = [event.turn for event in events], [event.confidence for event in events]
        return Output(
            turns, signal.seconds, probabilities[:, columns], list(decoder.rules), grid, confidences
        )

    return process_files(args, "events", run)
