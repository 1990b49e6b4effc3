"""Verification trial lists: pairs of utterances, each marked as one speaker or two."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from frametk.audio import is_audio
from frametk.data.corpus import Utterance
from frametk.errors import UserError
from frametk.formats.text import composed, numbered_lines

_SAME = {"1": True, "0": False, "target": True, "nontarget": False, "true": True, "false": False}
_FOLDERS_NAMED = 3  # VoxCeleb's lists name speaker/video/file


class Trial(NamedTuple):
    same_speaker: bool
    first: str  # utterance IDs
    second: str


def _key(path: str) -> tuple[str, ...]:
    """A path's last parts. The suffix does not count, since corpora get converted."""
    place = PurePosixPath(path.replace("\\", "/"))
    return (*place.parts[:-1], place.stem if is_audio(Path(place.name)) else place.name)[-_FOLDERS_NAMED:]


def _index(utterances: Sequence[Utterance]) -> dict[tuple[str, ...], str | None]:
    """The ID that each way of naming an utterance stands for, or None where it could mean several."""
    index: dict[tuple[str, ...], str | None] = {}
    for utterance in utterances:
        key = _key(str(utterance.audio))
        for first in range(len(key)):
            index[key[first:]] = None if key[first:] in index else utterance.id
    return index | {(utterance.id,): utterance.id for utterance in utterances}


def _fields(line: str) -> list[str]:
    splits = (re.split(separator, line.strip()) for separator in (r"\t", ";", ",", r"\s+"))
    kept = ([text for field in fields if (text := field.strip().strip('"'))] for fields in splits)
    return next((fields for fields in kept if len(fields) == 3), [])


def read_trials(path: Path, utterances: Sequence[Utterance], encoding: str | None = None) -> list[Trial]:
    """Lines of `1|0 file file` as in VoxCeleb, or `ID ID target|nontarget` as in Kaldi."""
    index, trials = _index(utterances), []

    def find(name: str, place: str) -> str:
        name = composed(name)
        found = index.get((name,)) or index.get(_key(name))
        if not found:
            problem = "could be several utterances" if _key(name) in index else "is not in the corpus"
            raise UserError(
                f"{place}: '{name}' {problem}. Give its ID, or its path from the speaker's folder on."
            )
        return found

    for place, line in numbered_lines(path, encoding, comments=("#",)):
        fields = _fields(line)
        if (
            fields
            and fields[-1].lower() in _SAME
            and (fields[0].lower() not in _SAME or fields[-1].isalpha())
        ):
            fields.insert(0, fields.pop())
        if fields and fields[0].lower() in _SAME:
            trials.append(Trial(_SAME[fields[0].lower()], find(fields[1], place), find(fields[2], place)))
        elif line.strip(",; \t") and (
            trials or any(_key(word) in index for word in re.split(r"[\s,;]+", line) if word)
        ):
            # What comes before the first trial and names no utterance is a title or a header.
            raise UserError(
                f"{place}: this is not a trial. Write '1 FILE FILE' for one speaker, or '0 FILE FILE' for two."
            )
    if len({trial.same_speaker for trial in trials}) < 2:
        raise UserError(
            f"{path} must hold trials of both kinds: lines of '1 FILE FILE' and of '0 FILE FILE'."
        )
    return trials
