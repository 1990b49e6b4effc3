"""The JSON that `frametk detect` writes: a list of {start, end, label, confidence}, in seconds."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.files import parse_json, write_json
from frametk.formats.limits import by_recording
from frametk.formats.rttm import recording_id
from frametk.formats.text import parse_span, read_text
from frametk.timeline import Turn

_KEYS = ("start", "end", "label")


def is_event_json(path: Path, encoding: str | None = None) -> bool:
    """Whether a file is meant as a list of events, even if faulty, and is not some other JSON."""
    return bool(re.match(r'\s*\[\s*(]|\{[^}]*"(start|end)")', read_text(path, encoding), re.IGNORECASE))


def _entries(path: Path, events: list[Any]) -> Iterator[tuple[str, str, Turn]]:
    recording = recording_id(path)
    for number, event in enumerate(events, start=1):
        place = f"{path}, event {number}"
        fields = {key.lower(): value for key, value in event.items()} if isinstance(event, dict) else {}
        values = [fields.get(key) for key in _KEYS]
        for key, value in zip(_KEYS, values, strict=True):
            if not isinstance(value, str | int | float) or not str(value).strip():
                raise UserError(f"{place} has no {key}. Give each event a start, an end and a label.")
        start, end, label = (str(value).strip() for value in values)
        yield place, recording, Turn(*parse_span(start, end, place), label)


def read_event_json(path: Path, encoding: str | None = None) -> list[Turn]:
    try:
        events = parse_json(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}). Correct it."
        ) from error
    except ValueError as error:
        raise UserError(f"{path} cannot be read as JSON ({error}). Correct it.") from error
    if not isinstance(events, list):
        raise UserError(f"{path} is not a list of events. Write [{{start, end, label}}, ...] in JSON.")
    return by_recording(_entries(path, events)).get(recording_id(path), [])


def write_event_json(path: Path, turns: Sequence[Turn]) -> None:
    write_json(path, [turn._asdict() for turn in sorted(turns)])
