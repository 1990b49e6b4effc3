"""What a report is made of: sections of text, tables and pictures, for RESULTS.md and report.html."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from frametk.report.headline import Figure

if TYPE_CHECKING:
    from frametk.report.close_ups import CloseUp
    from frametk.report.timelines import Timeline

_LARGEST_MATRIX = 40


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    prose: bool = False  # the cells hold words, not figures
    bars: Sequence[Sequence[float]] = ()  # each row's miss, false alarm and confusion, which the page draws
    subtotals: Sequence[int] = ()  # the rows that sum those below them
    name: str = ""  # of its CSV and LaTeX files, if not that of its first column


@dataclass
class Section:
    title: str
    text: str
    tables: list[Table]
    plots: list[str] = field(default_factory=list)  # file names in plots/, PNG or SVG
    headline: list[Figure] = field(default_factory=list)
    # Only the page shows the rest.
    finding: str = ""  # a sentence that stands out
    timelines: list["Timeline"] = field(default_factory=list)
    close_ups: list["CloseUp"] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)  # subsections
    folded: bool | None = None  # whether it starts closed; None for one that cannot be closed
    narrow: bool = False  # it fits beside another


def confusion_table(labels: list[str], frames: list[list[int]]) -> Table:
    """The matrix or, where nobody could read it, its largest entries off the diagonal."""
    if len(labels) <= _LARGEST_MATRIX:
        rows = [[label, *map(str, row)] for label, row in zip(labels, frames, strict=True)]
        return Table(["true frames, detected as", *labels], rows, name="confusion")
    cells = [
        (count, true, found)
        for true, row in zip(labels, frames, strict=True)
        for found, count in zip(labels, row, strict=True)
        if count and true != found
    ]
    rows = [[true, found, str(count)] for count, true, found in sorted(cells, reverse=True)[:_LARGEST_MATRIX]]
    return Table(["commonest confusions: true class", "detected as", "frames"], rows, name="confusion")
