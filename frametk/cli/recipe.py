"""The commands that work inside a recipe: `status`, `config`, and those that run.sh calls."""

import argparse
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from frametk.cli import running
from frametk.cli.sweep import run_sweep
from frametk.errors import UserError
from frametk.progress import say

if TYPE_CHECKING:
    from frametk.cli.torchrun import Work
    from frametk.experiment.experiment import Experiment

Together = Callable[["Work"], "Work"]


def _add_overrides(parser: argparse.ArgumentParser, run: Callable[[argparse.Namespace], int]) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as name=wide")
    parser.set_defaults(run=run)


def _add_stages(parser: argparse.ArgumentParser, run: Callable[[argparse.Namespace], int]) -> None:
    parser.add_argument(
        "--stages", required=True, type=_stages, help="each as NUMBER or NUMBER:NAME, with commas"
    )
    _add_overrides(parser, run)


def add_status(parser: argparse.ArgumentParser) -> None:
    _add_overrides(parser, _status)


def add_config(parser: argparse.ArgumentParser) -> None:
    _add_overrides(parser, _print_config)


def add_begin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="accept settings that replace trained models")
    _add_stages(parser, _begin)


def add_sweep(parser: argparse.ArgumentParser) -> None:
    add_begin(parser)
    parser.set_defaults(run=lambda args: run_sweep(args, _typed_in()))


def add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--multirun", action="store_true", help="of each experiment of a sweep")
    _add_stages(parser, _check)


def add_stage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("number", type=int)
    parser.add_argument("--recorded", action="store_true", help=argparse.SUPPRESS)  # as a part of a run
    _add_overrides(parser, _stage)


def _stages(text: str) -> running.Stages:
    return {int(number): name for number, _, name in (stage.partition(":") for stage in text.split(","))}


def _typed_in() -> Path:
    """run.sh changes to the recipe's folder, and leaves word of where the user was."""
    return Path(os.environ.get("FRAMETK_TYPED_IN", Path.cwd()))


def _experiment(args: argparse.Namespace, recorded: bool = False) -> "Experiment":
    from frametk.experiment.experiment import Experiment

    return Experiment(Path.cwd(), args.overrides, _typed_in(), recorded)


def _status(args: argparse.Namespace) -> int:
    experiment = _experiment(args)
    steps = experiment.plan()
    print(f"Experiment '{experiment.name}'")
    for name, planned in steps.items():
        print(f"{planned.step.stage:>3} {name:<10} {experiment.state(planned)}")
    return 0


def _print_config(args: argparse.Namespace) -> int:
    from frametk.experiment.config import as_yaml

    experiment = _experiment(args)
    if (experiment.recipe / "store").is_dir():  # or no corpus has been listed
        with contextlib.suppress(UserError):  # settings can be shown without their data
            experiment.fit()
    if experiment.config.open_keys:
        print(
            "# Stage 1 fits the keys under open_keys to the corpus. Until then they have the values listed there."
        )
    print(as_yaml(experiment.config), end="")
    return 0


def _check(args: argparse.Namespace) -> int:
    from frametk.experiment.sweep import plan_sweep

    points = plan_sweep(Path.cwd(), args.overrides, _typed_in()) if args.multirun else None
    for experiment in [point.experiment for point in points] if points else [_experiment(args)]:
        experiment.check(list(args.stages))
    return 0


def _begin(args: argparse.Namespace) -> int:
    from frametk.experiment.executors import end_with

    if "FRAMETK_TYPED_IN" in os.environ:  # so run.sh started this
        end_with(os.getppid())
    experiment = _experiment(args)
    scripts = running.own_scripts(experiment, args.stages)
    if running.needs_check(experiment):
        running.check(args.stages, args.overrides)
    with experiment.running() as has_changed:
        if has_changed and running.needs_check(experiment):
            running.check(args.stages, args.overrides)
        steps = experiment.settled_plan()
        experiment.begin(steps, list(args.stages), args.force)
        for number in args.stages:
            if number not in scripts and all(own.done for own in steps.values() if own.step.stage == number):
                status = _run_stage(experiment, number)
            else:
                status = running.run_stage(experiment, number, scripts.get(number))
            if status:
                return status
    return 0


def _run_stage(experiment: "Experiment", number: int, together: Together | None = None) -> int:
    """Under torchrun, `together` brings the other processes into a step's work."""
    steps = experiment.settled_plan()
    own = {name: planned for name, planned in steps.items() if planned.step.stage == number}
    if not own:
        say(f"Stage {number} has nothing to do with these settings")
        return 0
    experiment.begin(steps, [number], force=False)
    runtime = experiment.config.runtime
    for name, planned in own.items():
        work = planned.step.work
        learns = planned.step.trains and not planned.step.is_given and not planned.done
        if learns and together:
            work = together(work)
        elif learns and runtime.processes > 1:
            from frametk.cli.torchrun import launch

            return launch(["stage", "--recorded", str(number), f"name={experiment.name}"], runtime)
        experiment.run(steps, name, work)
    published = [name for planned in own.values() for name in planned.step.publishes]
    if "RESULTS.md" in published:
        print((experiment.folder / "RESULTS.md").read_text(encoding="utf-8"))
    if "model" in published:
        say(f"The packed model is {experiment.folder / 'model'}")
    return 0


def _stage(args: argparse.Namespace) -> int:
    from frametk import parts
    from frametk.experiment.executors import end_with

    experiment = _experiment(args, args.recorded)

    def run(together: Together | None = None) -> int:
        with contextlib.nullcontext() if args.recorded else experiment.running():  # which the run holds
            return _run_stage(experiment, args.number, together)

    if args.recorded:
        end_with(os.getppid())
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return run()
    from frametk.cli.torchrun import take_part

    with parts.code_of(experiment.recipe):
        take_part(run, experiment.config.runtime)
    return 0
