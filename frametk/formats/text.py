"""Text files as lines and fields. A `place` is the file and line that a message names."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import chardet

from frametk.errors import UserError

# In a meeting a tier is a speaker. In event work an interval's text is its label.
Kind = Literal["speakers", "events"]
COMMENTS = (";", "#")  # what starts one in NIST's formats

_READ_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
# A few names do not tell these apart, so they are detected only to be refused, and not garbled.
_OTHER_ENCODINGS = ["cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp1257", "iso8859-2", "cp850"]
_OTHER_ENCODINGS += ["mac-roman", "cp874", "cp932", "euc-jp", "cp949", "big5"]
# Turkish in cp1254 differs from cp1252 only where that has these Icelandic letters, which is too little to detect.
_PERHAPS_TURKISH = re.compile("[ðýþÐÝÞ]")
_TELLING_WORD = re.compile(rb"(?<!\S)[!-~]*+[\x80-\xff]\S*")
_NAME_IT = "Save it as UTF-8, or name its encoding with --encoding, or corpus.encoding in a recipe."
_LONGEST_SECONDS = 1e7  # about four months
_MOST_BYTES = 1 << 30  # ten million lines of RTTM


class MissingTier(UserError):
    """A file lacks the tier that the user chose."""


def _detected_text(path: Path, data: bytes, glance: bool) -> str:
    # Among a label file's digits and keywords, only the words outside ASCII show a national encoding.
    is_unicode = data.isascii() or b"\0" in data or len(data.decode(errors="ignore").encode()) == len(data)
    sample = data if is_unicode else b" ".join(_TELLING_WORD.findall(data))
    candidates = _READ_ENCODINGS + _OTHER_ENCODINGS
    encoding = chardet.detect(sample, include_encodings=candidates, max_bytes=len(sample) + 1)["encoding"]
    if encoding is None:
        raise UserError(
            f"{path} does not look like text. Export a spreadsheet as CSV. Save other text as UTF-8."
        )
    text = data.decode(encoding, "replace" if glance else "strict")
    is_western = text == data.decode("cp1252", "replace") and not _PERHAPS_TURKISH.search(text)
    if glance or is_western or encoding.lower().startswith(("utf", "gb")):
        return text
    raise UserError(
        f"{path} is in a national encoding, such as cp1250, cp1251, cp1254, cp932 or gb18030. {_NAME_IT}"
    )


def read_text(path: Path, encoding: str | None = None, glance: bool = False) -> str:
    """A `glance` serves to tell what kind of file it is, so its names may be garbled."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(
                f"{path} is over 1 GiB, the most for a list or labels. Split it, or move it away."
            )
        data = path.read_bytes()
        if encoding:
            return data.decode(encoding, "replace" if glance else "strict")
        return _detected_text(path, data, glance)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except LookupError as error:
        raise UserError(f"'{encoding}' is not an encoding. Give one such as utf-8 or gb18030.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding or 'UTF-8'} text. {_NAME_IT}") from error


def ascii_start(path: Path) -> bytes:
    """Enough to tell a file's format by, in any encoding. Empty for a pipe, which looking into would use up."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:  # without a byte order mark, or the zeros with which UTF-16 pads ASCII
        return file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").lstrip()


def split_lines(text: str) -> list[str]:
    """Lines as an editor counts them. The byte order marks that `cat` leaves go, and so does NUL padding."""
    return text.replace("\ufeff", "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def numbered_lines(
    path: Path, encoding: str | None = None, comments: tuple[str, ...] = (), glance: bool = False
) -> Iterator[tuple[str, str]]:
    """The place and text of each line that is neither blank, a comment nor a pasted Markdown fence."""
    name = str(path)
    for number, line in enumerate(split_lines(read_text(path, encoding, glance)), start=1):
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


def parse_seconds(text: str, place: object, per_second: float = 1.0) -> float:
    try:
        seconds = float(text) / per_second
    except ValueError:
        raise UserError(f"{place}: '{text[:40]}' is not a time. Write a number such as 12.5.") from None
    if 0 <= seconds <= _LONGEST_SECONDS:
        return abs(seconds)  # not -0.0
    if seconds > 0:
        raise UserError(f"{place}: the time {text[:40]} is later than any recording ends. Check its unit.")
    raise UserError(f"{place}: '{text}' is not a time. Write a number that is 0 or more.")


def parse_span(
    first: str, second: str, place: object, per_second: float = 1.0, second_is_duration: bool = False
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


def composed(name: str) -> str:
    """In Unicode's NFC, since macOS stores `é` in file names as a letter and an accent, and keyboards do not.

    The no-break spaces that pasted text brings become plain ones.
    """
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def as_field(name: str) -> str:
    """A name as one field of a line that is split at white space."""
    return "_".join(composed(name).split()) or "_"


def as_text(file_name: str) -> str:
    """With escapes for any bytes that are not UTF-8, which could not be written to a list."""
    return file_name.encode(errors="backslashreplace").decode()


def name_key(name: str) -> str:
    """What two spellings of a name share: case, spaces and the way that accents are encoded do not count."""
    return composed(as_field(name).casefold())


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
