"""A table as CSV or LaTeX, with the protocol of its figures. In both, the user's names stay text."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from frametk.files import write_text
from frametk.formats.label_table import text_cell
from frametk.report.headline import Numbers, title_of, with_interval
from frametk.report.tables import Section, Table

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # which the \\ before a row would take for its own
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def as_csv(table: Table, protocol: str) -> str:
    """The ends of intervals and the deviations get columns of their own. Excel needs the byte order mark."""
    columns = []
    for title, *cells in zip(table.header, *table.rows, strict=True):
        parts = [cell.parts if isinstance(cell, Numbers) else {"": cell} for cell in cells]
        for key in dict.fromkeys(["", *(key for own in parts for key in own)]):
            columns.append([f"{title} {key}".strip(), *(own.get(key, "") for own in parts)])
    columns.append(["protocol", *[protocol] * len(table.rows)])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [cell if _NUMBER.fullmatch(cell) else text_cell(cell) for cell in row]
        for row in zip(*columns, strict=True)
    )
    return "\ufeff" + text.getvalue()


def _latex(text: str) -> str:
    escaped = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip().translate(_LATEX)
    if isinstance(text, Numbers) or _NUMBER.fullmatch(text):
        return escaped.replace("-", "$-$")
    return re.sub(r"-(?=-)", "-{}", escaped)  # or two would make a dash


def as_latex(table: Table, protocol: str) -> str:
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
    alignment = "l" + ("l" if table.prose else "r") * (len(table.header) - 1)
    lines = [
        r"\begin{table*} % needs \usepackage{booktabs}",
        r"\centering",
        rf"\caption{{{_latex(protocol)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


FORMATS = {"csv": as_csv, "latex": as_latex}


def write_table(stem: Path, table: Table, protocol: str) -> None:
    write_text(Path(f"{stem}.csv"), as_csv(table, protocol))
    write_text(Path(f"{stem}.tex"), as_latex(table, protocol))


def write_set_tables(folder: Path, statement: str, sections: Sequence[Section]) -> None:
    """Each set's headline and tables, as SET-NAME.csv and SET-NAME.tex."""
    for section in (own for own in sections if own.headline):
        protocol, figures = f"{statement} On {section.title}: {section.text}", section.headline
        headline = Table(["set", *map(title_of, figures)], [[section.title, *map(with_interval, figures)]])
        write_table(folder / f"{section.title}-headline", headline, protocol)
        for table in (table for own in (section, *section.parts) for table in own.tables):
            write_table(folder / f"{section.title}-{table.name or table.header[0]}", table, protocol)
