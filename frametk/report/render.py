"""Sections as Markdown and as one self-contained HTML page. In both, the user's names stay text."""

import base64
import mimetypes
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from frametk.report.headline import interval_of, value_of, with_interval
from frametk.report.tables import Section, Table


def _escape(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _markdown_table(table: Table) -> str:
    """Padded, so that it reads well in a terminal too."""
    header, *rows = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    pad, rule_end = (str.ljust, "-") if table.prose else (str.rjust, ":")
    rule = ["-" * widths[0], *("-" * (width - 1) + rule_end for width in widths[1:])]
    padded = ([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])] for row in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for number, section in enumerate(sections):
        headline = ", ".join(
            f"{figure['name']} {with_interval(figure, with_unit=True)}" for figure in section.headline
        )
        blocks.append(f"{'##' if number else '#'} {_escape(section.title)}")
        blocks += map(_escape, filter(None, [section.text, headline, section.finding]))
        blocks += map(_markdown_table, section.tables)
    return "\n\n".join(blocks) + "\n"


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _with_parts(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _with_parts(section.parts)


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="frametk">' in file.read(1000)


def as_html(sections: Sequence[Section], plots: Path) -> str:
    """The first section opens the page. The files that the sections name are in `plots`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frametk.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"data_url": _data_url, "value_of": value_of, "interval_of": interval_of}
    everything = list(_with_parts(sections))
    images = {
        name: _data_url((plots / name).read_bytes(), mimetypes.types_map[Path(name).suffix])
        for section in everything
        for name in section.plots
    }
    clips = sum(bool(timeline.clip) for section in everything for timeline in section.timelines)
    return environment.get_template("report.html").render(sections=sections, images=images, clips=clips)
