"""Pictures that show whether to trust a detector."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from frametk.timeline import Turn, labels_of

Events = Mapping[str, Sequence[Turn]]
Curves = Mapping[str, Sequence[Sequence[float]]]  # by label: rows of threshold, precision, recall and F1

TIMELINE_FILES = 20
_MOST_HISTOGRAMS = 12
_WIDTH_INCHES = 9.5


@contextmanager
def user_text() -> Iterator[None]:
    """Draw and save figures inside this, so that a user's name is never read as a formula."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables beside the plots show such names
        yield


def _colour(number: int) -> tuple[float, ...]:
    return matplotlib.colormaps["tab20"](number * 2 % 20 + number // 10 % 2)


def _legend(figure: Figure, colours: Mapping[str, object]) -> None:
    # Handles are paired with names here, since matplotlib would drop a name that starts with "_".
    patches = [Patch(color=colour) for colour in colours.values()]  # type: ignore[arg-type]
    figure.legend(
        patches, list(colours), loc="outside upper center", ncols=min(6, len(colours) or 1), frameon=False
    )


def _timelines(
    reference: Events, detected: Events, seconds: Mapping[str, float], labels: Sequence[str]
) -> Figure:
    names = sorted(reference)
    names = [
        names[i] for i in np.linspace(0, len(names) - 1, min(TIMELINE_FILES, len(names))).round().astype(int)
    ]
    figure = Figure(figsize=(_WIDTH_INCHES, 0.9 + 0.72 * len(names)), layout="constrained")
    for axes, name in zip(figure.subplots(len(names), squeeze=False)[:, 0], names, strict=True):
        # A lane for each class in the file, so that events which overlap all show.
        lanes = labels_of([*reference[name], *detected[name]])
        for bottom, events in ((1.1, reference[name]), (0.0, detected[name])):
            for lane, label in enumerate(lanes):
                bars = [(event.start, event.end - event.start) for event in events if event.label == label]
                axes.broken_barh(
                    bars, (bottom + lane / len(lanes), 1 / len(lanes)), facecolor=_colour(labels.index(label))
                )
        axes.axhline(1.05, color="0.6", linewidth=0.5)
        axes.set(xlim=(0, seconds[name]), ylim=(0, 2.1), yticks=[0.5, 1.6], yticklabels=["predicted", "true"])
        axes.tick_params(labelsize=7, length=2, pad=1)
        axes.set_ylabel(name[-24:], rotation=0, ha="right", va="center", fontsize=8)
    figure.supxlabel("seconds", fontsize=9)
    _legend(figure, {label: _colour(number) for number, label in enumerate(labels)})
    return figure


def _durations(reference: Events, detected: Events, labels: Sequence[str]) -> Figure:
    def lengths(events: Events, label: str) -> list[float]:
        return [max(e.end - e.start, 0.0001) for own in events.values() for e in own if e.label == label]

    shown = sorted(labels, key=lambda label: -len(lengths(reference, label)))[:_MOST_HISTOGRAMS]
    rows = max(1, -(-len(shown) // 3))
    figure = Figure(figsize=(_WIDTH_INCHES, 0.6 + 2.1 * rows), layout="constrained")
    for number, label in enumerate(sorted(shown), start=1):
        axes = figure.add_subplot(rows, min(3, len(shown)), number)
        true, predicted = lengths(reference, label), lengths(detected, label)
        bins = np.geomspace(
            0.9 * min([*true, *predicted], default=1), 1.1 * max([*true, *predicted], default=1), 20
        ).tolist()
        axes.hist(true, bins, color="0.75")
        axes.hist(predicted, bins, histtype="step", color="C3")
        axes.set(xscale="log", title=label, xlabel="duration in seconds", ylabel="events")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    _legend(figure, {"true": "0.75", "predicted": "C3"})
    return figure


def _curves(curves: Curves, chosen: Mapping[str, float], labels: Sequence[str]) -> Figure:
    figure = Figure(figsize=(_WIDTH_INCHES, 4), layout="constrained")
    by_threshold: Axes = figure.add_subplot(
        121, xlabel="threshold (dot: the model's)", ylabel="frame F1, with no minimum confidence"
    )
    trade_off: Axes = figure.add_subplot(122, xlabel="recall", ylabel="precision")
    colours = {label: _colour(labels.index(label)) for label, curve in curves.items() if curve}
    for label, colour in colours.items():
        thresholds, precision, recall, f1 = np.array(curves[label]).T
        by_threshold.plot(thresholds, f1, color=colour)
        trade_off.plot(recall[recall > 0], precision[recall > 0], color=colour)
        at = np.abs(thresholds - chosen[label]).argmin()
        by_threshold.plot(thresholds[at], f1[at], "o", color=colour)
        trade_off.plot(recall[at], precision[at], "o", color=colour)
    for axes in (by_threshold, trade_off):
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    _legend(figure, colours)
    return figure


def save_plots(
    folder: Path,
    prefix: str,
    reference: Events,
    detected: Events,
    seconds: Mapping[str, float],
    curves: Curves,
    thresholds: Mapping[str, float],
) -> list[str]:
    """Write the three pictures of one set, and return their file names."""
    labels = labels_of(event for events in (*reference.values(), *detected.values()) for event in events)
    folder.mkdir(exist_ok=True)
    with user_text():
        figures = {
            f"{prefix}-timelines.png": _timelines(reference, detected, seconds, labels),
            f"{prefix}-durations.png": _durations(reference, detected, labels),
            f"{prefix}-thresholds.png": _curves(curves, thresholds, labels),
        }
        for name, figure in figures.items():
            figure.savefig(folder / name, dpi=100)
    return list(figures)
