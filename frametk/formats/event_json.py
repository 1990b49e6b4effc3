"""Labels in JSON, in seconds: the list of events that `frametk detect` writes, or a transcript's segments."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.files import parse_json
from frametk.formats.limits import sorted_turns
from frametk.formats.text import Kind, parse_span, read_text
from frametk.timeline import Turn


def is_event_json(path: Path, encoding: str | None = None) -> bool:
    """Whether a file is meant as a list of events, even if faulty, and is not some other JSON."""
    text = read_text(path, encoding, glance=True)
    return bool(re.match(r'\s*\[\s*(]|\{[^}]*"(start|end)")', text, re.IGNORECASE))


def is_transcript(path: Path, encoding: str | None = None) -> bool:
    """Whether a file holds segments with speakers, as WhisperX and `frametk diarize` write them."""
    text = read_text(path, encoding, glance=True) if path.suffix.lower() == ".json" else ""
    return all(
        re.search(pattern, text) for pattern in (r"\A\s*\{", r'"segments"\s*:\s*\[', r'"speakers?"\s*:')
    )


def _turns(path: Path, entries: list[Any], noun: str, label_keys: Sequence[str]) -> Iterator[Turn]:
    for number, entry in enumerate(entries, start=1):
        place = f"{path}, {noun} {number}"
        fields = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        keys = "start", "end", next((key for key in label_keys if key in fields), label_keys[0])
        for key in keys:
            if not isinstance(fields.get(key), str | int | float) or not str(fields[key]).strip():
                raise UserError(f"{place} has no {key}. Give each {noun} a start, an end and a {keys[2]}.")
        start, end, label = (str(fields[key]).strip() for key in keys)
        yield Turn(*parse_span(start, end, place), label)


def json_in(path: Path, encoding: str | None) -> Any:
    try:
        return parse_json(read_text(path, encoding))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}). Correct it."
        ) from error
    except ValueError as error:
        raise UserError(f"{path} cannot be read as JSON ({error}). Correct it.") from error


def read_event_json(path: Path, encoding: str | None = None, kind: Kind | None = "events") -> list[Turn]:
    events = json_in(path, encoding)
    has_segments = isinstance(events, dict)
    if not isinstance(entries := events.get("segments") if has_segments else events, list):
        raise UserError(f"{path} is not a list of events. Write [{{start, end, label}}, ...] in JSON.")
    keys = ("speaker", "label") if kind == "speakers" else ("label", "speaker")
    return sorted_turns(path, _turns(path, entries, "segment" if has_segments else "event", keys))


def event_json_text(turns: Sequence[Turn]) -> str:
    return json.dumps([turn._asdict() for turn in sorted(turns)], indent=2, ensure_ascii=False) + "\n"
