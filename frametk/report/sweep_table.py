"""The tables of a sweep, from the headline of each experiment, whatever its task."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from frametk.report.headline import MEANS, Figure, mean_headline, title_of, with_interval
from frametk.report.protocol import joint_statement
from frametk.report.results import full_statement
from frametk.report.tables import Section, Table


class SweepRow(NamedTuple):
    experiment: str
    values: Mapping[str, str]  # of the swept keys
    results: Mapping[str, Any] | None
    failure: str = ""


class _Line(NamedTuple):
    set: str
    values: Sequence[str]
    figures: Sequence[Figure]
    source: str


def _table(keys: Sequence[str], lines: Sequence[_Line], source: str) -> Table:
    titles = list(dict.fromkeys(title_of(figure) for line in lines for figure in line.figures))
    table = Table(["set", *keys, *titles, source], [])
    for line in lines:
        cells = {title_of(figure): with_interval(figure) for figure in line.figures}
        table.rows.append([line.set, *line.values, *(cells.get(title, "") for title in titles), line.source])
    return table


def _by_set(rows: Sequence[SweepRow]) -> list[tuple[str, SweepRow, list[Figure]]]:
    """Set by set, since experiments are compared within one."""
    scored = [
        (name, row, own) for row in rows if row.results for name, own in row.results["headline"].items()
    ]
    sets = list(dict.fromkeys(name for name, _, _ in scored))
    return sorted(scored, key=lambda own: sets.index(own[0]))


def _statement(rows: Sequence[SweepRow]) -> str:
    return joint_statement({row.experiment: full_statement(row.results) for row in rows if row.results})


def sweep_section(rows: Sequence[SweepRow]) -> Section:
    lines = [_Line(name, [*row.values.values()], own, row.experiment) for name, row, own in _by_set(rows)]
    lines += [
        _Line(row.failure or "not scored yet", [*row.values.values()], [], row.experiment)
        for row in rows
        if row.failure or not row.results
    ]
    return Section("Sweep", _statement(rows), [_table([*rows[0].values], lines, "experiment")])


def means_section(rows: Sequence[SweepRow]) -> Section | None:
    """A row for each setting of the other keys, if the seed was swept. It names the seeds that have results."""
    rows = [row for row in rows if "seed" in row.values and row.results and not row.failure]
    if not rows:
        return None
    keys = [key for key in rows[0].values if key != "seed"]
    settings: dict[tuple[str, ...], dict[str, list[Figure]]] = {}
    for name, row, figures in _by_set(rows):
        settings.setdefault((name, *map(row.values.__getitem__, keys)), {})[row.values["seed"]] = figures
    lines = [
        _Line(name, values, mean_headline([*seeds.values()]), ", ".join(seeds))
        for (name, *values), seeds in settings.items()
    ]
    return Section("Means over seeds", f"{MEANS} {_statement(rows)}", [_table(keys, lines, "seeds")])
