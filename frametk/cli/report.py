"""`frametk report`: the page that shows where any system's errors are."""

import argparse
from pathlib import Path

from frametk.audio import audio_info
from frametk.cli.inputs import audio_of
from frametk.cli.scoring_options import (
    ScoredFiles,
    add_scoring_options,
    add_sides,
    score_files,
    summary_of,
    warn_of_unpaired,
)
from frametk.data.checks import OVERRUN_LIMIT_SECONDS
from frametk.formats.rttm import recording_id
from frametk.progress import say
from frametk.report.error_analysis import ErrorAnalysis
from frametk.report.event_errors import EventErrors
from frametk.report.headline import interval_caveat
from frametk.report.protocol import INTERVALS, UNKNOWN_INPUTS, unpaired_warnings
from frametk.report.provenance import provenance, provenance_section
from frametk.report.render import clips_folder, require_free, write_html
from frametk.report.tables import Section
from frametk.scoring.error_map import error_maps
from frametk.scoring.recordings import scored_regions

_MOST_NAMES = 200  # of each kind of unpaired recording on the page; standard error has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sides(parser)
    parser.add_argument(
        "--audio",
        type=Path,
        metavar="DIR",
        help="the recordings, for spectrograms of events and clips of the worst errors, which go in NAME-clips/",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    parser.add_argument(
        "--note", metavar="TEXT", help="what the files cannot tell: the system's oracle inputs and tuning set"
    )
    add_scoring_options(parser)
    parser.set_defaults(run=_report)


def _playable(scored: ScoredFiles, folder: Path) -> tuple[dict[str, Path], dict[str, float]]:
    """The files that fit their labels, and their durations. Another file's clips would mislead."""
    recordings = scored.scores["files"]
    audio = audio_of(recordings, folder)
    durations = {name: audio_info(file).seconds for name, file in audio.items()}
    too_short = {
        name
        for name, seconds in durations.items()
        if any(turn.end > seconds + OVERRUN_LIMIT_SECONDS for turn in scored.reference.get(name, []))
    }
    for problem, names in (
        ("No audio", recordings.keys() - audio),
        ("Audio shorter than the reference", too_short),
    ):
        if names:
            say(f"{problem}, so no clips: {', '.join(sorted(names))}")
    return {name: file for name, file in audio.items() if name not in too_short}, durations


def _report(args: argparse.Namespace) -> int:
    output = args.output / "report.html" if args.output.is_dir() else args.output
    require_free(output, with_clips=bool(args.audio))
    reference, hypothesis, uem, scores = scored = score_files(args, args.hypothesis)
    warn_of_unpaired(scores)
    audio, durations = _playable(scored, args.audio) if args.audio else ({}, {})
    regions = scored_regions(reference, hypothesis, uem, args.region)
    maps = error_maps(reference, hypothesis, regions, args.collar, args.skip_overlap, by_name=args.events)
    events = EventErrors(reference, hypothesis, uem, args.tolerance) if args.events else None
    analysis, summary = ErrorAnalysis(maps, audio, durations, events=events), summary_of(args, scores)

    note = args.note or UNKNOWN_INPUTS
    sentences = [f"{len(maps)} recording{'s' * (len(maps) != 1)}.", interval_caveat(len(maps))]
    for warning, names in unpaired_warnings(scores).items():
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        sentences.append(f"{warning}: {', '.join(names[:_MOST_NAMES])}{more}.")
    title = " against ".join(recording_id(path.resolve()) for path in (args.hypothesis, args.reference))
    parts = analysis.sections(Section("Scores", "", summary.tables()))
    sections = [
        Section("Results", f"{summary.all_rules()} {INTERVALS} {note}", []),
        Section(title, " ".join(sentences), [], headline=summary.headline(), parts=parts),
        provenance_section(provenance()),
    ]
    clips = write_html(output, sections)
    print(analysis.finding())
    say(f"Wrote {output}" + (f", and its clips in {clips_folder(output)}" if clips else ""))
    return 0
