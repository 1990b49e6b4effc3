"""`frametk convert`: annotations or CMVN from one format to another."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from frametk.audio import audio_info
from frametk.cli.inputs import audio_of
from frametk.cli.options import add_reading_options
from frametk.errors import UserError
from frametk.files import walk_files, write_text
from frametk.formats.annotations import SUFFIXES, annotation_text, is_rttm, read_annotations, recordings_text
from frametk.formats.cmvn import read_cmvn, write_cmvn
from frametk.formats.text import Kind
from frametk.progress import say
from frametk.timeline import Turn

_NAMING_RECORDINGS = ("rttm", "csv", "ctm")  # so one file can hold many
_CMVN_FORMATS = ("kaldi", "funasr")
_SHORTEST_SECONDS = {"rttm": 0.001, "eaf": 0.001, "textgrid": 1e-6}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a file, or a folder of annotations")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="a file with the format's extension, or a folder for one file a recording",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=[*SUFFIXES, *_CMVN_FORMATS],
        help="kaldi and funasr are for CMVN (default: by the output's extension)",
    )
    parser.add_argument(
        "--kind",
        choices=["speakers", "events"],
        help="whether the labels of Praat and ELAN are the tiers' names or their texts (default: speakers with RTTM)",
    )
    parser.add_argument(
        "--audio", type=Path, help="the recordings, for a TextGrid's length, an .eaf's link or Raven's band"
    )
    add_reading_options(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.set_defaults(run=_convert)


def _format_of(args: argparse.Namespace) -> str:
    if args.format:
        return str(args.format)
    if args.input.suffix.lower() == ".mvn" != args.output.suffix.lower():
        return "kaldi"
    if args.output.name.lower().endswith(".selections.txt"):
        return "raven"
    by_suffix = {suffix.lower(): name for name, suffix in SUFFIXES.items() if name != "raven"} | {
        ".mvn": "funasr"
    }
    if args.output.suffix.lower() not in by_suffix:
        raise UserError(f"{args.output} does not show the format. Add --format, such as --format textgrid.")
    return by_suffix[args.output.suffix.lower()]


def _overlaps_itself(turns: Sequence[Turn]) -> bool:
    ordered = sorted(turns, key=lambda turn: (turn.label, turn))
    return any(a.label == b.label and a.end > b.start for a, b in itertools.pairwise(ordered))


def _read(args: argparse.Namespace, file_format: str) -> tuple[dict[str, list[Turn]], Kind]:
    read = partial(
        read_annotations,
        args.input,
        encoding=args.encoding,
        time_unit=args.time_unit,
        sample_rate=args.sample_rate,
        tier=args.tier,
    )
    files = list(walk_files(args.input)) if args.input.is_dir() else [args.input]
    if args.kind or file_format == "rttm" or any(map(is_rttm, files)):
        return read(args.kind or "speakers"), args.kind or "speakers"
    events = read("events" if args.tier else None)
    if file_format in ("textgrid", "eaf") and any(map(_overlaps_itself, events.values())):
        raise UserError(
            f"In {args.input}, a label overlaps itself, which no tier can hold. Add --kind speakers to join "
            "such turns, or --kind events to keep them apart on further tiers."
        )
    return events, "events"


def _targets(output: Path, file_format: str, recordings: Sequence[str]) -> dict[Path, list[str]]:
    """Each file to write, with the recordings that go in it."""
    suffix = SUFFIXES[file_format]
    if output.suffix.lower() == suffix.lower() and not output.is_dir():
        if len(recordings) > 1 and file_format not in _NAMING_RECORDINGS:
            raise UserError(f"{output} can hold one recording, not {len(recordings)}. Give -o a folder.")
        return {output: list(recordings)}
    folded: dict[str, str] = {}
    for name in recordings:
        if "/" in name or name.startswith("."):
            raise UserError(
                f"The recording '{name}' cannot name a file. Rename it, or write one RTTM or CSV."
            )
        if folded.setdefault(name.casefold(), name) != name:  # as some file systems have it
            raise UserError(f"'{folded[name.casefold()]}' and '{name}' would share a file. Rename one.")
    return {output / f"{name}{suffix}": [name] for name in recordings}


def _annotation_writers(args: argparse.Namespace, file_format: str) -> dict[Path, Callable[[Path], None]]:
    turns, kind = _read(args, file_format)
    audio = audio_of(turns, args.audio) if args.audio else {}
    if args.audio and (missing := sorted(turns.keys() - audio)):
        raise UserError(
            f"{args.audio} has no audio for {', '.join(missing[:10])}. Add it, or leave --audio out."
        )
    durations = {name: audio_info(file).seconds for name, file in audio.items()}
    shortest = _SHORTEST_SECONDS.get(file_format, 0.0)
    if points := sum(turn.end - turn.start < shortest - 1e-9 for own in turns.values() for turn in own):
        say(f"{points} label(s) have no length, which {file_format} cannot hold. Audacity and CSV can.")

    def write(names: Sequence[str], path: Path) -> None:
        if file_format in _NAMING_RECORDINGS:
            text = recordings_text(path, {name: turns[name] for name in names}, file_format)
        else:
            own = turns[name := names[0]]
            # Praat opens no TextGrid without a length.
            seconds = durations.get(name) or max((turn.end for turn in own), default=0.0) or 1.0
            text = annotation_text(name, own, seconds, file_format, kind, audio=audio.get(name))
        write_text(path, text)

    targets = _targets(args.output, file_format, list(turns))
    empty = [name for names in targets.values() if len(names) > 1 for name in names if not turns[name]]
    if empty and file_format != "csv":
        say(
            f"{len(empty)} recording(s) without labels, first '{empty[0]}', get no line. A folder or CSV keeps them."
        )
    return {path: partial(write, names) for path, names in targets.items()}


def _convert(args: argparse.Namespace) -> int:
    file_format: Any = _format_of(args)
    writers: dict[Path, Callable[[Path], None]]
    if file_format in _CMVN_FORMATS:
        writers = {
            args.output: partial(write_cmvn, statistics=read_cmvn(args.input), file_format=file_format)
        }
    else:
        writers = _annotation_writers(args, file_format)
    if not args.overwrite and (taken := [path for path in writers if path.exists()]):
        raise UserError(f"{taken[0]} exists, so nothing was written. Choose another -o, or add --overwrite.")
    for path, write in writers.items():
        write(path)
    say(f"Wrote {len(writers)} file(s) to {args.output}")
    return 0
