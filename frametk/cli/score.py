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
    if not args.hypothesis.is_dir() and not any(hypothesis.values()):
        hypothesis = {recording: [] for recording in reference}  # an empty file names no recording
    uem = read_uem(args.uem, args.encoding) if args.uem else None
    result = score_diarization(reference, hypothesis, uem, args.collar, args.skip_overlap, args.region)
    print(_as_json(result) if args.json else _der_report(result))
    _warn_of_unpaired(result)
    return 0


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
            f"Recordings with the right speaker count: {overall['right_speaker_count']} of {len(result['files'])}",
            f"Collar: {protocol['collar_seconds']:g} s on each side of every reference boundary, for DER only",
            f"Overlapped speech: {'left out of DER' if protocol['skip_overlap'] else 'scored'}",
            f"Region: {_REGIONS[protocol['region']]}",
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
