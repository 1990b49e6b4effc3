"""The one table of a sweep, from the headline of each experiment, whatever its task."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from frametk.report.headline import title_of, with_interval
from frametk.report.tables import Section, Table


class SweepRow(NamedTuple):
    experiment: str
    values: Mapping[str, str]  # of the swept keys
    results: Mapping[str, Any] | None
    failure: str = ""


def _protocols(rows: Sequence[SweepRow]) -> str:
    """One statement for all, unless the sweep changes the rules or the packed system."""
    experiments: dict[str, list[str]] = {}
    for row in rows:
        if row.results:
            experiments.setdefault(row.results["statement"], []).append(row.experiment)
    if len(experiments) == 1:
        return next(iter(experiments))
    return " ".join(f"For {', '.join(names)}: {statement}" for statement, names in experiments.items())


def sweep_section(rows: Sequence[SweepRow]) -> Section:
    """The rows go set by set, since experiments are compared within one."""
    cells = [
        (name, row, {title_of(figure): with_interval(figure) for figure in figures})
        for row in rows
        if row.results
        for name, figures in row.results["headline"].items()
    ]
    sets = list(dict.fromkeys(name for name, _, _ in cells))
    cells.sort(key=lambda cell: sets.index(cell[0]))
    cells += [(row.failure or "not scored yet", row, {}) for row in rows if row.failure or not row.results]
    titles = list(dict.fromkeys(title for _, _, figures in cells for title in figures))
    table = Table(
        ["set", *rows[0].values, *titles, "experiment"],
        [
            [name, *row.values.values(), *(figures.get(title, "") for title in titles), row.experiment]
            for name, row, figures in cells
        ],
    )
    return Section("Sweep", _protocols(rows), [table])
