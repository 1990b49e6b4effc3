"""The few figures that stand for a set in any task: in results.json, on the page, in sweeps and comparisons."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from frametk.scoring.bootstrap import FEW_UNITS, Interval, Ratio, ratio_intervals


class Figure(TypedDict):
    name: str
    value: float | None
    interval: Interval
    unit: NotRequired[str]  # "%" shows two decimals, and other fractions show three


_NAMES = {"der": "DER", "jer": "JER"}
_IN_PERCENT = ("der", "miss", "false_alarm", "confusion", "jer")


def named_figure(key: str, value: float | None, interval: Interval) -> Figure:
    """The figure that the scorers know by this key."""
    name = _NAMES.get(key, key.replace("_", " ").replace("f1", "F1").replace("detector", "OSD"))
    return {"name": name, "value": value, "interval": interval, "unit": "%" * (key in _IN_PERCENT)}


def figures_of(ratios: Mapping[str, Ratio]) -> dict[str, Figure]:
    intervals = ratio_intervals(ratios)
    return {key: named_figure(key, ratio.value, intervals[key]) for key, ratio in ratios.items()}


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
    """Such as "10.21 (8.10 to 12.40)"."""
    value, interval = value_of(figure, signed, with_unit), interval_of(figure, signed)
    return f"{value} ({interval})" if interval else value


def interval_caveat(recordings: int) -> str:
    """A sentence for a set that is too small for its intervals, or nothing."""
    if recordings < 2:
        return "One recording gives no interval."
    return f"With only {recordings} recordings, the intervals are too narrow to rely on." * (
        recordings < FEW_UNITS
    )
