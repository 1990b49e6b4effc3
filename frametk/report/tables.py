"""What a report is made of: sections of text, tables and pictures, for RESULTS.md and report.html."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from frametk.report.headline import Figure

if TYPE_CHECKING:
    from frametk.report.timelines import Timeline


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    prose: bool = False  # the cells hold words, not figures
    bars: Sequence[Sequence[float]] = ()  # each row's miss, false alarm and confusion, which the page draws
    subtotals: Sequence[int] = ()  # the rows that sum those below them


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
    parts: list["Section"] = field(default_factory=list)  # subsections
    folded: bool | None = None  # whether it starts closed; None for one that cannot be closed
    narrow: bool = False  # it fits beside another
