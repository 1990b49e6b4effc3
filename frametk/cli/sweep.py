"""`frametk sweep`, which `run.sh -m` calls: an experiment for each value, and one table."""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from frametk.cli.running import Stages, check, needs_check, own_scripts, run_stage
from frametk.errors import UserError
from frametk.files import write_text
from frametk.progress import say

if TYPE_CHECKING:
    from frametk.experiment.experiment import Experiment
    from frametk.experiment.sweep import Point


def _run_stages(
    experiment: "Experiment", stages: Stages, scripts: Mapping[int, Path], broken: set[Path]
) -> int | None:
    """The stage that failed, if one did. `broken` gathers the failed steps, which no experiment tries again."""
    steps = experiment.plan()
    for stage in stages:
        own = [planned for planned in steps.values() if planned.step.stage == stage and not planned.done]
        if any(planned.folder in broken for planned in own):
            return stage
        if stage in scripts:
            experiment.begin(steps, [], force=False)  # takes up the steps that other experiments have made
        if own or stage in scripts:
            if run_stage(experiment, stage, scripts.get(stage), quiet=True):
                broken.update([planned.folder for planned in own if not planned.done][:1])
                return stage
            steps = experiment.plan()
    experiment.begin(steps, [], force=False)
    return None


def _write_tables(points: Sequence["Point"], failures: Mapping[str, int], folder: Path) -> str:
    """Returns SWEEP.md."""
    from frametk.report.export import write_table
    from frametk.report.render import as_markdown
    from frametk.report.results import read_results
    from frametk.report.sweep_table import SweepRow, means_section, sweep_section

    rows = []
    for point in points:
        name, path = point.experiment.name, point.experiment.folder / "results.json"
        state = f"failed in stage {failures[name]}" if name in failures else ""
        rows.append(SweepRow(name, point.values, read_results(path) if path.exists() else None, state))
    sections = {"SWEEP": sweep_section(rows), "SWEEP-means": means_section(rows)}
    for name, section in sections.items():
        if section:
            write_table(folder / name, section.tables[0], section.text)
        else:  # an earlier sweep's would pass for this one's
            for suffix in (".csv", ".tex"):
                (folder / f"{name}{suffix}").unlink(missing_ok=True)
    write_text(folder / "SWEEP.md", text := as_markdown([own for own in sections.values() if own]))
    return text


def run_sweep(args: argparse.Namespace, typed_in: Path) -> int:
    from frametk.experiment.sweep import plan_sweep

    points = plan_sweep(Path.cwd(), args.overrides, typed_in)
    experiments = [point.experiment for point in points]
    scripts = own_scripts(experiments[0], args.stages)
    # A mistake in the last experiment must not wait for the training of the first.
    if any(map(needs_check, experiments)):
        check(args.stages, args.overrides, multirun=True)

    failures, broken = {}, set[Path]()
    with ExitStack() as running:
        # In one order, or two sweeps could wait for each other.
        for experiment in sorted(experiments, key=lambda own: own.name):
            before = experiment.config
            running.enter_context(experiment.running())
            if experiment.config != before:
                raise UserError(
                    f"Another run has changed the experiment '{experiment.name}'. Start the sweep again."
                )
        for experiment in experiments:
            experiment.begin(experiment.settled_plan(), list(args.stages), args.force)
        for number, experiment in enumerate(experiments, start=1):
            say(f"Experiment {number} of {len(points)}: {experiment.name}")
            if (stage := _run_stages(experiment, args.stages, scripts, broken)) is not None:
                failures[experiment.name] = stage

    table = _write_tables(points, failures, folder := Path("exp").absolute())
    say(f"The table below is also in {folder / 'SWEEP.md'}, and beside it as CSV and LaTeX")
    print(table, end="")
    return 1 if failures else 0
