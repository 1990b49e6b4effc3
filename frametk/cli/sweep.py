"""`frametk sweep`, which `run.sh -m` calls: an experiment for each value, and one table."""

import argparse
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from frametk.cli.failures import INTERRUPTED
from frametk.files import write_text
from frametk.progress import say

if TYPE_CHECKING:
    from frametk.experiment.experiment import Experiment
    from frametk.experiment.store import PlannedStep
    from frametk.experiment.sweep import Point


def _status_of(command: Sequence[str]) -> int:
    """Ctrl-C reaches the stage too, which is left to clean up and to say so."""
    interrupts = []
    before = signal.getsignal(signal.SIGINT)
    if before != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
    finally:
        signal.signal(signal.SIGINT, before)
    if status == INTERRUPTED:
        raise SystemExit(status)
    if interrupts:
        raise KeyboardInterrupt
    return status


def _run_stages(
    experiment: "Experiment", steps: dict[str, "PlannedStep"], stages: Sequence[int], broken: set[Path]
) -> int | None:
    """The stage that failed, if one did. `broken` gathers the failed steps, which no experiment tries again."""
    for stage in stages:
        own = [planned for planned in steps.values() if planned.step.stage == stage]
        if own and all(planned.done for planned in own):
            continue
        if any(planned.folder in broken for planned in own):
            return stage
        # A process for each stage, as in run.sh, so that one experiment leaves no state for the next.
        command = [sys.executable, "-P", "-m", "frametk", "stage", str(stage), *experiment.overrides]
        if _status_of(command):
            broken.update([planned.folder for planned in own if not planned.done][:1])
            return stage
    experiment.begin(steps, stages, force=False)  # takes up the steps that other experiments have made
    return None


def _table(points: Sequence["Point"], failures: Mapping[str, int]) -> str:
    from frametk.report.render import as_markdown
    from frametk.report.results import read_results
    from frametk.report.sweep_table import SweepRow, sweep_section

    rows = []
    for point in points:
        name, path = point.experiment.name, point.experiment.folder / "results.json"
        state = f"failed in stage {failures[name]}" if name in failures else ""
        rows.append(SweepRow(name, point.values, read_results(path) if path.exists() else None, state))
    return as_markdown([sweep_section(rows)])


def run_sweep(args: argparse.Namespace, typed_in: Path) -> int:
    from frametk.experiment.sweep import plan_sweep
    from frametk.workflows.steps.preflight import check_before_training

    points = plan_sweep(Path.cwd(), args.overrides, typed_in)
    plans = [point.experiment.plan() for point in points]
    # A mistake in the last experiment must not wait for the training of the first.
    for point, steps in zip(points, plans, strict=True):
        check_before_training(point.experiment.config, steps)
    for point, steps in zip(points, plans, strict=True):
        point.experiment.begin(steps, args.stages, args.force)

    failures, broken = {}, set[Path]()
    for number, (point, steps) in enumerate(zip(points, plans, strict=True), start=1):
        say(f"Experiment {number} of {len(points)}: {point.experiment.name}")
        if (stage := _run_stages(point.experiment, steps, args.stages, broken)) is not None:
            failures[point.experiment.name] = stage

    table, path = _table(points, failures), Path("exp", "SWEEP.md").absolute()
    write_text(path, table)
    say(f"The table below is also in {path}")
    print(table, end="")
    return 1 if failures else 0
