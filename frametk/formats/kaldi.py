"""The lists of a Kaldi data directory: a key and its value on each line."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.text import composed, numbered_lines, parse_seconds, parse_span

_CHANNEL_LETTERS = {"A": "0", "B": "1"}
_END_OF_AUDIO = re.compile(r"-1(\.0*)?")


class Segment(NamedTuple):
    """An utterance's place in a recording, in seconds. Without an end it runs to the end of the audio."""

    recording: str
    start: float
    end: float | None


class Command(NamedTuple):
    """A wav.scp entry that ends in `|`: a shell command that writes audio to its standard output."""

    place: str
    text: str
    folder: Path  # from which its relative paths start
    files: tuple[Path, ...]  # that it names


def _entries(path: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """The place, key and value of each line."""
    keys = set()
    for place, line in numbered_lines(path, encoding):
        key, *value = line.strip().split(maxsplit=1)
        key = composed(key)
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


def _command(place: str, text: str, roots: Sequence[Path]) -> Command:
    words = re.findall(r"""[^\s'"|=]+""", text) + re.findall(r"""(?<=['"])[^'"]+(?=['"])""", text)
    # os.path takes a word that is too long for a name, and a command may hold one.
    found = {root: [root / word for word in words if os.path.isfile(root / word)] for root in roots}  # noqa: PTH113
    folder = max(roots, key=lambda root: len(found[root]))
    return Command(place, text, folder, tuple(found[folder]))


def _located(entry: str, roots: Sequence[Path]) -> Path:
    if entry.startswith("/"):
        return Path(entry)
    # Strings, since a list may have a million lines, and os.path takes an entry that is too long for a name.
    return next((root for root in roots if os.path.exists(f"{root}/{entry}")), roots[0]) / entry  # noqa: PTH110


def read_audio_sources(path: Path, encoding: str | None = None) -> dict[str, Path | Command]:
    """Each recording of a wav.scp: a command, or an absolute path whether or not the file exists.

    A relative entry starts from the list's own directory or, since Kaldi recipes write paths from their
    root, from the nearest directory above it where the file is found.
    """
    roots = list(Path(os.path.normpath(path.absolute())).parents)
    sources: dict[str, Path | Command] = {}
    for place, recording, entry in _entries(path, encoding):
        if entry.endswith("|"):
            sources[recording] = _command(place, entry[:-1].strip(), roots)
            continue
        if entry[0] == entry[-1] and entry[0] in "'\"":
            entry = entry[1:-1]
        sources[recording] = _located(entry, roots)
    return sources


def read_wav_scp(path: Path, encoding: str | None = None) -> dict[str, Path]:
    """The same for a list that may hold no commands."""
    audio = {}
    for recording, source in read_audio_sources(path, encoding).items():
        if isinstance(source, Command):
            raise UserError(
                f"{source.place}: '{recording}' is a shell command, which frametk runs only if you allow it. "
                "If you trust this list, set corpus.allow_commands=true. Or save the audio as files, and list those."
            )
        audio[recording] = source
    return audio


def read_segments(path: Path, encoding: str | None = None) -> dict[str, Segment]:
    segments = {}
    for place, utterance, value in _entries(path, encoding):
        fields = value.split()
        if len(fields) not in (3, 4):  # the last may be a channel
            raise UserError(f"{place}: this is not a segment. Write 'utterance recording start end'.")
        recording, start, end = composed(fields[0]), fields[1], fields[2]
        if _END_OF_AUDIO.fullmatch(end):
            segments[utterance] = Segment(recording, parse_seconds(start, place), None)
        else:
            segments[utterance] = Segment(recording, *parse_span(start, end, place))
    return segments


def read_segment_channels(path: Path, encoding: str | None = None) -> dict[str, tuple[str, int]]:
    """The recording and channel of each utterance that states one. Kaldi counts from 0, and this from 1."""
    channels = {}
    for place, line in numbered_lines(path, encoding) if path.is_file() else ():
        if len(fields := line.split()) == 5:
            number = _CHANNEL_LETTERS.get(fields[4], fields[4])
            if not (number.isdecimal() and len(number) < 4):
                raise UserError(f"{place}: '{number[:40]}' is not a channel. Kaldi counts them from 0.")
            channels[composed(fields[0])] = composed(fields[1]), int(number) + 1
    return channels
