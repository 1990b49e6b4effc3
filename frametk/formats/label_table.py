"""Labels in rows and columns: Audacity's tracks, Raven's selections, DCASE's lists and spreadsheets."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from frametk.audio import is_audio
from frametk.errors import UserError
from frametk.formats.limits import by_recording, sorted_turns
from frametk.formats.rttm import described_id, recording_id
from frametk.formats.table_layouts import Layout, Row, is_header, named_layout, plain_number, unnamed_layout
from frametk.formats.text import Kind, as_field, composed, numbered_lines, parse_span, units_per_second
from frametk.formats.tiers import Tier, labels_in
from frametk.timeline import Turn

UNNAMED = "event"  # the one class of a table in which no row has a label

_SEPARATORS = ("\t", ";", ",", "|", " ")
_HEAD_LINES = 100  # which decide the separator, and whether a file is labels at all
_COMMENT = re.compile(r"\s*#+ (.*)")
_BREAKS = re.compile(r"[\t\r\n]+")
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. In much of Europe
# it also starts a cell at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=['\" ]*+[-+=@])")
_GUARD = re.compile(r"(?:^|(?<=;))'(?=['\" ]*+[-+=@])")
_MAY_GROUP_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
)


def _split(place: str, line: str, separator: str) -> Row:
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
    return Row(place, cells, has_open_quote)


def _lines(path: Path, encoding: str | None, glance: bool) -> Iterator[tuple[str, str]]:
    # Audacity puts a label's frequencies on a line of their own, after a backslash.
    for place, line in numbered_lines(path, encoding, ("\\\t", "\\ "), glance):
        if "#" not in line or not (comment := _COMMENT.match(line)):
            yield place, line
        elif any(is_header(_split(place, comment[1], separator)) for separator in _SEPARATORS):
            yield place, comment[1]  # numpy writes a header as a comment


def _rows(lines: Iterable[tuple[str, str]], separator: str) -> list[Row]:
    return [row for place, line in lines if (row := _split(place, line, separator)).cells]


def _separator(head: Sequence[tuple[str, str]]) -> str:
    """The first that gives a header or two times. Prose has spaces too, so those need a number."""
    for separator in _SEPARATORS:
        rows = _rows(head, separator)
        if any(row.has_times for row in rows):
            return separator
        if any(map(is_header, rows[:10])) and (separator != " " or _starts_with_header(rows)):
            return separator
    return "\t"


def _starts_with_header(rows: Sequence[Row]) -> bool:
    """A sentence may hold "from" and "to" too, so between spaces a header is short."""
    return is_header(rows[0]) and len(rows[0].cells) < 6


def is_label_table(path: Path, encoding: str | None = None) -> bool:
    """Whether a file is meant as labels, even if faulty, and is not prose or a table of something else."""
    head = list(itertools.islice(_lines(path, encoding, glance=True), _HEAD_LINES))
    rows = _rows(head, separator := _separator(head))
    if not rows or any(is_header(row) for row in rows[:10] if separator != " " or len(row.cells) < 6):
        return True
    labelled = [
        row
        for row in rows
        if any(row.has_times_at(at) and (row.cell(at + 2) or not row.cell(1)) for at in (1, 2))
    ]
    if 2 * len(labelled) > len(rows) or any(row.names_a_clip for row in labelled):
        return True
    return any(row.has_times_at(0) for row in rows)


def _body(rows: list[Row], separator: str, kind: Kind | None, choice: str | None) -> tuple[Layout, list[Row]]:
    """The layout, and the rows below the header and any title above it."""
    for index, header in enumerate(rows):
        if is_header(header):
            # Tables that were joined end to end repeat their header.
            body = [row for row in rows[index + 1 :] if row.cells != header.cells]
            return named_layout(header, body, kind, choice), body
        if header.has_times:
            break
    return unnamed_layout(rows, separator), rows


def _label_of(row: Row, layout: Layout, separator: str) -> str:
    if row.has_open_quote and separator in ",;":
        raise UserError(f"{row.place}: a quotation mark is not closed. Keep each label on one line.")
    if separator == " " and layout.label == layout.width - 1:
        return " ".join(row.cells[layout.label :])
    if len(row.cells) > layout.width and (separator != "\t" or layout.label is None):
        raise UserError(
            f"{row.place}: this row has {len(row.cells)} columns, not {layout.width}. "
            f"Give each a heading, and put quotation marks around any text that holds {separator!r}."
        )
    return row.cell(layout.label)


def _refuse_unclear_marks(rows: Sequence[Row], layout: Layout, per_second: float) -> None:
    """1,250 is a decimal only where another time shows it. So is 1.250, in any unit but seconds."""
    for mark in "," if per_second == 1 else ",.":
        columns = layout.start, layout.end
        marked = [
            (row.place, time) for row in rows for column in columns if mark in (time := row.cell(column))
        ]
        if marked and all(_MAY_GROUP_THOUSANDS.fullmatch(time) for _, time in marked):
            place, time = marked[0]
            raise UserError(
                f"{place}: '{time}' could be {time.replace(mark, '.')} or {time.replace(mark, '')}. "
                "Write times without a thousands separator, and decimals with a point and four digits."
            )


def _recordings(rows: Sequence[Row], layout: Layout) -> dict[str, str]:
    """The recording that each name in the file column stands for. Two never become one."""
    recordings: dict[str, str] = {}
    files: dict[str, str] = {}
    for row in rows:
        if not (name := row.cell(layout.file)):
            raise UserError(f"{row.place}: this row names no file. Fill in its file name.")
        if name not in recordings:
            file = Path(PureWindowsPath(name).name)  # either kind of slash
            recording = recording_id(file) if layout.has_suffixes or is_audio(file) else as_field(file.name)
            recordings[name] = recording
            if composed(first := files.setdefault(recording, name)) != composed(name):
                raise UserError(f"{row.place}: {name} and {first} are both '{recording}'. Rename one.")
    return recordings


def _span(row: Row, layout: Layout, per_second: float) -> tuple[float, float]:
    first, second = row.cell(layout.start), row.cell(layout.end)
    if not (first + second).replace(".", "", 2).isdecimal():
        first, second = plain_number(first, per_second), plain_number(second, per_second)
    start, end = parse_span(first, second, row.place, per_second, layout.end_is_duration)
    if layout.file_offset is None:
        return start, end
    offset = plain_number(row.cell(layout.file_offset))
    return parse_span(offset, str(end - start), row.place, second_is_duration=True)


def _entries(
    rows: Sequence[Row], layout: Layout, separator: str, per_second: float, recordings: Mapping[str, str]
) -> Iterator[tuple[str, str, Turn]]:
    lists_audio_files, selections = any(is_audio(Path(name)) for name in recordings), set()
    for row in rows:
        name, label = row.cell(layout.file), _label_of(row, layout, separator)
        if layout.file is not None and not (label or row.cell(layout.start) or row.cell(layout.end)):
            if lists_audio_files and not is_audio(Path(name)):
                raise UserError(
                    f"{row.place}: '{name}' is neither a label nor an audio file. Remove the row."
                )
            continue  # a clip without events
        turn = Turn(*_span(row, layout, per_second), UNNAMED if layout.label is None else label)
        if not turn.label:
            raise UserError(f"{row.place}: this row has no label. Give it one, or remove it.")
        if layout.selection is not None:
            if (selection := (row.cell(layout.selection), name, turn)) in selections:
                continue
            selections.add(selection)
        if label != layout.no_event:
            yield row.place, recordings[name], turn


def _elan_tiers(rows: Sequence[Row], layout: Layout, per_second: float) -> list[Tier]:
    tiers: dict[str, Tier] = {}
    for row in rows:
        if len(row.cells) > layout.width and layout.label == layout.width - 1:
            raise UserError(
                f"{row.place}: this looks like ELAN's export, but with further columns, such as a file's name. "
                "Give the .eaf file in its place."
            )
        name = composed(row.cell(layout.tier))
        tier = tiers.setdefault(name, Tier(name, row.place, participant=row.cell(1) * (layout.start == 2)))
        tier.texts.append(Turn(*_span(row, layout, per_second), composed(row.cell(layout.label)) or name))
    return list(tiers.values())


def read_label_table(
    path: Path,
    encoding: str | None = None,
    time_unit: str = "seconds",
    sample_rate: int | None = None,
    kind: Kind | None = "events",
    tier: str | None = None,
) -> dict[str, list[Turn]]:
    """Each recording's labels, sorted. Without a file column, the table's own name is the recording's."""
    lines, own = list(_lines(path, encoding, glance=False)), described_id(path)
    if not (rows := _rows(lines, separator := _separator(lines[:_HEAD_LINES]))):
        return {own: []}
    layout, rows = _body(rows, separator, kind, tier)
    per_second = units_per_second(layout.unit or time_unit, sample_rate, path)
    if layout.tier is not None:
        return {own: sorted_turns(path, labels_in(path, _elan_tiers(rows, layout, per_second), kind, tier))}
    _refuse_unclear_marks(rows, layout, per_second)
    recordings = {"": own} if layout.file is None else _recordings(rows, layout)
    turns = by_recording(_entries(rows, layout, separator, per_second, recordings))
    return {recording: turns.get(recording, []) for recording in recordings.values()}


def audacity_text(turns: Sequence[Turn]) -> str:
    return "".join(
        f"{start:.6f}\t{end:.6f}\t{_BREAKS.sub(' ', label)}\n" for start, end, label in sorted(turns)
    )


def raven_text(turns: Sequence[Turn], sample_rate: int, channel: int = 1) -> str:
    """Each selection spans all frequencies."""
    lines = [_RAVEN_HEADER]
    for number, (start, end, label) in enumerate(sorted(turns), start=1):
        label = _BREAKS.sub(" ", label)
        label = '"' + label.replace('"', '""') + '"' if label.startswith('"') else label
        band = f"0.0\t{sample_rate / 2:.1f}"
        lines.append(f"{number}\tSpectrogram 1\t{channel}\t{start:.6f}\t{end:.6f}\t{band}\t{label}\n")
    return "".join(lines)


def text_cell(text: str) -> str:
    """What a spreadsheet shows as this text, and never runs."""
    return _FORMULA.sub("'", _BREAKS.sub(" ", text))


def csv_text(turns: Mapping[str, Sequence[Turn]], confidences: Mapping[Turn, float] | None = None) -> str:
    """With a byte order mark, without which Excel misreads names outside ASCII."""

    def cells(turn: Turn) -> list[str]:
        confidence = [f"{confidences[turn]:.4f}"] if confidences else []
        return [f"{turn.start:.6f}", f"{turn.end:.6f}", text_cell(turn.label), *confidence]

    headings = [*Turn._fields] if confidences is None else [*Turn._fields, "confidence"]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["recording", *headings])
    for recording, own in sorted(turns.items()):
        rows = list(map(cells, sorted(own))) or [[""] * len(headings)]
        writer.writerows([text_cell(recording), *row] for row in rows)
    return "\ufeff" + text.getvalue()
