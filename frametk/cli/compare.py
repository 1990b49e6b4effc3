"""`frametk compare`: whether one experiment or system is better than another."""

import argparse
import json
from pathlib import Path

from frametk.cli.scoring_options import (
    add_output_options,
    add_scoring_options,
    refuse_options,
    score_files,
    summary_of,
    warn_of_unpaired,
)
from frametk.errors import UserError
from frametk.files import damaged, parse_json
from frametk.formats.text import ascii_start, read_text
from frametk.report.comparison import Run, compare, comparison_sections, comparison_table
from frametk.report.export import FORMATS
from frametk.report.render import as_markdown
from frametk.report.results import require
from frametk.report.summary import DiarizationSummary, EventSummary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s A B [OPTION...]\n       %(prog)s A... --vs B... [OPTION...]"
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="A, B",
        help="each an experiment's folder or name, the JSON of `frametk score`, or a system's output",
    )
    parser.add_argument(
        "--vs", nargs="+", metavar="B", help="for several seeds a side: A0 A1 A2 --vs B0 B1 B2"
    )
    parser.add_argument("--reference", type=Path, metavar="REF", help="to score a system's output against")
    add_scoring_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_compare)


def _stored(path: Path) -> Run | None:
    """The scores at a path, or None if it holds something else."""
    if (path / "results.json").is_file():
        return Run.of_experiment(str(path), path / "results.json")
    if (path / "experiment.json").is_file():
        raise UserError(f"The experiment {path} has no results yet. Run it as far as stage 9.")
    if not ascii_start(path).startswith(b"{"):  # a system's events in JSON are a list
        return None
    try:
        stored = parse_json(read_text(path))
    except ValueError as error:
        raise damaged(path, error) from error
    require(stored, dict, path)
    if "format_version" in stored:
        return Run.of_experiment(str(path), path)
    if {"files", "intervals", "protocol"} <= stored.keys():
        summary = EventSummary if "classes" in stored else DiarizationSummary  # this JSON names no task
        return Run.of_output(str(path), summary(require(stored, summary.stored, path, "scores")))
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


def _scored(path: Path, args: argparse.Namespace) -> Run:
    if not args.reference:
        raise UserError(f"{path} holds no scores. If it is a system's output, add --reference REF.")
    scores = score_files(args, path).scores
    warn_of_unpaired(scores, f"{path}: ")
    return Run.of_output(str(path), summary_of(args, scores))


def _compare(args: argparse.Namespace) -> int:
    if not args.vs and len(args.paths) != 2:
        raise UserError("Give A and B. For several seeds a side, put --vs between the sides.")
    names = args.paths + (args.vs or [])
    paths, first_b = [_located(Path(name)) for name in names], len(args.paths) if args.vs else 1
    stored = [_stored(path) for path in paths]
    if all(stored):
        refuse_options(args, "cannot change scores that are already made")
        refuse_options(args, "is only for a system's output", {"reference": None})
    runs = [run or _scored(path, args) for run, path in zip(stored, paths, strict=True)]
    compared = compare(runs[:first_b], runs[first_b:])
    if args.json:
        print(json.dumps(compared, indent=2, ensure_ascii=False))
    elif args.format:
        print(FORMATS[args.format](*comparison_table(compared)), end="")
    else:
        print(as_markdown(comparison_sections(compared)), end="")
    return 0
