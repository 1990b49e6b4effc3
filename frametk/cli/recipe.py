"""The commands that work inside a recipe: `status`, and the `begin`, `stage` and `sweep` that run.sh calls."""

import argparse
import functools
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.sweep import run_sweep
from frametk.progress import say

if TYPE_CHECKING:
    from frametk.cli.torchrun import Work
    from frametk.experiment.experiment import Experiment, Job


def add_parser(commands: Any) -> None:
    status = commands.add_parser("status", help="in a recipe: each stage done, stale (and why) or missing")
    status.set_defaults(run=_status)

    config = commands.add_parser("config", help="in a recipe: every setting, resolved")
    config.set_defaults(run=_print_config)

    begin = commands.add_parser("begin", help="for run.sh: check and record an experiment's settings")
    begin.set_defaults(run=_begin)

    sweep = commands.add_parser("sweep", help="for run.sh -m: an experiment for each value of KEY=A,B")
    sweep.set_defaults(run=lambda args: run_sweep(args, _typed_in()))

    for parser in (begin, sweep):
        parser.add_argument("--stages", required=True, type=_numbers, help="the stages to run, with commas")
        parser.add_argument(
            "--force", action="store_true", help="accept settings that replace trained models"
        )

    stage = commands.add_parser("stage", help="for run.sh: run one stage, unless it is up to date")
    stage.add_argument("number", type=int)
    stage.set_defaults(run=_stage)

    for parser in (status, config, begin, sweep, stage):
        parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as name=wide")


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def _typed_in() -> Path:
    """run.sh changes to the recipe's folder, and leaves word of where the user was."""
    return Path(os.environ.get("FRAMETK_TYPED_IN", Path.cwd()))


def _experiment(args: argparse.Namespace) -> "Experiment":
    from frametk.experiment.experiment import Experiment

    return Experiment(Path.cwd(), args.overrides, _typed_in())


def _status(args: argparse.Namespace) -> int:
    experiment = _experiment(args)
    steps = experiment.plan()
    print(f"Experiment '{experiment.name}'")
    for name, planned in steps.items():
        print(f"{planned.step.stage:>3} {name:<10} {experiment.state(planned)}")
    return 0


def _print_config(args: argparse.Namespace) -> int:
    from frametk.experiment.config import as_yaml

    print(as_yaml(_experiment(args).config), end="")
    return 0


def _begin(args: argparse.Namespace) -> int:
    from frametk.workflows.steps.preflight import check_before_training

    experiment = _experiment(args)
    steps = experiment.plan()
    check_before_training(experiment.config, steps)
    experiment.begin(steps, args.stages, args.force)
    return 0


def _run_step(module: str, job: "Job") -> None:
    importlib.import_module(f"frametk.workflows.steps.{module}").run(job)


def _run_stage(
    experiment: "Experiment", number: int, together: Callable[["Work"], "Work"] | None = None
) -> int:
    """Under torchrun, `together` brings the other processes into a step's work."""
    steps = experiment.plan()
    own = {name: planned for name, planned in steps.items() if planned.step.stage == number}
    if not own:
        say(f"Stage {number} has nothing to do with these settings")
        return 0
    experiment.begin(steps, [number], force=False)
    runtime = experiment.config.runtime
    for name, planned in own.items():
        work: Work = functools.partial(_run_step, planned.step.module or name)
        learns = planned.step.trains and not planned.step.module and not planned.done
        if learns and together:
            work = together(work)
        elif learns and runtime.processes > 1:
            from frametk.cli.torchrun import launch

            return launch(["stage", str(number), *experiment.overrides], runtime)
        experiment.run(steps, name, work)
    if "score" in own:
        print((experiment.folder / "RESULTS.md").read_text(encoding="utf-8"))
    if "pack" in own:
        say(f"The packed model is {experiment.folder / 'model'}")
    return 0


def _stage(args: argparse.Namespace) -> int:
    experiment = _experiment(args)
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return _run_stage(experiment, args.number)
    from frametk.cli.torchrun import take_part

    take_part(functools.partial(_run_stage, experiment, args.number), experiment.config.runtime.device)
    return 0
