"""NIST's RTTM: `SPEAKER recording channel onset duration <NA> <NA> speaker <NA> <NA>`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.limits import by_recording
from frametk.formats.text import COMMENTS, as_field, as_text, distinct_fields, numbered_lines, parse_span
from frametk.timeline import Turn

_LAYOUT = "SPEAKER recording 1 onset duration <NA> <NA> speaker <NA> <NA>"
_OTHER_TYPES = re.compile(
    r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P",
    re.IGNORECASE,
)
_CONFIDENCE = re.compile(r"<?N/?A>?|-|[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
# Where names hold spaces, the two empty fields after the times still show where each name ends.
_SPACED_NAMES = re.compile(
    r"SPEAKER ([^<]+) \S+ (\S+) (\S+) <NA> <NA> ([^<]+?)(?: <NA>| \d?\.\d+)? <NA>", re.IGNORECASE
)
_TOOLS_ENDING = re.compile(
    r"(?<=.)\.((Table\.\d+\.)?selections|BirdNET\.(selection\.table|results))$", re.IGNORECASE
)


def recording_id(path: Path) -> str:
    """The name that annotations know a file by: its stem, as one field."""
    return as_field(as_text(path.stem))


def described_id(path: Path) -> str:
    """The recording that a label file is named after, without what Raven and BirdNET add to its name."""
    return _TOOLS_ENDING.sub("", recording_id(path))


def _speaker_line(fields: list[str], place: str) -> tuple[str, ...]:
    """The recording, onset, duration and speaker."""
    # A name with a space in it shows as a field too many, or as a word where the confidence belongs.
    if len(fields) == 8 or (len(fields) in (9, 10) and _CONFIDENCE.fullmatch(fields[8])):
        return fields[1], fields[3], fields[4], fields[7]
    if spaced := _SPACED_NAMES.fullmatch(" ".join(fields)):
        return as_field(spaced[1]), *spaced.groups()[1:]
    raise UserError(f"{place}: these {len(fields)} fields are not an RTTM line. Write '{_LAYOUT}'.")


def _entries(path: Path, encoding: str | None) -> Iterator[tuple[str, str, Turn]]:
    for place, line in numbered_lines(path, encoding, COMMENTS):
        fields = line.split()
        if fields[0].upper() != "SPEAKER":
            if _OTHER_TYPES.fullmatch(fields[0]):
                continue
            raise UserError(f"{place}: '{fields[0][:40]}' does not start an RTTM line. Write '{_LAYOUT}'.")
        recording, onset, duration, speaker = _speaker_line(fields, place)
        start, end = parse_span(onset, duration, place, second_is_duration=True)
        yield place, recording, Turn(start, end, speaker)


def read_rttm(path: Path, encoding: str | None = None) -> dict[str, list[Turn]]:
    """Each recording's turns, sorted. Channels are not told apart."""
    return by_recording(_entries(path, encoding))


def whole_milliseconds(seconds: float) -> int:
    """Rounded down, so that no turn outlasts its recording. The margin keeps 1.001 from becoming 1.000."""
    return max(0, math.floor(seconds * 1000 + 1e-6))


def rttm_text(path: Path, turns: Mapping[str, Sequence[Turn]], channel: int = 1) -> str:
    """Ten fields a line. Turns that round to no length are left out, since scorers refuse them."""
    lines = []
    for recording, name in sorted(distinct_fields(turns, path).items()):
        speakers = distinct_fields((turn.label for turn in turns[recording]), path)
        for turn in sorted(turns[recording]):
            start, end = whole_milliseconds(turn.start), whole_milliseconds(turn.end)
            if end > start:
                times = f"{start / 1000:.3f} {(end - start) / 1000:.3f}"
                lines.append(f"SPEAKER {name} {channel} {times} <NA> <NA> {speakers[turn.label]} <NA> <NA>\n")
    return "".join(lines)


def write_rttm(path: Path, turns: Mapping[str, Sequence[Turn]]) -> None:
    write_text(path, rttm_text(path, turns))
