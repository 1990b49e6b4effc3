"""`frametk compare`: whether one experiment or system is better than another."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.score import add_tolerance
from frametk.cli.scoring_options import (
    add_scoring_options,
    refuse_options,
    score_files,
    summary_of,
    warn_of_unpaired,
)
from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.report.comparison import Side


def add_parser(commands: Any) -> None:
    summary = "the paired difference between two experiments or outputs, and the settings that differ"
    parser = commands.add_parser("compare", help=summary, description=summary)
    parser.add_argument(
        "a",
        type=Path,
        metavar="A",
        help="an experiment's folder or name, the JSON of `frametk score`, or a system's output",
    )
    parser.add_argument("b", type=Path, metavar="B", help="the same")
    parser.add_argument("--reference", type=Path, metavar="REF", help="to score a system's output against")
    add_scoring_options(parser)
    add_tolerance(parser)
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
    parser.set_defaults(run=_compare)


def _holds_json_object(path: Path) -> bool:
    """Scores do, in UTF-8 or UTF-16. A system's events in JSON are a list."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(100).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def _stored(path: Path) -> "Side | None":
    """The scores at a path, or None if it holds something else."""
    from frametk.files import damaged, parse_json
    from frametk.formats.text import read_text
    from frametk.report.comparison import Side
    from frametk.report.results import require
    from frametk.report.summary import DiarizationSummary, EventSummary

    if (path / "results.json").is_file():
        return Side.of_experiment(str(path), path / "results.json")
    if (path / "experiment.json").is_file():
        raise UserError(f"The experiment {path} has no results yet. Run it as far as stage 9.")
    if not _holds_json_object(path):
        return None
    try:
        stored = parse_json(read_text(path))
    except ValueError as error:
        raise damaged(path, error) from error
    require(stored, dict, path)
    if "format_version" in stored:
        return Side.of_experiment(str(path), path)
    if {"files", "intervals", "protocol"} <= stored.keys():
        summary = EventSummary if "classes" in stored else DiarizationSummary  # this JSON names no task
        return Side.of_output(str(path), summary(require(stored, summary.stored, path, "scores")))
    raise UserError(
        f"{path} is neither a results.json nor from this version's `frametk score --json`. Make it again."
    )


def _located(path: Path) -> Path:
    for candidate in (path, "exp" / path):
        if candidate.exists():
            return candidate
    raise UserError(
        f"{path} does not exist, and is not an experiment of the recipe in this folder. Check it."
    )


def _scored(path: Path, args: argparse.Namespace) -> "Side":
    from frametk.report.comparison import Side

    if not args.reference:
        raise UserError(f"{path} holds no scores. If it is a system's output, add --reference REF.")
    scores = score_files(args, path).scores
    warn_of_unpaired(scores, f"{path}: ")
    return Side.of_output(str(path), summary_of(args, scores))


def _compare(args: argparse.Namespace) -> int:
    from frametk.report.comparison import compare, comparison_sections
    from frametk.report.render import as_markdown

    paths = _located(args.a), _located(args.b)
    stored = [_stored(path) for path in paths]
    if all(stored):
        refuse_options(args, "cannot change scores that are already made")
        refuse_options(args, "is only for a system's output", {"reference": None, "tolerance": None})
    compared = compare(*(side or _scored(path, args) for side, path in zip(stored, paths, strict=True)))
    if args.json:
        print(json.dumps(compared, indent=2, ensure_ascii=False))
    else:
        print(as_markdown(comparison_sections(compared)), end="")
    return 0
