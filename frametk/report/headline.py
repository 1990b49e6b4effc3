"""The few figures that stand for a set in any task: in results.json, on the page, in sweeps and comparisons."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import NotRequired, TypedDict

from frametk.scoring.bootstrap import FEW_UNITS, Interval, Ratio, ratio_intervals


class Figure(TypedDict):
    name: str
    value: float | None
    interval: Interval
    unit: NotRequired[str]  # "%" shows two decimals, and other fractions show three
    deviation: NotRequired[float]  # the sample standard deviation, where the value is a mean over seeds


class Numbers(str):
    """The text of a figure, which remembers its numbers for a CSV's columns. The value's key is empty."""

    parts: dict[str, str]


MEANS = "A figure with ± is the mean over seeds and its sample standard deviation (SD)."
_NAMES = {"der": "DER", "jer": "JER"}
_IN_PERCENT = ("der", "miss", "false_alarm", "confusion", "jer")


def named_figure(key: str, value: float | None, interval: Interval) -> Figure:
    """The figure that the scorers know by this key."""
    name = _NAMES.get(key, key.replace("_", " ").replace("f1", "F1").replace("detector", "OSD"))
    return {"name": name, "value": value, "interval": interval, "unit": "%" * (key in _IN_PERCENT)}


def figures_of(ratios: Mapping[str, Ratio]) -> dict[str, Figure]:
    intervals = ratio_intervals(ratios)
    return {key: named_figure(key, ratio.value, intervals[key]) for key, ratio in ratios.items()}


def _mean(figures: Sequence[Figure]) -> Figure:
    """Of one figure in the runs with several seeds."""
    if len(figures) == 1:
        return figures[0]
    values = [figure["value"] for figure in figures if figure["value"] is not None]
    if len(values) < len(figures):
        return {**figures[0], "value": None, "interval": None}
    mean = round(fmean(values)) if all(isinstance(value, int) for value in values) else fmean(values)
    return {**figures[0], "value": mean, "interval": None, "deviation": stdev(values)}


def mean_headline(runs: Sequence[Sequence[Figure]]) -> list[Figure]:
    """The figures that all runs have."""
    named = [{figure["name"]: figure for figure in run} for run in runs]
    return [_mean([own[name] for own in named]) for name in named[0] if all(name in own for own in named)]


def number(value: float | None, decimals: int, signed: bool = False) -> str:
    return "n/a" if value is None else f"{value:{'+' if signed else ''}z.{decimals}f}"


def _decimals(figure: Figure) -> int:
    return 2 if figure.get("unit") == "%" else 0 if isinstance(figure["value"], int) else 3


def title_of(figure: Figure) -> str:
    return f"{figure['name']} {figure.get('unit', '')}".strip()


def value_of(figure: Figure, signed: bool = False, with_unit: bool = False) -> str:
    unit = figure.get("unit", "") if with_unit and figure["value"] is not None else ""
    return number(figure["value"], _decimals(figure), signed) + (unit if unit == "%" else f" {unit}".rstrip())


def interval_of(figure: Figure, signed: bool = False) -> str:
    return " to ".join(number(end, _decimals(figure), signed) for end in figure["interval"] or [])


def with_interval(figure: Figure, signed: bool = False, with_unit: bool = False) -> str:
    """Such as "10.21 (8.10 to 12.40)", or over seeds "10.21 ± 0.35"."""
    text = value_of(figure, signed, with_unit)
    parts = {"": text}
    if interval := interval_of(figure, signed):
        parts["95% from"], parts["95% to"] = interval.split(" to ")
        text += f" ({interval})"
    if "deviation" in figure:
        parts["SD"] = number(figure["deviation"], _decimals(figure))
        text += f" ± {parts['SD']}"
    numbers = Numbers(text)
    numbers.parts = parts
    return numbers


def interval_caveat(recordings: int) -> str:
    """A sentence for a set that is too small for its intervals, or nothing."""
    if recordings < 2:
        return "One recording gives no interval."
    if recordings < FEW_UNITS:
        return f"With only {recordings} recordings, the intervals are too narrow to rely on."
    return ""
