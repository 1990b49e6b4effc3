"""`frametk diarize` and `frametk detect`: a packed model on new audio."""

import argparse
from pathlib import Path
from typing import Any

from frametk.cli.options import add_model_and_audio, add_output, bounded
from frametk.errors import UserError


def _prior(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    try:
        return label, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("must be LABEL=NUMBER") from None


def _add_common(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    add_model_and_audio(parser)
    add_output(parser)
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
    diarize.set_defaults(run=_diarize)

    detect = commands.add_parser("detect", help="timed events, or speech and overlap, as DIR/<id>.json")
    _add_common(detect, ("json", "textgrid", "audacity"))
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
    detect.set_defaults(run=_detect)


def _diarize(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Output, load_model, process_files, write_labels
    from frametk.inference.diarization import diarize
    from frametk.inference.evidence import Evidence

    model = load_model(args)
    if not (diarizer := model.diarizer):
        raise UserError(f"{args.model} detects sound events and knows no speakers. Use `frametk detect`.")

    def write(audio: Path, folder: Path, name: str) -> None:
        signal = model.read(audio, args.channel)
        evidence = Evidence.gather(signal, diarizer.embedder, model.classifier(signal), model.classifier.grid)
        turns, scores = diarize(
            evidence, diarizer.sond, diarizer.decisions, args.num_speakers, args.max_speakers
        )
        names = scores.names(scores.activity(evidence, diarizer.decisions))
        write_labels(
            folder,
            name,
            Output(turns, signal.seconds, scores.speakers, names, evidence.grid),
            args,
            "speakers",
        )

    return process_files(args, write)


def _detect(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Output, load_model, process_files, write_labels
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

    def write(audio: Path, folder: Path, name: str) -> None:
        signal = model.read(audio, args.channel)
        probabilities, grid = model.classifier(signal), model.classifier.grid
        events = decoder(probabilities, grid, signal.seconds)
        turns, confidences = [event.turn for event in events], [event.confidence for event in events]
        output = Output(
            turns, signal.seconds, probabilities[:, columns], list(decoder.rules), grid, confidences
        )
        write_labels(folder, name, output, args, "events")

    return process_files(args, write)
