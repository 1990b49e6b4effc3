"""Pictures of a speaker model: its sinc filters, and its trade-off in verification."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_SIZE_INCHES = (4.6, 3.4)
_PERCENT_TICKS = (0.1, 0.5, 2, 5, 10, 20, 40)
_MOST_NAMED = 20


def _axes(title: str, xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=_SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def findings(filters: Mapping[str, Any]) -> str:
    """In words, how far the filters moved and which are wasted. They are numbered from 0."""
    start, learned = np.array(filters["start_hertz"]), np.array(filters["learned_hertz"])

    def band(number: int) -> str:
        return f"{number} ({learned[number, 0]:.0f} to {learned[number, 1]:.0f} Hz)"

    def listed(items: list[str]) -> str:
        more = f" and {len(items) - _MOST_NAMED} more" * (len(items) > _MOST_NAMED)
        return ", ".join(items[:_MOST_NAMED]) + more or "none"

    return (
        f"The cut-offs of the {len(learned)} filters moved by a median of {np.median(np.abs(learned - start)):.0f} Hz. "
        f"Dead filters: {listed([band(number) for number in filters['dead']])}. "
        f"Duplicates: {listed([f'{band(one)} with {other}' for one, other in filters['duplicates']])}."
    )


def filter_figures(filters: Mapping[str, Any]) -> dict[str, Figure]:
    start, learned = np.array(filters["start_hertz"]), np.array(filters["learned_hertz"])
    numbers = np.arange(len(learned))

    bands, axes = _axes("Bands", "filter", "hertz")
    axes.bar(numbers, np.diff(start)[:, 0], 1.0, start[:, 0], color="0.75", label="start")
    axes.bar(numbers, np.diff(learned)[:, 0], 0.5, learned[:, 0], color="C0", label="learned")
    axes.legend(frameon=False)

    response, axes = _axes("Summed frequency response", "hertz", "gain, each filter's peak being 1")
    hertz = np.linspace(0, filters["nyquist_hertz"], len(filters["learned_response"]))
    axes.plot(hertz, filters["start_response"], color="0.6", label="start")
    axes.plot(hertz, filters["learned_response"], color="C0", label="learned")
    axes.legend(frameon=False)

    activity, axes = _axes("Activity on dev", "filter", "output over the median filter's, dB")
    levels = np.array(filters["activity_db"])
    axes.bar(numbers, levels, color="C0")
    twins = sorted({number for pair in filters["duplicates"] for number in pair})
    for label, chosen, colour in (("duplicate", twins, "C1"), ("dead", filters["dead"], "C3")):
        if chosen:
            axes.bar(chosen, levels[chosen], color=colour, label=label)
            axes.legend(frameon=False)
    return {"bands": bands, "response": response, "activity": activity}


def trade_off_figure(name: str, scores: Mapping[str, Any]) -> Figure:
    """A DET curve, on the usual normal deviate scales."""
    deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))
    figure, axes = _axes(f"Verification on {name} (dot: EER)", "false alarms, %", "misses, %")
    axes.plot(deviate(scores["curve"]["false_alarms"]), deviate(scores["curve"]["misses"]))
    axes.plot(*deviate([scores["eer"] / 100] * 2), "o", color="C0")
    ticks, labels = deviate(np.divide(_PERCENT_TICKS, 100)), [f"{tick:g}" for tick in _PERCENT_TICKS]
    limits = deviate([0.0005, 0.6])
    axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels, xlim=limits, ylim=limits)
    axes.grid(alpha=0.3)
    return figure
