"""Annotations in any of the formats, from a file or a folder.

Each reader and writer but RTTM's is imported when it is needed, so that scoring RTTM starts quickly.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from frametk.audio import audio_info, is_audio
from frametk.errors import UserError
from frametk.files import walk_files, write_text
from frametk.formats.event_json import event_json_text, is_event_json, is_transcript, read_event_json
from frametk.formats.ledger import Ledger, id_of
from frametk.formats.limits import check_speaker_count, sorted_turns
from frametk.formats.rttm import described_id, read_rttm, rttm_text
from frametk.formats.text import Kind, as_field, ascii_start
from frametk.timeline import Turn, merge_turns

SUFFIXES = {  # of the formats that are written
    "rttm": ".rttm",
    "textgrid": ".TextGrid",
    "eaf": ".eaf",
    "raven": ".txt",
    "audacity": ".txt",
    "csv": ".csv",
    "ctm": ".ctm",
    "json": ".json",
}
_TABLE_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".lab", ".ann"})
ANNOTATION_SUFFIXES = _TABLE_SUFFIXES | {suffix.lower() for suffix in SUFFIXES.values()}

_ROUNDING_SECONDS = 0.0011
_USUAL_SAMPLE_RATE = 44_100
_PROSE_STEM = re.compile(r"readme|licen[cs]e|copying|credits|changelog|notes?", re.IGNORECASE)
_RTTM_START = re.compile(
    rb"([;#][^\r\n]*+\s*+)*+(SPEAKER|SPKR-INFO)([ \t]+\S+){2}[ \t]+(<NA>|[-.\d])", re.IGNORECASE
)


def is_rttm(path: Path) -> bool:
    """RTTM files often lack their extension, so the first line after any comments counts too."""
    is_named = path.suffix.lower() == ".rttm" or path.name.lower() == "rttm"
    return is_named or (path.suffix.lower() != ".ctm" and bool(_RTTM_START.match(ascii_start(path))))


def _is_prose(path: Path) -> bool:
    """A README may quote labels, but `notes.txt` beside `notes.wav` holds them."""
    return bool(_PROSE_STEM.fullmatch(path.stem)) and not any(
        map(is_audio, path.parent.glob(f"{path.stem}.*"))
    )


def is_annotation(path: Path, encoding: str | None) -> bool:
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        from frametk.formats.label_table import is_label_table

        return not _is_prose(path) and (is_rttm(path) or is_label_table(path, encoding))
    if suffix == ".json":
        return is_event_json(path, encoding) or is_transcript(path, encoding)
    is_backup = suffix.endswith(("~", ".bak", ".orig"))
    return suffix in ANNOTATION_SUFFIXES or (not is_audio(path) and not is_backup and is_rttm(path))


def transcripts_last(files: Sequence[Path]) -> list[Path]:
    """A transcript often lies beside a recording's labels, and counts only where there are none."""
    return sorted(files, key=lambda file: file.suffix.lower() == ".json")


def read_annotation_file(
    path: Path,
    kind: Kind | None,
    encoding: str | None,
    time_unit: str,
    sample_rate: int | None,
    not_speech: re.Pattern[str] | None = None,
    tier: str | None = None,
) -> dict[str, list[Turn]]:
    match ".rttm" if is_rttm(path) else path.suffix.lower():
        case ".textgrid" | ".eaf" as suffix:
            from frametk.formats.eaf import read_eaf_tiers
            from frametk.formats.textgrid import read_textgrid_tiers
            from frametk.formats.tiers import labels_in

            tiers = read_eaf_tiers(path) if suffix == ".eaf" else read_textgrid_tiers(path, encoding)
            found = {described_id(path): sorted_turns(path, labels_in(path, tiers, kind, tier, not_speech))}
        case ".json":
            found = {described_id(path): read_event_json(path, encoding, kind)}
        case ".ctm":
            from frametk.formats.ctm import read_ctm

            found = read_ctm(path, encoding, time_unit, sample_rate)
        # Under an unknown suffix, speakers are most likely in an RTTM, and events in a table.
        case suffix if suffix in _TABLE_SUFFIXES or (kind != "speakers" and suffix != ".rttm"):
            from frametk.formats.label_table import read_label_table

            found = read_label_table(path, encoding, time_unit, sample_rate, kind, tier)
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
    kind: Kind | None,
    encoding: str | None = None,
    time_unit: str = "seconds",
    sample_rate: int | None = None,
    tier: str | None = None,
) -> dict[str, list[Turn]]:
    """Each recording's turns, from a file or from the annotation files below a folder.

    A file that names no recording describes the one that it is named after. `time_unit` applies to tables
    and CTM; the other formats fix their own. Without a `kind`, tiers must give the same as either.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    files = [file for file in walk_files(path) if is_annotation(file, encoding)] if path.is_dir() else [path]
    if not files:
        raise UserError(
            f"{path} holds no annotations. Give a folder of RTTM, TextGrid, .eaf, CTM, JSON or tables."
        )
    turns: dict[str, list[Turn]] = {}
    sources: dict[str, Path] = {}
    output_ids = _output_ids(path)
    for file in transcripts_last(files):
        name = output_ids.get(file) or described_id(file)
        if name in turns and is_transcript(file, encoding):
            continue
        found = read_annotation_file(file, kind, encoding, time_unit, sample_rate, tier=tier)
        if not found or (len(found) == 1 and file in output_ids and not is_rttm(file)):
            found = {name: next(iter(found.values()), [])}
        for recording in found:
            first = sources.setdefault(recording, file)
            if first != file and not are_alike(turns[recording], found[recording]):
                raise UserError(
                    f"{first} and {file} both describe the recording '{recording}', and they differ. "
                    "Give each recording or channel its own ID, or move one of the files away."
                )
            turns.setdefault(recording, found[recording])
    return turns


def recordings_text(
    path: Path, turns: Mapping[str, Sequence[Turn]], file_format: str, channel: int = 1
) -> str:
    """In RTTM, CSV or CTM, which name their recordings. `path` is for messages."""
    from frametk.formats.ctm import ctm_text
    from frametk.formats.label_table import csv_text

    if file_format == "rttm":
        return rttm_text(path, turns, channel)
    return csv_text(turns) if file_format == "csv" else ctm_text(path, turns)


def annotation_text(
    recording: str,
    turns: Sequence[Turn],
    duration_seconds: float,
    file_format: str,
    kind: Kind,
    channel: int = 1,
    audio: Path | None = None,
) -> str:
    """One recording in any format of `SUFFIXES`. An .eaf links to `audio`, and Raven's boxes span its band."""
    from frametk.formats.eaf import eaf_text
    from frametk.formats.label_table import audacity_text, raven_text
    from frametk.formats.textgrid import textgrid_text

    match file_format:
        case "textgrid":
            return textgrid_text(turns, duration_seconds, kind)
        case "eaf":
            return eaf_text(turns, kind, audio)
        case "raven":
            return raven_text(turns, audio_info(audio).sample_rate if audio else _USUAL_SAMPLE_RATE, channel)
        case "audacity":
            return audacity_text(turns)
        case "json":
            return event_json_text(turns)
    return recordings_text(Path(recording + SUFFIXES[file_format]), {recording: turns}, file_format, channel)


def write_annotation(
    folder: Path, recording: str, turns: Sequence[Turn], duration_seconds: float, file_format: str, kind: Kind
) -> Path:
    """Write one recording's file, named after it, and return its path."""
    path = folder / (recording + SUFFIXES[file_format])
    write_text(path, annotation_text(recording, turns, duration_seconds, file_format, kind))
    return path
