"""Annotations in any of the formats, from a file or a folder."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from frametk.audio import is_audio
from frametk.errors import UserError
from frametk.files import walk_files, write_text
from frametk.formats.audacity import audacity_text
from frametk.formats.ctm import read_ctm
from frametk.formats.event_json import is_event_json, read_event_json
from frametk.formats.label_table import is_label_table, read_label_table
from frametk.formats.ledger import Ledger, id_of
from frametk.formats.limits import check_speaker_count
from frametk.formats.rttm import read_rttm, recording_id, rttm_text
from frametk.formats.text import as_field
from frametk.formats.textgrid import Kind, read_textgrid, textgrid_text
from frametk.timeline import Turn, merge_turns

SUFFIXES = {  # of the formats that are written
    "rttm": ".rttm",
    "textgrid": ".TextGrid",
    "audacity": ".txt",
    "json": ".json",
}
_TABLE_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".lab", ".ann"})
ANNOTATION_SUFFIXES = _TABLE_SUFFIXES | {".rttm", ".textgrid", ".ctm", ".json"}

_ROUNDING_SECONDS = 0.0011
_PROSE_STEM = re.compile(r"readme|licen[cs]e|copying|credits|changelog|notes?", re.IGNORECASE)
_RTTM_START = re.compile(
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(\s*[;#][^\r\n]*[\r\n])*\s*"  # a byte order mark, comments
    rb"(SPEAKER|SPKR-INFO)([ \t]+\S+){2}[ \t]+(<NA>|[-.\d])",
    re.IGNORECASE,
)


def is_rttm(path: Path) -> bool:
    """RTTM files often lack their extension, so the first line counts too."""
    if path.suffix.lower() == ".rttm" or path.name.lower() == "rttm":
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):  # looking into a pipe would use it up
        return False
    with path.open("rb") as file:
        return bool(_RTTM_START.match(file.read(4096).replace(b"\0", b"")))  # UTF-16 pads ASCII with zeros


def _is_prose(path: Path) -> bool:
    """A README may quote labels, but `notes.txt` beside `notes.wav` holds them."""
    return bool(_PROSE_STEM.fullmatch(path.stem)) and not any(
        map(is_audio, path.parent.glob(f"{path.stem}.*"))
    )


def is_annotation(path: Path, encoding: str | None) -> bool:
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        return not _is_prose(path) and (is_rttm(path) or is_label_table(path, encoding))
    if suffix == ".json":
        return is_event_json(path, encoding)
    is_backup = suffix.endswith(("~", ".bak", ".orig"))
    return suffix in ANNOTATION_SUFFIXES or (not is_audio(path) and not is_backup and is_rttm(path))


def read_annotation_file(
    path: Path,
    kind: Kind,
    encoding: str | None,
    time_unit: str,
    sample_rate: int | None,
    not_speech: re.Pattern[str] | None = None,
) -> dict[str, list[Turn]]:
    match ".rttm" if is_rttm(path) else path.suffix.lower():
        case ".textgrid":
            found = {recording_id(path): read_textgrid(path, kind, encoding, not_speech)}
        case ".json":
            found = {recording_id(path): read_event_json(path, encoding)}
        case ".ctm":
            found = read_ctm(path, encoding, time_unit, sample_rate)
        case suffix if suffix in _TABLE_SUFFIXES or (kind == "events" and suffix != ".rttm"):
            found = read_label_table(path, encoding, time_unit, sample_rate)
        case _:
            found = read_rttm(path, encoding)
    if kind == "speakers":
        for recording, turns in found.items():
            check_speaker_count(turns, path, recording)
    return found


def are_alike(one: Sequence[Turn], other: Sequence[Turn]) -> bool:
    """Whether two files say the same, as after a conversion, which may round times and replace spaces."""
    first, second = (
        sorted(merge_turns(Turn(t.start, t.end, as_field(t.label)) for t in turns), key=lambda t: t.label)
        for turns in (one, other)
    )
    return len(first) == len(second) and all(
        a.label == b.label and max(abs(a.start - b.start), abs(a.end - b.end)) < _ROUNDING_SECONDS
        for a, b in zip(first, second, strict=True)
    )


def _output_ids(folder: Path) -> dict[Path, str]:
    """The IDs of the results in an output folder, since `mon/audio.json` and `call.ch2.json` state none."""
    with suppress(OSError):
        return {folder / each.name: id_of(each.place) for each in Ledger(folder).read_on() if each.place}
    return {}


def read_annotations(
    path: Path,
    kind: Kind,
    encoding: str | None = None,
    time_unit: str = "seconds",
    sample_rate: int | None = None,
) -> dict[str, list[Turn]]:
    """Each recording's turns, from a file or from the annotation files below a folder.

    A file that names no recording describes the one that it is named after. `time_unit` applies to tables
    and CTM; RTTM, TextGrid and JSON are always in seconds.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    files = [file for file in walk_files(path) if is_annotation(file, encoding)] if path.is_dir() else [path]
    if not files:
        raise UserError(
            f"{path} holds no annotations. Give a folder of RTTM, TextGrid, Audacity, CTM, CSV or JSON."
        )
    turns: dict[str, list[Turn]] = {}
    sources: dict[str, Path] = {}
    output_ids = _output_ids(path)
    for file in files:
        name, found = recording_id(file), read_annotation_file(file, kind, encoding, time_unit, sample_rate)
        if not found or (list(found) == [name] and file in output_ids and not is_rttm(file)):
            found = {output_ids.get(file, name): found.get(name, [])}
        for recording in found:
            first = sources.setdefault(recording, file)
            if first != file and not are_alike(turns[recording], found[recording]):
                raise UserError(
                    f"{first} and {file} both describe the recording '{recording}', and they differ. "
                    "Give each recording or channel its own ID, or move one of the files away."
                )
            turns.setdefault(recording, found[recording])
    return turns


def annotation_text(
    recording: str,
    turns: Sequence[Turn],
    duration_seconds: float,
    file_format: Literal["rttm", "textgrid", "audacity"],
    kind: Kind,
    channel: int = 1,
) -> str:
    if file_format == "rttm":
        return rttm_text(Path(f"{recording}.rttm"), {recording: turns}, channel)
    return textgrid_text(turns, duration_seconds, kind) if file_format == "textgrid" else audacity_text(turns)


def write_annotation(
    folder: Path,
    recording: str,
    turns: Sequence[Turn],
    duration_seconds: float,
    file_format: Literal["rttm", "textgrid", "audacity"],
    kind: Kind,
) -> Path:
    """Write one recording's file, named after it, and return its path."""
    path = folder / (recording + SUFFIXES[file_format])
    write_text(path, annotation_text(recording, turns, duration_seconds, file_format, kind))
    return path
