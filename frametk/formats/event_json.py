"""The JSON that `frametk detect` writes: a list of {start, end, label, confidence}, in seconds."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.files import write_json
from frametk.formats.text import parse_span, read_text
from frametk.timeline import Turn

_KEYS = ("start", "end", "label")


def is_event_json(path: Path, encoding: str | None = None) -> bool:
    """Whether a file is meant as a list of events, even if faulty, and is not some other JSON."""
    return bool(re.match(r'\s*\[\s*(]|\{[^}]*"(start|end)")', read_text(path, encoding), re.IGNORECASE))


def read_event_json(path: Path, encoding: str | None = None) -> list[Turn]:
    try:
        events = json.loads(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}). Correct it."
        ) from error
    if not isinstance(events, list):
        raise UserError(f"{path} is not a list of events. Write [{{start, end, label}}, ...] in JSON.")
    turns = []
    for number, event in enumerate(events, start=1):
        place = f"{path}, event {number}"
        fields = {key.lower(): value for key, value in event.items()} if isinstance(event, dict) else {}
        values = [fields.get(key) for key in _KEYS]
        for key, value in zip(_KEYS, values, strict=True):
            if not isinstance(value, str | int | float) or not str(value).strip():
                raise UserError(f"{place} has no {key}. Give each event a start, an end and a label.")
        start, end, label = (str(value).strip() for value in values)
        turns.append(Turn(*parse_span(start, end, place), label))
    return sorted(turns)


def write_event_json(path: Path, turns: Sequence[Turn]) -> None:
    write_json(path, [turn._asdict() for turn in sorted(turns)])
