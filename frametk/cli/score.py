"""`frametk score`: compare a system's output with a reference."""

import argparse
import json
import sys

from frametk.cli.scoring_options import (
    add_output_options,
    add_scoring_options,
    add_sides,
    score_files,
    summary_of,
    warn_of_unpaired,
)
from frametk.report.terminal import diarization_text, events_text


def add_arguments(score: argparse.ArgumentParser) -> None:
    measures = score.add_subparsers(dest="measure", metavar="MEASURE", required=True)
    for name, summary in (
        ("der", "diarization and Jaccard error rates"),
        ("events", "frame, segment, event and boundary F1, and the sequence error rate"),
    ):
        parser = measures.add_parser(name, help=summary, description=summary)
        add_sides(parser)
        add_scoring_options(parser, der=name == "der", events=name == "events")
        add_output_options(parser)
        parser.set_defaults(run=_score)


def _score(args: argparse.Namespace) -> int:
    scores = score_files(args, args.hypothesis).scores
    if args.json:
        from frametk.report.provenance import provenance

        json.dump(
            {**scores, "provenance": provenance()}, sys.stdout, indent=2, ensure_ascii=False, allow_nan=False
        )
        print()
    elif args.format:
        from frametk.report.export import FORMATS
        from frametk.report.score_table import score_table

        print(FORMATS[args.format](*score_table(summary_of(args, scores))), end="")
    else:
        print(events_text(scores) if args.events else diarization_text(scores))
    warn_of_unpaired(scores)
    return 0
