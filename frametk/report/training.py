"""Training curves, from the training.json of each model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from frametk.report.plots import user_text
from frametk.report.results import TrainingRun
from frametk.report.tables import Section, Table

_MOST_LINES = 8


def _kept_steps(run: TrainingRun) -> list[int]:
    return run.get("averaged_steps") or [run["best_step"]]


def _curves(title: str, side: Literal["train", "dev"], run: TrainingRun) -> Figure | None:
    """The loss if `side` is "train", and the metrics if it is "dev"."""
    logged = dict.fromkeys(name for point in run["history"] for name in point[side])
    names = [name for name in logged if side == "dev" or name == "loss"][:_MOST_LINES]
    if not names:
        return None
    figure = Figure(figsize=(4.6, 2.8), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="step")
    lines = []
    for name in names:
        points = [(point["step"], point[side][name]) for point in run["history"] if name in point[side]]
        lines += axes.plot(*zip(*points, strict=True), marker=".")
    for step in _kept_steps(run):
        axes.axvline(step, color="0.6", linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(lines, [name[:20] for name in names], loc="outside right center", frameon=False, fontsize=8)
    return figure


def training_section(training: Mapping[str, TrainingRun], plots: Path) -> Section:
    """`training` holds each model's training.json by its name. The curves are written to `plots`."""
    plots.mkdir(exist_ok=True)
    table, files = Table(["model", "parameters", "steps", "kept steps"], []), []
    with user_text():
        for model, run in training.items():
            kept = ", ".join(map(str, _kept_steps(run)))
            table.rows.append([model, f"{run['parameters']:,}", str(run["step"]), kept])
            for side in ("train", "dev"):
                if figure := _curves(f"{model}: {side}", side, run):
                    files.append(f"training-{model}-{side}.svg")
                    figure.savefig(plots / files[-1], metadata={"Date": None})
    text = "A dotted line marks the step whose weights were kept. Those of several steps were averaged."
    return Section("Training", text, [table], files)
