"""A run of run.sh: its checks, and a process for each stage, so that none leaves memory or state to the next."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from frametk.cli.failures import INTERRUPTED
from frametk.errors import UserError
from frametk.progress import say

if TYPE_CHECKING:
    from frametk.experiment.experiment import Experiment

Stages = Mapping[int, str]  # their names by number, in the order of run.sh
_FRAMETK = [sys.executable, "-P", "-m", "frametk"]


def _status_of(command: Sequence[str | Path], output: IO[str] | int | None = None, **environment: str) -> int:
    """As a shell shows it. Ctrl-C reaches the command too, which is left to clean up and to say so."""
    interrupts = []
    before = signal.getsignal(signal.SIGINT)
    if before != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        sys.stdout.flush()
        status = subprocess.run(command, stdout=output, env=os.environ | environment).returncode
    finally:
        signal.signal(signal.SIGINT, before)
    if status == INTERRUPTED:
        raise SystemExit(status)
    if interrupts:
        raise KeyboardInterrupt
    return status if status >= 0 else 128 - status


def own_scripts(experiment: "Experiment", stages: Stages) -> dict[int, Path]:
    """A stage whose number the workflow leaves free is a script in the recipe's local/."""
    scripts = {}
    for number, name in stages.items():
        if number not in experiment.workflow.stages:
            candidates = [experiment.recipe / "local" / f"{name}{suffix}" for suffix in (".sh", ".py")]
            if len(found := list(filter(Path.is_file, candidates))) != 1:
                state = "both exist. Keep one" if found else "neither exists. Write one"
                raise UserError(f"Stage {number} of run.sh runs {candidates[0]} or {name}.py, and {state}.")
            scripts[number] = found[0]
    return scripts


def needs_check(experiment: "Experiment") -> bool:
    """With every model trained and decoded there is nothing to check, and torch is not imported."""
    return not all(planned.done for planned in experiment.plan().values() if not planned.step.publishes)


def check(stages: Stages, overrides: Sequence[str], multirun: bool = False) -> None:
    """In a process of its own, since this one lives as long as the run, and torch takes much memory."""
    options = ["--stages", ",".join(map(str, stages)), *["--multirun"] * multirun]
    if status := _status_of([*_FRAMETK, "check", *options, *overrides]):
        raise SystemExit(status)


def run_stage(experiment: "Experiment", number: int, script: Path | None, quiet: bool = False) -> int:
    """Its exit status. With `quiet`, standard output is kept free."""
    if not script:
        command = [*_FRAMETK, "stage", "--recorded", str(number), f"name={experiment.name}"]
        status = _status_of(command, subprocess.DEVNULL if quiet else None)
        if status > 128:
            say(
                f"Error: Stage {number} was killed by signal {status - 128}. The same command carries on from here."
            )
        return status
    say(f"Stage {number}: {script.stem}")
    status = _status_of(
        [
            "bash" if script.suffix == ".sh" else sys.executable,
            script,
            experiment.folder,
            experiment.folder / "config.yaml",
        ],
        sys.stderr if quiet else None,
        PYTHONPATH=os.pathsep.join(filter(None, [str(experiment.recipe), os.environ.get("PYTHONPATH")])),
    )
    if status:
        say(f"Error: {script} failed with status {status}. To try it again, start from --stage {number}.")
    return status
