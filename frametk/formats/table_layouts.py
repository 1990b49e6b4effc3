"""What each column of a label table means.

A header names the columns, as in the tables of Raven, BirdNET and most spreadsheets. Without one, a table is
ELAN's export or `[file [scene]] start end [label]`. What could be read in two ways is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from frametk.audio import is_audio
from frametk.errors import UserError
from frametk.formats.text import Kind, name_key

_TIME = re.compile(r"[-+]?(\d[\d.,:]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_FRACTION = re.compile(r"[\d:]*[.,]\d+")
_CONFIDENCE = re.compile(r"[01]?\.\d+")
_CLOCK = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:\.\d*)?)")
_GROUPED_DECIMAL = re.compile(r"\d{1,3}(?P<mark>[,.\s])\d{3}(?!(?P=mark))[.,]\d+")  # 1,203.5 or 1.203,5

# Headings, in lower case without punctuation. Where a table has several of one list, the earliest counts.
_START = ("start", "onset", "begin", "from", "tmin", "xmin")
_END = ("end", "offset", "stop", "to", "tmax", "xmax")
_DURATION = ("duration", "dur", "length")
_PATH = ("beginpath", "beginfile", "notatedpath")  # Raven's and crowsetta's, which always end in a suffix
_FILE = (
    *("filename", "file", "filepath", "fileid", "path", "audio", "audiofile", "audiofilename"),
    *("recording", "recordingid", "clip", "clipid", "audioid", "wav", "fname", "segmentid", *_PATH),
)
_SPEAKER = ("speaker", "speakerid", "speakername", "speakerlabel", "spk", "spkid", "talker")
_CLASS = ("label", "labels", "class", "classname", "event", "commonname")
# Without any of those two lists, the label is the only one of these, or else the only column left.
_LABEL_LIKE = ("annotation", "category", "type", "tag", "phone", "species", "text")
_NO_LABEL = ("confidence", "score", "probability", "selection", "view", "channel", *_DURATION, *_FILE)
_MEASUREMENT = re.compile(r".*\)|(begin|end|delta) .*", re.IGNORECASE)  # of Raven, such as `Low Freq (Hz)`
_FILE_LIKE = re.compile(r"\b(file|path|recording|session|meeting|video)s? ?(id|name)?$")
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "seconds"),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), "milliseconds"),
    **dict.fromkeys(("sample", "samples"), "samples"),
}
_FILLER_WORDS = ("time", "in", "event", "sound")


class Row(NamedTuple):
    place: str
    cells: list[str]
    has_open_quote: bool

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def has_times_at(self, column: int) -> bool:
        return bool(_TIME.fullmatch(self.cell(column)) and _TIME.fullmatch(self.cell(column + 1)))

    @property
    def has_times(self) -> bool:
        return any(map(self.has_times_at, range(3)))

    @property
    def names_a_clip(self) -> bool:
        return is_audio(Path(self.cells[0]))


@dataclass(frozen=True)
class Layout:
    start: int
    end: int
    label: int | None  # None where no row has one
    width: int
    file: int | None = None
    end_is_duration: bool = False
    unit: str | None = None
    has_suffixes: bool = False  # all names in the file column, even of audio that frametk cannot read
    selection: int | None = None  # Raven: a selection has a row for each view
    file_offset: int | None = None  # Raven: times run on across files, and this is the start within one
    no_event: str | None = None  # BirdNET: the label of a row that stands in for a file without detections
    tier: int | None = None  # ELAN


def plain_number(time: str, per_second: float = 1.0) -> str:
    """Without a decimal comma, a thousands mark, or hours and minutes."""
    if grouped := _GROUPED_DECIMAL.fullmatch(time):
        time = time.replace(grouped["mark"], "")
    if time.count(",") == 1 and "." not in time:
        time = time.replace(",", ".")
    if clock := _CLOCK.fullmatch(time):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return str(round(hours * 3600 + minutes * 60 + seconds, 9) * per_second)
    return time


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())


def _heading(cell: str) -> tuple[str, str | None]:
    """A heading's name and unit: 'Start time (ms)' gives 'start' and 'milliseconds'."""
    words = _words(cell)
    unit = _UNITS.get(words[-1]) if len(words) > 1 else None
    words = words[:-1] if unit else words
    name = "".join([word for word in words if word not in _FILLER_WORDS] or words[-1:])
    return name.removesuffix("time"), unit


def is_header(row: Row) -> bool:
    names = set() if row.has_times else {_heading(cell)[0] for cell in row.cells}
    return not (names.isdisjoint(_START) or names.isdisjoint(_END + _DURATION))


def named_layout(header: Row, rows: Sequence[Row], kind: Kind | None, choice: str | None) -> Layout:
    """`choice` may be the heading of the labels' column."""
    names, units = zip(*map(_heading, header.cells), strict=True)
    filled = [column for column in range(len(names)) if any(row.cell(column) for row in rows)]

    def find(known: Sequence[str], among: Sequence[int] = filled) -> int | None:
        return next((column for name in known for column in among if names[column] == name), None)

    filled_first = [*filled, *range(len(names))]
    start, end = find(_START, filled_first), find(_END + _DURATION, filled_first)
    assert start is not None and end is not None
    if len(stated := {unit for column in (start, end) if (unit := units[column])}) > 1:
        raise UserError(f"{header.place}: the times are in {' and '.join(sorted(stated))}. Use one unit.")

    is_raven = "selection" in names or "fileoffset" in names
    file = find(_FILE)
    if file is None:  # file names give their column away, unless it is headed as the labels
        unknown = (column for column in filled if names[column] not in (*_CLASS, *_SPEAKER, *_LABEL_LIKE))
        file = next((column for column in unknown if is_audio(Path(rows[0].cell(column)))), None)
    left = [column for column in filled if column not in (start, end, file)]
    chosen = [column for column in left if choice and name_key(header.cells[column]) == name_key(choice)]
    label = chosen[0] if chosen else find(_SPEAKER + _CLASS if kind == "speakers" else _CLASS + _SPEAKER)
    if label is None:
        others = [column for column in left if names[column] in _LABEL_LIKE] or [
            column
            for column in left
            if names[column] not in ("", *_NO_LABEL)
            and not (is_raven and _MEASUREMENT.fullmatch(header.cells[column]))
        ]
        if len(others) > 1 or (left and not others and not is_raven):
            raise UserError(
                f"{header.place}: it is unclear which of {', '.join(header.cells[c] for c in others or left)} "
                "is the label. Call that column 'label', or give its heading as --tier or corpus.tier."
            )
        label = min(others, default=None)

    offset = find(["fileoffset"])
    if file is None:
        _require_one_recording(header, rows, [c for c in left if c not in (label, offset)], start, offset)
    elif is_raven and offset is None and names[file] in _PATH and len({row.cell(file) for row in rows}) > 1:
        raise UserError(
            f"{header.place}: the times run on across several files. In Raven, add the measurement 'File Offset'."
        )
    return Layout(
        start,
        end,
        label,
        len(names),
        file,
        end_is_duration=names[end] in _DURATION,
        unit=min(stated, default=None),
        has_suffixes=file is not None and names[file] in _PATH,
        selection=find(["selection"]),
        file_offset=None if file is None else offset,
        no_event="nocall" if "commonname" in names else None,
    )


def _number(cell: str) -> float:
    try:
        return float(plain_number(cell))
    except ValueError:
        return float("nan")


def _require_one_recording(
    header: Row, rows: Sequence[Row], unused: Sequence[int], start: int, offset: int | None
) -> None:
    """Where no column is known to name files, the labels of several must not be pooled."""
    for column in unused:
        heading = header.cells[column]
        if _FILE_LIKE.search(" ".join(_words(heading))) and len({row.cell(column) for row in rows}) > 1:
            raise UserError(
                f"{header.place}: the column '{heading}' may name several recordings. "
                "If so, call it 'file', and otherwise remove it."
            )
    for row in () if offset is None else rows:
        if abs(_number(row.cell(start)) - _number(row.cell(offset))) > 0.01:
            raise UserError(
                f"{row.place}: this selection is in a later file. In Raven, add the measurement 'Begin File'."
            )


def _elan_layout(rows: Sequence[Row]) -> Layout | None:
    """`tier [participant] begin end [duration] text`, with each time in up to three notations."""
    first = rows[0]
    if first.names_a_clip or _TIME.fullmatch(first.cells[0]):
        return None
    start = 1 if first.has_times_at(1) and _CLOCK.fullmatch(first.cell(1)) else 2
    for notations in (3, 2, 1):
        end, duration = start + notations, start + 2 * notations
        times = [[_number(row.cell(column)) for column in (start, end, duration)] for row in rows[:100]]
        has_durations = all(abs(b - a - length) < 0.0021 for a, b, length in times)
        if notations > 1:  # the first is then a clock's, and the second is not
            fits = [":" in first.cell(column) for column in (start, start + 1, end)] == [True, False, True]
        else:  # `file scene start end label` has neither
            fits = first.has_times_at(start) and (has_durations or not first.cell(1))
        if fits:
            text = duration + notations * has_durations
            unit = "milliseconds" if all(row.cell(end).isdecimal() for row in rows) else "seconds"
            return Layout(start, end, text, text + 1, unit=unit, tier=0)
    return None


def unnamed_layout(rows: Sequence[Row], separator: str) -> Layout:
    """The times are the two numbers side by side, among the first four columns."""
    if not (rows[0].has_times or rows[0].names_a_clip):
        raise UserError(
            f"{rows[0].place}: this is neither a header nor a label. "
            "Start with a header such as 'start,end,label', or with two times and a label."
        )
    if separator == "\t" and (elan := _elan_layout(rows)):
        return elan
    timed = [row for row in rows if row.has_times]
    if not timed:
        if all(row.names_a_clip for row in rows):
            return Layout(1, 2, 3, width=4, file=0)
        raise UserError(f"{rows[0].place}: this file has no times. Write 'start,end,label' on each line.")
    starts = [column for column in range(3) if timed[0].has_times_at(column)]
    if len(starts) > 1:
        starts = [column for column in starts if all(row.has_times_at(column) for row in timed)] or starts
        starts = [column for column in starts if any(row.cell(column + 2) for row in timed)] or starts
    start = starts[0]
    if len(starts) > 1 or (start and all(_FRACTION.fullmatch(row.cell(start + 2)) for row in timed)):
        raise UserError(
            f"{timed[0].place}: it is unclear which numbers are the times. "
            "Add a header line, such as 'filename,start,end,label'."
        )
    if separator == "\t" and all(len(row.cells) == 2 for row in timed):  # Audacity's regions without names
        return Layout(0, 1, None, width=2)
    # Further columns are in every row. Between spaces, only a confidence differs from a word of the label.
    has_more = separator != " " or all(_CONFIDENCE.fullmatch(row.cells[-1]) for row in timed)
    width = max(start + 3, min(len(row.cells) for row in timed) if has_more else 0)
    return Layout(start, start + 1, start + 2, width, file=0 if start else None)
