"""The lists of a Kaldi data directory: a key and its value on each line."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.text import numbered_lines, parse_seconds, parse_span


class Segment(NamedTuple):
    """An utterance's place in a recording, in seconds. Without an end it runs to the end of the audio."""

    recording: str
    start: float
    end: float | None


def _entries(path: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """The place, key and value of each line."""
    keys = set()
    for place, line in numbered_lines(path, encoding):
        key, *value = line.strip().split(maxsplit=1)
        if not value:
            raise UserError(f"{place}: '{key}' has no value. Write the key, a space and the value.")
        if key in keys:
            raise UserError(f"{place}: '{key}' is listed twice. Remove or rename one of them.")
        keys.add(key)
        yield place, key, value[0]


def read_table(path: Path, encoding: str | None = None) -> dict[str, str]:
    return {key: value for _, key, value in _entries(path, encoding)}


def write_table(path: Path, table: Mapping[str, str]) -> None:
    for key, value in table.items():
        if key.split() != [key] or not value.strip() or "\n" in value or "\r" in value:
            raise UserError(f"{path}: {key!r} {value!r} is not one word and a value on one line. Rename it.")
    # The order of code points is that of UTF-8 bytes, which Kaldi wants.
    write_text(path, "".join(f"{key} {table[key]}\n" for key in sorted(table)))


def read_wav_scp(path: Path, encoding: str | None = None) -> dict[str, Path]:
    """Each recording's absolute path, whether or not the file exists.

    A relative entry starts from the list's own directory or, since Kaldi recipes write paths from their
    root, from the nearest directory above it where the file is found.
    """
    roots = list(Path(os.path.normpath(path.absolute())).parents)
    audio = {}
    for place, recording, entry in _entries(path, encoding):
        if entry.endswith("|"):
            raise UserError(
                f"{place}: '{recording}' is a shell command, and frametk runs no commands from lists. "
                "Save the command's output as a WAV or FLAC file, and list that file."
            )
        audio[recording] = next((root for root in roots if (root / entry).exists()), roots[0]) / entry
    return audio


def read_segments(path: Path, encoding: str | None = None) -> dict[str, Segment]:
    segments = {}
    for place, utterance, value in _entries(path, encoding):
        fields = value.split()
        if len(fields) not in (3, 4):  # the last may be a channel
            raise UserError(f"{place}: this is not a segment. Write 'utterance recording start end'.")
        recording, start, end = fields[:3]
        if re.fullmatch(r"-1(\.0*)?", end):
            segments[utterance] = Segment(recording, parse_seconds(start, place), None)
        else:
            segments[utterance] = Segment(recording, *parse_span(start, end, place))
    return segments
