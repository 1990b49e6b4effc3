"""Labels in rows and columns: Audacity's label tracks, DCASE's lists and spreadsheets."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from frametk.audio import is_audio
from frametk.errors import UserError
from frametk.files import replacing
from frametk.formats.limits import by_recording
from frametk.formats.rttm import recording_id
from frametk.formats.text import as_field, numbered_lines, parse_span, units_per_second
from frametk.timeline import Turn

_SEPARATORS = ("\t", ";", ",", "|", " ")
_TIME = re.compile(r"[-+]?(\d[\d.,:]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"\s*#+ (.*)")
_CONFIDENCE = re.compile(r"[01]?\.\d+")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d*)?)")
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"^(?='*[-+=@])")
_GUARD = re.compile(r"^'(?='*[-+=@])")
_GROUPED_DECIMAL = re.compile(r"\d{1,3}(?P<mark>[,.\s])\d{3}(?!(?P=mark))[.,]\d+")  # 1,203.5 or 1.203,5
_MAY_GROUP_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

# Each column's headings, in lower case without punctuation. Where a table has several, the earliest counts.
_HEADINGS = {
    "start": ("start", "onset", "begin", "from", "tmin", "xmin"),
    "end": ("end", "offset", "stop", "to", "tmax", "xmax"),
    "duration": ("duration", "dur", "length"),
    "label": (
        *("label", "labels", "class", "classname", "event", "speaker", "speakerid", "annotation"),
        *("category", "type", "tag", "phone", "species", "text"),
    ),
    "file": (
        *("filename", "file", "filepath", "fileid", "path", "audio", "audiofile", "audiofilename"),
        *("recording", "recordingid", "clip", "clipid", "audioid", "wav", "fname", "segmentid"),
    ),
}
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "seconds"),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), "milliseconds"),
    **dict.fromkeys(("sample", "samples"), "samples"),
}
_SCORE_HEADINGS = ("confidence", "score", "probability")
_FILLER_WORDS = ("time", "in", "event", "sound")


class _Row(NamedTuple):
    place: str
    cells: list[str]
    has_open_quote: bool

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class _Columns:
    start: int
    end: int
    label: int | None
    width: int
    file: int | None = None
    end_is_duration: bool = False
    unit: str | None = None


def _split(place: str, line: str, separator: str) -> _Row:
    if separator == " ":
        line = " ".join(line.split())
    cells, has_open_quote = line.split(separator), False
    if '"' in line:
        try:
            cells = next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:  # Audacity does not quote, so a label may begin with a quotation mark
            has_open_quote = line.count('"') % 2 == 1
    cells = list(map(str.strip, cells))
    if separator != "\t" and "'" in line:
        cells = [_GUARD.sub("", cell) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return _Row(place, cells, has_open_quote)


def _has_times_at(row: _Row, column: int) -> bool:
    return bool(_TIME.fullmatch(row.cell(column)) and _TIME.fullmatch(row.cell(column + 1)))


def _has_times(row: _Row) -> bool:
    return any(_has_times_at(row, column) for column in range(3))


def _heading(cell: str) -> tuple[str, str | None]:
    """A heading's name and unit: 'Start time (ms)' gives 'start' and 'milliseconds'."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())
    unit = _UNITS.get(words[-1]) if len(words) > 1 else None
    words = words[:-1] if unit else words
    name = "".join([word for word in words if word not in _FILLER_WORDS] or words[-1:])
    return name.removesuffix("time"), unit


def _header_columns(row: _Row) -> _Columns | None:
    """The columns that a row names, if it is a header."""
    if len(row.cells) < 2 or _has_times(row):
        return None
    headings = [_heading(cell) for cell in row.cells]
    names = [name for name, _ in headings]
    found = {
        role: next((names.index(name) for name in known if name in names), None)
        for role, known in _HEADINGS.items()
    }
    start, end = found["start"], found["duration"] if found["end"] is None else found["end"]
    if start is None or end is None:
        return None
    units = {unit for column in (start, end) if (unit := headings[column][1])}
    if len(units) > 1:
        raise UserError(f"{row.place}: the times are in {' and '.join(sorted(units))}. Use one unit.")
    others = [
        column
        for column, name in enumerate(names)
        if name and name not in _SCORE_HEADINGS and column not in found.values()
    ]
    label = others[0] if found["label"] is None and len(others) == 1 else found["label"]
    unit = min(units, default=None)
    return _Columns(start, end, label, len(names), found["file"], found["end"] is None, unit)


def _rows(path: Path, encoding: str | None) -> tuple[list[_Row], str]:
    """The rows that hold anything, and the separator under which the first lines make most sense."""
    lines = []
    # Audacity puts a label's frequencies on a line of their own, after a backslash.
    for place, line in numbered_lines(path, encoding, comments=("\\\t", "\\ ")):
        if not (comment := _COMMENT.match(line)):
            lines.append((place, line))
        elif any(_header_columns(_split(place, comment[1], separator)) for separator in _SEPARATORS):
            lines.append((place, comment[1]))  # numpy writes a header as a comment

    def fit(separator: str) -> tuple[bool, float]:
        rows = [_split(*line, separator) for line in lines[:100]]
        has_header = any(_header_columns(row) for row in rows[:10])
        timed = sum(sum(bool(_TIME.fullmatch(cell)) for cell in row.cells) >= 2 for row in rows)
        if separator == " ":  # spaces are in every file, so they win only where nothing else fits
            return has_header and timed > 0, min(timed, 0.5)
        return has_header, timed

    separator = max(_SEPARATORS, key=fit)
    return [row for line in lines if (row := _split(*line, separator)).cells], separator


def _names_a_clip(row: _Row) -> bool:
    return is_audio(Path(row.cells[0]))


def _unnamed_columns(rows: Sequence[_Row], separator: str) -> _Columns:
    """The layout of a table without a header: `[file [scene]] start end label`."""
    if not (_has_times(rows[0]) or _names_a_clip(rows[0])):
        raise UserError(
            f"{rows[0].place}: this is neither a header nor a label. "
            "Start with a header such as 'start,end,label', or with two times and a label."
        )
    timed = [row for row in rows if _has_times(row)]
    if not timed:
        if all(map(_names_a_clip, rows)):
            return _Columns(1, 2, 3, width=4, file=0)
        raise UserError(f"{rows[0].place}: this file has no times. Write 'start,end,label' on each line.")
    starts = [column for column in range(3) if all(_has_times_at(row, column) for row in timed)]
    starts = [column for column in starts if any(row.cell(column + 2) for row in timed)] or starts
    if len(starts) > 1:
        raise UserError(
            f"{timed[0].place}: it is unclear which numbers are the times. "
            "Add a header line, such as 'filename,start,end,label'."
        )
    start = starts[0] if starts else next(column for column in range(3) if _has_times_at(timed[0], column))
    # Further columns are in every row. Between spaces, only a confidence differs from a word of the label.
    has_more = separator != " " or all(_CONFIDENCE.fullmatch(row.cells[-1]) for row in timed)
    width = max(start + 3, min(len(row.cells) for row in timed) if has_more else 0)
    return _Columns(start, start + 1, start + 2, width, file=0 if start else None)


def _body(rows: list[_Row], separator: str) -> tuple[_Columns, list[_Row]]:
    """The columns, and the rows below the header and any title above it."""
    for index, header in enumerate(rows):
        if columns := _header_columns(header):
            # Tables that were joined end to end repeat their header.
            body = [row for row in rows[index + 1 :] if row.cells != header.cells]
            if columns.file is None and body:  # file names give their column away, whatever its heading
                clips = (column for column, cell in enumerate(body[0].cells) if is_audio(Path(cell)))
                columns = replace(columns, file=next(clips, None))
            if columns.label in (None, columns.file):
                raise UserError(f"{header.place}: no column is named as the label. Call that column 'label'.")
            return columns, body
        if _has_times(header):
            break
    return _unnamed_columns(rows, separator), rows


def _label_of(row: _Row, columns: _Columns, separator: str) -> str:
    if separator in ",;" and row.has_open_quote:
        raise UserError(f"{row.place}: a quotation mark is not closed. Keep each label on one line.")
    if separator == " " and columns.label == columns.width - 1:
        return " ".join(row.cells[columns.label :])
    if len(row.cells) > columns.width and separator != "\t":
        raise UserError(
            f"{row.place}: this row has {len(row.cells)} columns, not {columns.width}. "
            f"Put quotation marks around any text that holds '{separator}'."
        )
    return row.cell(columns.label)


def _refuse_unclear_marks(rows: Sequence[_Row], columns: _Columns, per_second: float) -> None:
    """1,250 is a decimal only where another time shows it. So is 1.250, in any unit but seconds."""
    for mark in "," if per_second == 1 else ",.":
        times = ((row.place, row.cell(column)) for row in rows for column in (columns.start, columns.end))
        marked = [(place, time) for place, time in times if mark in time]
        if marked and all(_MAY_GROUP_THOUSANDS.fullmatch(time) for _, time in marked):
            place, time = marked[0]
            raise UserError(
                f"{place}: '{time}' could be {time.replace(mark, '.')} or {time.replace(mark, '')}. "
                "Write times without a thousands separator, and decimals with a point and four digits."
            )


def _plain_number(time: str, per_second: float) -> str:
    if grouped := _GROUPED_DECIMAL.fullmatch(time):
        time = time.replace(grouped["mark"], "")
    if time.count(",") == 1 and "." not in time:
        time = time.replace(",", ".")
    if clock := _CLOCK.fullmatch(time):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return str(round(hours * 3600 + minutes * 60 + seconds, 9) * per_second)
    return time


def _recordings(rows: Sequence[_Row], column: int) -> dict[str, str]:
    """The recording that each name in the file column stands for. Two never become one."""
    recordings: dict[str, str] = {}
    files: dict[str, str] = {}
    for row in rows:
        if not (name := row.cell(column)):
            raise UserError(f"{row.place}: this row names no file. Fill in its file name.")
        if name not in recordings:
            file = Path(PureWindowsPath(name).name)  # either kind of slash
            recording = recordings[name] = recording_id(file) if is_audio(file) else as_field(file.name)
            if (first := files.setdefault(recording, name)) != name:
                raise UserError(f"{row.place}: {name} and {first} are both '{recording}'. Rename one.")
    return recordings


def _entries(
    rows: Sequence[_Row], columns: _Columns, separator: str, per_second: float, recordings: Mapping[str, str]
) -> Iterator[tuple[str, str, Turn]]:
    lists_audio_files = any(is_audio(Path(name)) for name in recordings)
    for row in rows:
        name, times = row.cell(columns.file), (row.cell(columns.start), row.cell(columns.end))
        label = _label_of(row, columns, separator)
        if columns.file is not None and not any((*times, label)):
            if lists_audio_files and not is_audio(Path(name)):
                raise UserError(
                    f"{row.place}: '{name}' is neither a label nor an audio file. Remove the row."
                )
            continue  # a clip without events
        first, second = (_plain_number(time, per_second) for time in times)
        start, end = parse_span(first, second, row.place, per_second, columns.end_is_duration)
        if not label:
            raise UserError(f"{row.place}: this row has no label. Give it one, or remove it.")
        yield row.place, recordings[name], Turn(start, end, label)


def is_label_table(path: Path, encoding: str | None = None) -> bool:
    """Whether a file is meant as labels, even if faulty, and is not prose or a table of something else."""
    rows, separator = _rows(path, encoding)
    if not rows or any(_header_columns(row) for row in rows[:10] if separator != " " or len(row.cells) < 6):
        return True
    labelled = [row for row in rows if any(_has_times_at(row, at) and row.cell(at + 2) for at in (1, 2))]
    if 2 * len(labelled) > len(rows) or any(map(_names_a_clip, labelled)):
        return True
    return any(_has_times_at(row, 0) for row in rows)


def read_label_table(
    path: Path, encoding: str | None = None, time_unit: str = "seconds", sample_rate: int | None = None
) -> dict[str, list[Turn]]:
    """Each recording's labels, sorted. Without a file column, the table's own name is the recording's."""
    rows, separator = _rows(path, encoding)
    if not rows:
        return {recording_id(path): []}
    columns, rows = _body(rows, separator)
    per_second = units_per_second(columns.unit or time_unit, sample_rate, path)
    _refuse_unclear_marks(rows, columns, per_second)
    recordings = {"": recording_id(path)} if columns.file is None else _recordings(rows, columns.file)
    turns = by_recording(_entries(rows, columns, separator, per_second, recordings))
    return {recording: turns.get(recording, []) for recording in recordings.values()}


def write_csv(path: Path, turns: Mapping[str, Sequence[Turn]]) -> None:
    """With a byte order mark, without which Excel misreads names outside ASCII."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["recording", "start", "end", "label"])
        for recording, own in sorted(turns.items()):
            name = _FORMULA.sub("'", recording)
            rows = [
                [name, f"{start:.6f}", f"{end:.6f}", _FORMULA.sub("'", re.sub(r"[\r\n]+", " ", label))]
                for start, end, label in sorted(own)
            ]
            writer.writerows(rows or [[name, "", "", ""]])
