"""Sections as Markdown and as one self-contained HTML page. In both, the user's names stay text."""

import base64
import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from frametk.report.tables import Section, Table


def _escape(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _markdown_table(table: Table) -> str:
    """Padded, so that it reads well in a terminal too."""
    header, *rows = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in (header, rule, *rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for number, section in enumerate(sections):
        blocks += [f"{'##' if number else '#'} {_escape(section.title)}", _escape(section.text)]
        blocks += map(_markdown_table, section.tables)
    return "\n\n".join(blocks) + "\n"


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def as_html(sections: Sequence[Section], plots: Path) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("frametk.report", "."), autoescape=True)
    images = {
        name: data_url(mimetypes.types_map[Path(name).suffix], (plots / name).read_bytes())
        for s in sections
        for name in s.plots
    }
    return environment.get_template("report.html").render(sections=sections, images=images)
