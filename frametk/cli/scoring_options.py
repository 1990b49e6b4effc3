"""The options that `score`, `report` and `compare` share, and scoring two sets of files by them."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from frametk.cli.options import add_reading_options
from frametk.errors import UserError
from frametk.formats.annotations import read_annotations
from frametk.formats.text import Kind, MissingTier
from frametk.formats.uem import read_uem
from frametk.progress import say
from frametk.report.protocol import REGIONS, unpaired_warnings
from frametk.scoring.recordings import Annotations, Uem

if TYPE_CHECKING:
    from frametk.report.summary import Summary
    from frametk.scoring.schema import DiarizationScores, EventScores

_DER_DEFAULTS = {"collar": 0.0, "skip_overlap": False, "region": "all"}
_EVENT_DEFAULTS = {"time_unit": "seconds", "sample_rate": None, "tolerance": None}
_DEFAULTS = {"uem": None, "encoding": None, "tier": None, "events": False, **_DER_DEFAULTS, **_EVENT_DEFAULTS}


def add_sides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, metavar="REF", help="the reference: a file or a folder")
    parser.add_argument(
        "hypothesis", type=Path, metavar="HYP", help="the system's output: a file or a folder"
    )


def add_scoring_options(parser: argparse.ArgumentParser, der: bool = True, events: bool = True) -> None:
    parser.add_argument("--uem", type=Path, metavar="FILE", help="score only these recordings and regions")
    if der:
        parser.add_argument(
            "--collar",
            type=float,
            metavar="S",
            help="seconds left out on each side of every reference boundary (default: 0)",
        )
        parser.add_argument(
            "--skip-overlap", action="store_true", help="leave out overlapped reference speech"
        )
        parser.add_argument(
            "--region",
            choices=["all", "reference"],
            help=f"without a UEM, score {REGIONS['all']} (the default), or {REGIONS['reference']}",
        )
    if der and events:
        parser.add_argument("--events", action="store_true", help="the labels are sound events, not speakers")
    if events:
        parser.add_argument(
            "--tolerance",
            type=float,
            metavar="S",
            help="seconds by which an event or a boundary may be off (default: half of each true event's length, "
            "up to 0.2 for events and 0.02 for boundaries)",
        )
    add_reading_options(parser, units=events)
    parser.set_defaults(**_DEFAULTS | {"events": not der})


def add_output_options(parser: argparse.ArgumentParser) -> None:
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print every figure as JSON")
    output.add_argument("--format", choices=["csv", "latex"], help="print one table, with its protocol")


def refuse_options(args: argparse.Namespace, reason: str, defaults: dict[str, Any] = _DEFAULTS) -> None:
    """An option without effect would let a score pass for one made under other rules."""
    for name, default in defaults.items():
        if getattr(args, name) != default:
            raise UserError(f"--{name.replace('_', '-')} {reason}. Leave it out.")


class ScoredFiles(NamedTuple):
    reference: Annotations
    hypothesis: Annotations
    uem: Uem | None
    scores: "DiarizationScores | EventScores"


def _align(reference: dict[str, list], hypothesis: dict[str, list], rename: bool) -> dict[str, list]:
    """For a hypothesis that is one file, whose name need not be a recording's."""
    if rename and len(reference) == len(hypothesis) == 1:
        return dict(zip(reference, hypothesis.values(), strict=True))
    if any(hypothesis.values()) or hypothesis.keys() & reference.keys():
        return hypothesis
    return {recording: [] for recording in reference}  # an empty file: the system found nothing anywhere


def _read(args: argparse.Namespace, path: Path, encoding: str | None, tier: str | None) -> dict[str, list]:
    kind: Kind = "events" if args.events else "speakers"
    return read_annotations(path, kind, encoding, args.time_unit, args.sample_rate, tier)


def _read_output(args: argparse.Namespace, path: Path, tier: str | None) -> dict[str, list]:
    """A system's output is often UTF-8 and has tiers of its own, whatever the reference needs."""
    try:
        if args.encoding:
            with suppress(UserError):
                return _read(args, path, "utf-8", tier)
        return _read(args, path, args.encoding, tier)
    except MissingTier:
        return _read_output(args, path, None)


def score_files(args: argparse.Namespace, output: Path) -> ScoredFiles:
    """Score a system's output against `args.reference`."""
    if args.events:
        refuse_options(args, "applies to diarization, not to --events", _DER_DEFAULTS)
    else:
        refuse_options(args, "applies only with --events", _EVENT_DEFAULTS)
    reference = _read(args, args.reference, args.encoding, args.tier)
    hypothesis = _read_output(args, output, args.tier)
    if not output.is_dir():
        hypothesis = _align(reference, hypothesis, rename=args.events and not args.reference.is_dir())
    uem = read_uem(args.uem, args.encoding) if args.uem else None
    scores: DiarizationScores | EventScores
    if args.events:
        from frametk.scoring.events import score_events

        scores = score_events(reference, hypothesis, None, uem, args.tolerance)
    else:
        from frametk.scoring.diarization import score_diarization

        scores = score_diarization(reference, hypothesis, uem, args.collar, args.skip_overlap, args.region)
    return ScoredFiles(reference, hypothesis, uem, scores)


def summary_of(args: argparse.Namespace, scores: "DiarizationScores | EventScores") -> "Summary":
    from frametk.report.summary import DiarizationSummary, EventSummary

    return EventSummary(scores) if args.events else DiarizationSummary(scores)


def warn_of_unpaired(scores: "DiarizationScores | EventScores", prefix: str = "") -> None:
    for warning, recordings in unpaired_warnings(scores).items():
        say(f"{prefix}{warning}: {', '.join(recordings)}")
