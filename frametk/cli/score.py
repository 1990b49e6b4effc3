"""`frametk score`: compare a system's output with a reference."""

import argparse
import json
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_REGIONS = {
    "all": "whole recordings",
    "reference": "from each recording's first reference turn to its last",
    "uem": "the regions of the UEM",
}


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    summary = "compare a system's output with a reference"
    score = subparsers.add_parser("score", help=summary, description=summary)
    measures = score.add_subparsers(dest="measure", metavar="MEASURE", required=True)

    der = _add_measure(measures, "der", "diarization and Jaccard error rates")
    der.add_argument("--uem", type=Path, metavar="FILE", help="score only these recordings and regions")
    der.add_argument(
        "--collar",
        type=float,
        default=0.0,
        metavar="S",
        help="seconds left out on each side of every reference boundary (default: 0)",
    )
    der.add_argument("--skip-overlap", action="store_true", help="leave out overlapped reference speech")
    der.add_argument(
        "--region",
        choices=["all", "reference"],
        default="all",
        help=f"without a UEM, score {_REGIONS['all']} (the default), or {_REGIONS['reference']}",
    )
    der.set_defaults(run=_score_der)

    events = _add_measure(measures, "events", "frame, segment and event F1 of sound events")
    events.add_argument(
        "--time-unit",
        choices=["seconds", "milliseconds", "samples"],
        default="seconds",
        help="of the tables and CTM files on both sides, unless a header names one (default: seconds)",
    )
    events.add_argument("--sample-rate", type=int, metavar="R", help="samples a second, for times in samples")
    events.set_defaults(run=_score_events)


def _add_measure(
    measures: "argparse._SubParsersAction[Any]", name: str, summary: str
) -> argparse.ArgumentParser:
    parser = measures.add_parser(name, help=summary, description=summary)
    parser.add_argument("reference", type=Path, metavar="REF", help="the reference: a file or a folder")
    parser.add_argument(
        "hypothesis", type=Path, metavar="HYP", help="the system's output: a file or a folder"
    )
    parser.add_argument("--encoding", metavar="E", help="the files' text encoding (default: detected)")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    return parser


def _score_der(args: argparse.Namespace) -> int:
    from frametk.formats.annotations import read_annotations
    from frametk.formats.uem import read_uem
    from frametk.scoring.diarization import score_diarization

    reference = read_annotations(args.reference, "speakers", args.encoding)
    hypothesis = read_annotations(args.hypothesis, "speakers", args.encoding)
    hypothesis = _or_silence(hypothesis, args.hypothesis, reference)
    uem = read_uem(args.uem, args.encoding) if args.uem else None
    result = score_diarization(reference, hypothesis, uem, args.collar, args.skip_overlap, args.region)
    print(_as_json(result) if args.json else _der_report(result))
    _warn_of_unpaired(result)
    return 0


def _score_events(args: argparse.Namespace) -> int:
    from frametk.formats.annotations import read_annotations
    from frametk.scoring.events import score_events

    paths = args.reference, args.hypothesis
    reference, hypothesis = (
        read_annotations(path, "events", args.encoding, args.time_unit, args.sample_rate) for path in paths
    )
    if len(reference) == len(hypothesis) == 1 and not any(path.is_dir() for path in paths):
        hypothesis = dict(zip(reference, hypothesis.values(), strict=True))
    result = score_events(reference, _or_silence(hypothesis, args.hypothesis, reference))
    print(_as_json(result) if args.json else _events_report(result))
    _warn_of_unpaired(result)
    return 0


def _or_silence(hypothesis: dict[str, list], path: Path, reference: dict[str, list]) -> dict[str, list]:
    """An empty file whose name is no recording's says that the system found nothing anywhere."""
    if path.is_dir() or any(hypothesis.values()) or hypothesis.keys() & reference.keys():
        return hypothesis
    return {recording: [] for recording in reference}


def _der_report(result: dict[str, Any]) -> str:
    overall, protocol = result["overall"], result["protocol"]

    def row(name: str, scores: dict[str, Any], speakers: str) -> list[str]:
        keys = ("der", "miss", "false_alarm", "confusion", "jer", "scored_seconds")
        return [name, *(_number(scores[key], 2) for key in keys), speakers]

    rows = [["recording", "DER %", "miss %", "false alarm %", "confusion %", "JER %", "scored s", "speakers"]]
    for name, scores in result["files"].items():
        rows.append(row(name, scores, f"{scores['system_speakers']} for {scores['reference_speakers']}"))
    rows.append(row("overall", overall, ""))
    detection = [
        f"{name.capitalize()} detection: precision {overall[name]['precision']:.3f}, "
        f"recall {overall[name]['recall']:.3f}, F1 {overall[name]['f1']:.3f}"
        for name in ("speech", "overlap")
    ]
    return "\n".join(
        [
            _table(rows),
            "",
            *detection,
            f"Right speaker count: {overall['right_speaker_count']} of {overall['recordings']} recordings",
            f"Collar: {protocol['collar_seconds']:g} s on each side of every reference boundary (DER only)",
            f"Overlapped speech: {'left out of DER' if protocol['skip_overlap'] else 'scored'}",
            f"Region: {_REGIONS[protocol['region']]}",
        ]
    )


def _events_report(result: dict[str, Any]) -> str:
    overall, protocol, confusion = result["overall"], result["protocol"], result["confusion"]
    measures, rates = ("frame", "segment", "event"), ("precision", "recall", "f1")
    rows = [["class", "events", "detected", *(name for one in measures for name in (f"{one} P", "R", "F1"))]]
    for label, own in result["classes"].items():
        figures = (_number(own[measure][rate], 3) for measure in measures for rate in rates)
        rows.append([label, str(own["reference_events"]), str(own["detected_events"]), *figures])
    for name, prefix in (("overall", ""), ("macro average", "macro_")):
        values = (overall.get(f"{prefix}{measure}_{rate}") for measure in measures for rate in rates)
        rows.append([name, "", "", *("" if value is None else _number(value, 3) for value in values)])

    matrix = [["true \\ detected frames", *confusion["labels"]]]
    for label, frames in zip(confusion["labels"], confusion["frames"], strict=True):
        matrix.append([label, *map(str, frames)])
    return "\n".join(
        [
            _table(rows),
            "",
            _table(matrix),
            "",
            f"Median onset error in seconds: {_number(overall['median_onset_error_seconds'], 3)}",
            f"Frames last {protocol['frame_seconds']:g} s, and segments {protocol['segment_seconds']:g} s.",
            f"An event is a hit if its onset is within {protocol['collar_seconds']:g} s, and its offset "
            f"within that or {protocol['offset_share_of_length']:.0%} of its length.",
        ]
    )


def _warn_of_unpaired(result: dict[str, Any]) -> None:
    left_out = set(result["not_scored"])
    unknown = set(result["only_in_hypothesis"])
    warnings = {
        "Not in the hypothesis, so all missed": set(result["only_in_reference"]) - left_out,
        "Not in the reference, so all false alarm": unknown - left_out,
        "Not in the reference, so not scored": unknown & left_out,
        "Not in the UEM, so not scored": left_out - unknown,
    }
    for warning, recordings in warnings.items():
        if recordings:
            print(f"{warning}: {', '.join(sorted(recordings))}", file=sys.stderr)


def _as_json(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=2, ensure_ascii=False, allow_nan=False)


def _number(value: float | None, decimals: int) -> str:
    return "n/a" if value is None else f"{value:.{decimals}f}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that never wrap or cut a name: the first to the left, the others to the right."""

    def width(cell: str) -> int:
        return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in cell)

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padding = [" " * (full - width(cell)) for cell, full in zip(row, widths, strict=True)]
        figures = (pad + cell for pad, cell in zip(padding[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + padding[0], *figures]).rstrip())
    return "\n".join(lines)
