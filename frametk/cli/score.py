"""`frametk score`: compare a system's output with a reference."""

import argparse
import json
from typing import Any

from frametk.cli.scoring_options import add_scoring_options, add_sides, score_files, warn_of_unpaired


def add_parser(commands: Any) -> None:
    summary = "compare a system's output with a reference"
    score = commands.add_parser("score", help=summary, description=summary)
    measures = score.add_subparsers(dest="measure", metavar="MEASURE", required=True)
    for name, summary in (
        ("der", "diarization and Jaccard error rates"),
        ("events", "frame, segment and event F1 of sound events"),
    ):
        parser = measures.add_parser(name, help=summary, description=summary)
        add_sides(parser)
        add_scoring_options(parser, der=name == "der", events=name == "events")
        parser.add_argument("--json", action="store_true", help="print every figure as JSON")
        parser.set_defaults(run=_score)


def _score(args: argparse.Namespace) -> int:
    from frametk.report.terminal import diarization_text, events_text

    scores = score_files(args, args.hypothesis).scores
    if args.json:
        from frametk.report.provenance import provenance

        print(
            json.dumps({**scores, "provenance": provenance()}, indent=2, ensure_ascii=False, allow_nan=False)
        )
    else:
        print(events_text(scores) if args.events else diarization_text(scores))
    warn_of_unpaired(scores)
    return 0
