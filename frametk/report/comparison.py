"""Two results side by side: their paired differences, and the settings that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.report.headline import (
    Figure,
    figures_of,
    interval_caveat,
    named_figure,
    title_of,
    with_interval,
)
from frametk.report.results import read_results, require
from frametk.report.summary import EventSummary, OverlapSummary, Summary, SystemsSummary
from frametk.report.tables import Section, Table
from frametk.scoring.bootstrap import FEW_UNITS, paired_difference

_LEAST_DIFFERENCE = 0.0005  # which the table would show as 0
_UNNAMED = "scores"  # the one set of a system's output
# The tasks whose sets hold each recording's counts.
_PAIRED: dict[str, type[Summary]] = {own.task: own for own in (SystemsSummary, OverlapSummary, EventSummary)}


@dataclass(frozen=True)
class Side:
    name: str
    task: str
    statement: str
    headline: Mapping[str, Sequence[Figure]]
    sets: Mapping[str, Summary]
    config: Mapping[str, Any] | None  # None for a system's output

    @classmethod
    def of_experiment(cls, name: str, path: Path) -> "Side":
        results, sets = read_results(path), {}
        if summary := _PAIRED.get(results["task"]):
            stored = require(results.get("sets"), dict, path, "sets")
            for title in results["headline"]:
                sets[title] = summary(require(stored.get(title), summary.stored, path, f"sets.{title}"))
        config = results["provenance"]["config"]
        return cls(name, results["task"], results["statement"], results["headline"], sets, config)

    @classmethod
    def of_output(cls, name: str, summary: Summary) -> "Side":
        return cls(name, summary.task, summary.all_rules(), {_UNNAMED: []}, {_UNNAMED: summary}, None)


def _why_unpaired(first: Summary, second: Summary) -> str | None:
    a, b = first.scores["protocol"], second.scores["protocol"]
    # Where one side has no boundary scores, there are none to compare.
    keys = {*a, *b} - ((a.keys() ^ b.keys()) & {"boundary_tolerance_seconds"})
    if rules := [
        f"{key} is {a.get(key)} and {b.get(key)}" for key in sorted(keys) if a.get(key) != b.get(key)
    ]:
        return f"they were scored by different rules ({'; '.join(rules).replace('None', 'unset')})"
    sizes, others = first.reference_sizes(), second.reference_sizes()
    if apart := sizes.keys() ^ others.keys():
        return f"{len(apart)} of the recordings are in only one of them, such as {min(apart)}"
    # An RTTM rounds each time down to a millisecond, which is no other reference.
    if changed := [name for name, size in sizes.items() if abs(size - others[name]) > 0.001 * size]:
        return f"the reference or the scored region of {min(changed)} differs"
    return None


def _compare_scores(first: Summary, second: Summary) -> dict[str, Any]:
    ratios, others = first.ratios(), second.ratios()
    a, b, reason = figures_of(ratios), figures_of(others), _why_unpaired(first, second)
    figures = [
        {
            "a": a[key],
            "b": b[key],
            "difference": None if reason else named_figure(key, *paired_difference(ratios[key], others[key])),
        }
        for key in a
        if key in b
    ]
    recordings = min(len(own.reference_sizes()) for own in (first, second))
    return {"recordings": recordings, "not_paired": reason, "figures": figures}


def _compare_headlines(first: Sequence[Figure], second: Sequence[Figure], task: str) -> dict[str, Any]:
    others = {figure["name"]: figure for figure in second}
    figures = [
        {"a": own, "b": others[own["name"]], "difference": None} for own in first if own["name"] in others
    ]
    return {
        "recordings": None,
        "not_paired": f"there is no paired test for {task} results",
        "figures": figures,
    }


def _common_sets(a: Side, b: Side) -> dict[str, tuple[str, str]]:
    """An output has no name for its set, and meets the set of an experiment that has its recordings."""
    if (a.config is None) == (b.config is None):
        return {name: (name, name) for name in a.headline if name in b.headline}
    return {
        other if a.config is None else own: (own, other)
        for own in a.sets
        for other in b.sets
        if a.sets[own].reference_sizes().keys() & b.sets[other].reference_sizes().keys()
    }


def compare(a: Side, b: Side) -> dict[str, Any]:
    """As one object that JSON can hold. A difference is B minus A."""
    if a.task != b.task:
        raise UserError(
            f"{a.name} holds {a.task} results and {b.name} {b.task} results. Give two of one task."
        )
    sets = {
        title: _compare_scores(a.sets[own], b.sets[other])
        if a.sets
        else _compare_headlines(a.headline[own], b.headline[other], a.task)
        for title, (own, other) in _common_sets(a, b).items()
    }
    if not sets:
        raise UserError(f"{a.name} and {b.name} have no set of recordings in common. Score both on one.")
    config = None
    if a.config is not None and b.config is not None:
        pairs = {key: [a.config.get(key), b.config.get(key)] for key in sorted({*a.config, *b.config})}
        config = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    sides = {key: {"name": side.name, "statement": side.statement} for key, side in (("a", a), ("b", b))}
    return {**sides, "sets": sets, "config": config}


def _better(difference: Figure, recordings: int) -> str:
    low, high = difference["interval"] or (0.0, 0.0)
    if difference["interval"] and max(-low, high) < _LEAST_DIFFERENCE:
        return "equal"
    if recordings < FEW_UNITS or low <= 0 <= high:
        return "unclear"
    return "B" if (low > 0) == difference["name"].endswith(("F1", "precision", "recall")) else "A"


def _set_section(name: str, compared: Mapping[str, Any]) -> Section:
    table, recordings = Table(["figure", "A", "B"], []), compared["recordings"]
    for row in compared["figures"]:
        table.rows.append([title_of(row["a"]), with_interval(row["a"]), with_interval(row["b"])])
        if difference := row["difference"]:
            table.rows[-1] += [with_interval(difference, signed=True), _better(difference, recordings)]
    if reason := compared["not_paired"]:
        return Section(name, f"No difference is given, since {reason}.", [table])
    table.header += ["B minus A", "better"]
    text = "A system is better where the paired 95% interval of the difference leaves out 0."
    return Section(name, f"{recordings} recordings. {interval_caveat(recordings) or text}", [table])


def comparison_sections(compared: Mapping[str, Any]) -> list[Section]:
    a, b = compared["a"], compared["b"]
    same = a["statement"] == b["statement"]
    rules = a["statement"] if same else f"For A: {a['statement']} For B: {b['statement']}"
    sections = [Section("Comparison", f"A is {a['name']}, and B is {b['name']}. {rules}", [])]
    if config := compared["config"]:
        rows = [[key, *("null" if own is None else str(own) for own in pair)] for key, pair in config.items()]
        sections.append(Section("Settings that differ", "", [Table(["setting", "A", "B"], rows, prose=True)]))
    elif config is not None:
        sections.append(Section("Settings that differ", "None.", []))
    return sections + [_set_section(name, own) for name, own in compared["sets"].items()]
