"""Two results, each of one run or of several seeds: their paired differences, and the settings that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.report.headline import (
    MEANS,
    Figure,
    figures_of,
    interval_caveat,
    mean_headline,
    named_figure,
    title_of,
    with_interval,
)
from frametk.report.protocol import UNKNOWN_INPUTS, joint_statement
from frametk.report.results import full_statement, read_results, require
from frametk.report.summary import EventSummary, OverlapSummary, Summary, SystemsSummary
from frametk.report.tables import Section, Table
from frametk.scoring.bootstrap import FEW_UNITS
from frametk.scoring.seeds import mean_difference

_LEAST_DIFFERENCE = 0.0005  # which the table would show as 0
_HEADER = ["figure", "A", "B", "B minus A", "better"]
_UNNAMED = "scores"  # the one set of a system's output
# The tasks whose sets hold each recording's counts.
_PAIRED: dict[str, type[Summary]] = {own.task: own for own in (SystemsSummary, OverlapSummary, EventSummary)}


@dataclass(frozen=True)
class Run:
    name: str
    task: str
    statement: str
    headline: Mapping[str, Sequence[Figure]]
    sets: Mapping[str, Summary]
    config: Mapping[str, Any] | None  # None for a system's output

    @classmethod
    def of_experiment(cls, name: str, path: Path) -> "Run":
        results, sets = read_results(path), {}
        if summary := _PAIRED.get(results["task"]):
            stored = require(results.get("sets"), dict, path, "sets")
            for title in results["headline"]:
                sets[title] = summary(require(stored.get(title), summary.stored, path, f"sets.{title}"))
        config = results["provenance"]["config"]
        return cls(name, results["task"], full_statement(results), results["headline"], sets, config)

    @classmethod
    def of_output(cls, name: str, summary: Summary) -> "Run":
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


def _seed(run: Run) -> str:
    return str((run.config or {}).get("seed"))


def _require_repeats(first: Run, other: Run) -> None:
    """A pattern that caught another experiment would pass for the spread of the seeds."""
    a, b = first.config or {}, other.config or {}
    keys = sorted(key for key in {*a, *b} - {"seed"} if a.get(key) != b.get(key))
    if keys or first.headline.keys() != other.headline.keys():
        reason = f"they differ in {', '.join(keys[:3]) or 'their sets'}"
    elif first.name == other.name or (first.config is not None and _seed(first) == _seed(other)):
        reason = "they are the same run"
    else:
        reasons = (_why_unpaired(own, other.sets[name]) for name, own in first.sets.items())
        if not (reason := next(filter(None, reasons), "")):
            return
    raise UserError(
        f"{first.name} and {other.name} cannot be on one side, since {reason}. Give runs that differ only in seed."
    )


def _compare_scores(first: Sequence[Summary], second: Sequence[Summary], same_seeds: bool) -> dict[str, Any]:
    a, b = ([own.ratios() for own in side] for side in (first, second))
    keys = [key for key in a[0] if all(key in own for own in a + b)]
    means = [
        mean_headline([[*figures_of({key: own[key] for key in keys}).values()] for own in side])
        for side in (a, b)
    ]
    reason = _why_unpaired(first[0], second[0])

    def difference(key: str) -> Figure:
        return named_figure(
            key, *mean_difference([own[key] for own in a], [own[key] for own in b], same_seeds)
        )

    figures = [
        {"a": own, "b": other, "difference": None if reason else difference(key)}
        for key, own, other in zip(keys, *means, strict=True)
    ]
    recordings = min(len(own[0].reference_sizes()) for own in (first, second))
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


def _common_sets(a: Run, b: Run) -> dict[str, tuple[str, str]]:
    """An output has no name for its set, and meets the set of an experiment that has its recordings."""
    if (a.config is None) == (b.config is None):
        return {name: (name, name) for name in a.headline if name in b.headline}
    return {
        other if a.config is None else own: (own, other)
        for own in a.sets
        for other in b.sets
        if a.sets[own].reference_sizes().keys() & b.sets[other].reference_sizes().keys()
    }


def compare(first: Sequence[Run], second: Sequence[Run]) -> dict[str, Any]:
    """As one object that JSON can hold. A side's runs differ only in their seed. A difference is B minus A."""
    first, second = sorted(first, key=_seed), sorted(second, key=_seed)
    a, b = first[0], second[0]
    for run in (*first, *second):
        if run.task != a.task:
            raise UserError(
                f"{a.name} holds {a.task} results and {run.name} {run.task} results. Give two of one task."
            )
    for pair in (*combinations(first, 2), *combinations(second, 2)):
        _require_repeats(*pair)
    seeds = [[(run.config or {}).get("seed") for run in side] for side in (first, second)]
    same_seeds = seeds[0] == seeds[1] and None not in seeds[0]
    sets = {
        title: _compare_scores(
            [run.sets[own] for run in first], [run.sets[other] for run in second], same_seeds
        )
        if a.sets
        else _compare_headlines(
            mean_headline([run.headline[own] for run in first]),
            mean_headline([run.headline[other] for run in second]),
            a.task,
        )
        for title, (own, other) in _common_sets(a, b).items()
    }
    if not sets:
        raise UserError(f"{a.name} and {b.name} have no set of recordings in common. Score both on one.")
    config = None
    if a.config is not None and b.config is not None:
        pairs = {key: [a.config.get(key), b.config.get(key)] for key in sorted({*a.config, *b.config})}
        if "seed" in pairs:
            pairs["seed"] = [own if len(own) > 1 else own[0] for own in seeds]
        config = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    sides = {
        key: {
            "name": ", ".join(run.name for run in side),
            "statement": joint_statement({run.name: run.statement for run in side}),
            "runs": len(side),
            "from_experiment": side[0].config is not None,
        }
        for key, side in (("a", first), ("b", second))
    }
    return {**sides, "sets": sets, "config": config}


def _better(difference: Figure, recordings: int) -> str:
    low, high = difference["interval"] or (0.0, 0.0)
    if difference["interval"] and max(-low, high) < _LEAST_DIFFERENCE:
        return "equal"
    if recordings < FEW_UNITS or low <= 0 <= high:
        return "unclear"
    return "B" if (low > 0) == difference["name"].endswith(("F1", "precision", "recall")) else "A"


def _set_section(name: str, compared: Mapping[str, Any]) -> Section:
    table, recordings = Table(_HEADER[:3], []), compared["recordings"]
    for row in compared["figures"]:
        table.rows.append([title_of(row["a"]), with_interval(row["a"]), with_interval(row["b"])])
        if difference := row["difference"]:
            table.rows[-1] += [with_interval(difference, signed=True), _better(difference, recordings)]
    if reason := compared["not_paired"]:
        return Section(name, f"No difference is given, since {reason}.", [table])
    table.header = _HEADER
    text = "A system is better where the paired 95% interval of the difference leaves out 0."
    return Section(name, f"{recordings} recordings. {interval_caveat(recordings) or text}", [table])


def _opening(compared: Mapping[str, Any]) -> str:
    a, b = compared["a"], compared["b"]
    text = f"A is {a['name']}, and B is {b['name']}. " + joint_statement(
        {"A": a["statement"], "B": b["statement"]}
    )
    if varied := [key.upper() for key in "ab" if compared[key]["runs"] > 1]:
        text += f" {MEANS} The interval of a difference also covers the seeds of {' and '.join(varied)}."
    return text


def comparison_table(compared: Mapping[str, Any]) -> tuple[Table, str]:
    """All sets in one table, and its protocol."""
    table, sentences = Table(["set", *_HEADER], []), [_opening(compared)]
    sentences += (
        f"For {key.upper()}: {UNKNOWN_INPUTS}" for key in "ab" if not compared[key]["from_experiment"]
    )
    for name, own in compared["sets"].items():
        section = _set_section(name, own)
        table.rows += ([name, *row, "", ""][: len(table.header)] for row in section.tables[0].rows)
        sentences.append(f"On {name}: {section.text}")
    return table, " ".join(sentences)


def comparison_sections(compared: Mapping[str, Any]) -> list[Section]:
    sections = [Section("Comparison", _opening(compared), [])]
    if config := compared["config"]:
        rows = [[key, *("null" if own is None else str(own) for own in pair)] for key, pair in config.items()]
        sections.append(Section("Settings that differ", "", [Table(["setting", "A", "B"], rows, prose=True)]))
    elif config is not None:
        sections.append(Section("Settings that differ", "None.", []))
    return sections + [_set_section(name, own) for name, own in compared["sets"].items()]
