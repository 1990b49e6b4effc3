"""Text files as lines and fields. A `place` is the file and line that a message names."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import chardet

from frametk.errors import UserError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
_LONGEST_SECONDS = 1e7  # about four months
_MOST_BYTES = 1 << 30  # ten million lines of RTTM


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(
                f"{path} is over 1 GiB, the most for a list or labels. Split it, or move it away."
            )
        data = path.read_bytes()
        # All of the bytes count, since the first name outside ASCII may be on the last line.
        encoding = (
            encoding
            or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
        )
        if encoding is None:
            raise UserError(f"{path} does not look like text. Save it as UTF-8, or name its encoding.")
        return data.decode(encoding)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except LookupError as error:
        raise UserError(f"'{encoding}' is not an encoding. Give one such as utf-8 or gb18030.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding.") from error


def split_lines(text: str) -> list[str]:
    """Lines as an editor counts them. The byte order marks that `cat` leaves go, and so does NUL padding."""
    return text.replace("\ufeff", "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def numbered_lines(
    path: Path, encoding: str | None = None, comments: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    """The place and text of each line that is neither blank, a comment nor a pasted Markdown fence."""
    name = str(path)
    for number, line in enumerate(split_lines(read_text(path, encoding)), start=1):
        if (content := line.lstrip()) and not content.startswith((*comments, "```")):
            yield f"{name}, line {number}", line


def units_per_second(time_unit: str, sample_rate: int | None, path: Path) -> float:
    rates = {"seconds": 1, "milliseconds": 1000, "samples": sample_rate}
    if time_unit not in rates:
        raise UserError(f"'{time_unit}' is not a unit of time. Choose from {', '.join(rates)}.")
    rate = rates[time_unit]
    if rate is None or rate <= 0:
        raise UserError(f"{path} counts time in samples. Give the sample rate that they refer to.")
    return rate


def parse_seconds(text: str, place: str, per_second: float = 1.0) -> float:
    try:
        seconds = float(text) / per_second
    except ValueError:
        raise UserError(f"{place}: '{text[:40]}' is not a time. Write a number such as 12.5.") from None
    if 0 <= seconds <= _LONGEST_SECONDS:
        return seconds
    if seconds > 0:
        raise UserError(f"{place}: the time {text[:40]} is later than any recording ends. Check its unit.")
    raise UserError(f"{place}: '{text}' is not a time. Write a number that is 0 or more.")


def parse_span(
    first: str, second: str, place: str, per_second: float = 1.0, second_is_duration: bool = False
) -> tuple[float, float]:
    """The start and end in seconds."""
    start, end = parse_seconds(first, place, per_second), parse_seconds(second, place, per_second)
    if second_is_duration:
        end = round(start + end, 9)  # rounded so that turns which touch still do
        if end > _LONGEST_SECONDS:
            raise UserError(f"{place}: {first} + {second} is later than any recording ends. Check the unit.")
        return start, end
    if end < start:
        raise UserError(f"{place}: the end, {second}, is before the start, {first}. Correct the times.")
    return start, end


def as_field(name: str) -> str:
    """A name as one field of a line that is split at white space."""
    return "_".join(name.split()) or "_"


def as_text(file_name: str) -> str:
    """With escapes for any bytes that are not UTF-8, which could not be written to a list."""
    return file_name.encode(errors="backslashreplace").decode()


def name_key(name: str) -> str:
    """What two spellings of a name share: case, spaces and the way that accents are encoded do not count."""
    return unicodedata.normalize("NFC", as_field(name).casefold())


def distinct_fields(names: Iterable[str], path: Path) -> dict[str, str]:
    """Each name's field, for writing to `path`. Two names never become one."""
    owners: dict[str, str] = {}
    for name in dict.fromkeys(names):
        field = as_field(name)
        if owners.setdefault(field, name) != name:
            raise UserError(
                f"{path}: '{owners[field]}' and '{name}' would both be written {field}. Rename one."
            )
    return {name: field for field, name in owners.items()}
