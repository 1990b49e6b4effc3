"""An experiment, exp/<name>/: its remembered overrides, its results, and links to its steps in the store."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from frametk.errors import UserError
from frametk.experiment.config import (
    anchor_paths,
    as_yaml,
    chooses_group,
    load_config,
    restrict,
    split_override,
)
from frametk.experiment.executors import as_array, on_processes
from frametk.experiment.steps import STEPS, Step
from frametk.experiment.store import PlannedStep, differences, plan
from frametk.files import (
    OUTPUT_MARKER,
    copy,
    read_json,
    read_versioned_json,
    replacing,
    write_json,
    write_text,
)
from frametk.progress import say, track
from frametk.settings import Config

FORMAT_VERSION = 1
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """All that a step receives."""

    config: Config  # only the keys that the step declares, and `runtime`
    inputs: dict[str, Path]  # the folders of the steps that it needs
    out: Path
    recipe: Path

    @property
    def jobs(self) -> int:
        """Under torchrun, this process's share of them."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return max(1, (self.config.runtime.jobs or cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        networks: bool = False,
    ) -> Iterator[Result]:
        """The results in order, from wherever `runtime.executor` says. Function, items and results must pickle.

        A function that runs `networks` has the cores or the GPU to itself, so locally it stays in this process.
        """
        runtime = self.config.runtime
        if runtime.executor == "local":
            results = on_processes(function, items, 1 if networks else self.jobs)
        else:
            tasks = runtime.slurm.tasks if runtime.executor == "slurm" else self.jobs
            results = as_array(function, items, tasks, runtime.slurm.gpus * networks, runtime, self.out)
        return track(results, description, len(items))


def _combine(recipe: Path, remembered: Sequence[str], typed: Sequence[str]) -> list[str]:
    """Later overrides replace earlier ones; choosing another group forgets the keys inside the old one."""
    chosen = [split_override(new)[0] for new in typed if chooses_group(recipe, new) and new not in remembered]
    replaced_sections = tuple(key.replace("/", ".") + "." for key in chosen if "/" in key)
    kept = [old for old in remembered if not split_override(old)[0].startswith(replaced_sections)]
    latest: dict[str, str] = {}
    for override in [*kept, *typed]:
        key = split_override(override)[0]
        added = latest.pop(key, "").startswith("+")
        latest[key] = "+" + override.lstrip("+") if added else override
    return list(latest.values())


class Experiment:
    def __init__(self, recipe: Path, overrides: Sequence[str], typed_in: Path) -> None:
        """`typed_in` is the folder from which relative paths in `overrides` start."""
        self.recipe = recipe
        typed = [anchor_paths(override, typed_in) for override in overrides]
        naming = [o for o in typed if split_override(o)[0] == "name"]
        self.name = load_config(recipe, naming).name
        if not re.fullmatch(r"[^./\\\s][^/\\\n]{0,99}", self.name):
            raise UserError(f"name='{self.name}' cannot name a folder. Use a short name such as name=wide.")
        self.folder = recipe / "exp" / self.name
        self._record = self.folder / "experiment.json"
        self._lock = FileLock(self.folder / ".lock")  # for two runs of it at once
        remembered = []
        if self._record.exists():
            remembered = read_versioned_json(self._record, FORMAT_VERSION, {"overrides": [str]})["overrides"]
        try:
            self.overrides = _combine(recipe, remembered, typed)
            self.config = load_config(recipe, self.overrides)
        except UserError as error:
            if remembered and typed == naming:
                raise UserError(f"With the overrides in {self._record}: {error}") from error
            raise

    def plan(self) -> dict[str, PlannedStep]:
        return plan(self.recipe, self.config)

    def _link(self, step: Step) -> Path:
        return self.folder / "stages" / step.name

    def _inputs_file(self, step: Step) -> Path:
        return self.folder / "stages" / f"{step.name}.json"

    def why_stale(self, planned: PlannedStep) -> list[str]:
        """How the inputs differ from those of the output that this experiment last used, if it has one."""
        before = self._inputs_file(planned.step)
        return differences(read_json(before, dict), planned.inputs) if before.exists() else []

    def state(self, planned: PlannedStep) -> str:
        if planned.done:
            return "done"
        if reasons := self.why_stale(planned):
            return f"stale ({'; '.join(reasons)})"
        return (
            "missing (interrupted; it will resume)"
            if planned.step.trains and planned.draft.exists()
            else "missing"
        )

    def begin(self, steps: dict[str, PlannedStep], stages: Sequence[int], force: bool) -> None:
        """Check that the stages can run without replacing a model, then record the settings."""
        trained = [planned for planned in steps.values() if planned.step.trains]
        conflicts = dict.fromkeys(reason for planned in trained for reason in self.why_stale(planned))
        if conflicts and not force:
            raise UserError(
                f"Experiment '{self.name}' has trained models, and what they were made from has changed:\n"
                + "".join(f"  {reason}\n" for reason in conflicts)
                + "Give a new name=... to keep both, or --force to move this experiment to the new settings."
            )
        self._require_earlier(steps, stages)

        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder.parent / OUTPUT_MARKER).touch()
        for step in STEPS:
            planned = steps.get(step.name)
            if planned is None or self.why_stale(planned):
                self._set_aside(step)
                self._link(step).unlink(missing_ok=True)
                if step.trains:
                    self._inputs_file(step).unlink(missing_ok=True)
            if planned and planned.done:
                self._adopt(planned)
        lasting = [o for o in self.overrides if not split_override(o)[0].startswith(("runtime.", "name"))]
        write_json(self._record, {"format_version": FORMAT_VERSION, "overrides": lasting})
        write_text(self.folder / "config.yaml", as_yaml(self.config))

    def _require_earlier(self, steps: dict[str, PlannedStep], stages: Sequence[int]) -> None:
        needed = {name for name, planned in steps.items() if planned.step.stage in stages}
        for name, planned in reversed(steps.items()):
            if name in needed and not planned.done:
                needed.update(planned.step.needs)
        for name, planned in steps.items():
            stage = planned.step.stage
            if name in needed and stage not in stages and not planned.done:
                raise UserError(
                    f"Stage {stage} ({name}) is {self.state(planned)}, and later stages need it. "
                    f"Start from --stage {stage}."
                )

    def run(self, steps: dict[str, PlannedStep], name: str, work: Callable[[Job], None]) -> None:
        """Do a step's work, unless the store has its output."""
        planned = steps[name]
        say(f"Stage {planned.step.stage}: {name}" + (" is up to date" if planned.done else ""))
        if not planned.done:
            config = restrict(self.config, (*planned.step.reads, "runtime"))
            inputs = {needed: steps[needed].folder for needed in planned.step.needs}

            def build(out: Path) -> None:
                work(Job(config, inputs, out, self.recipe))
                self._set_aside(planned.step)  # before it is done, when another run may copy the new results

            planned.build(build)
        self._adopt(planned)

    def _set_aside(self, step: Step) -> None:
        """Move outdated results out of sight. They may be the only copy, so they are never deleted."""
        with self._lock:
            outdated = [self.folder / name for name in step.publishes if (self.folder / name).exists()]
            if not outdated:
                return
            places = (self.folder / "superseded" / f"{step.name}-{number}" for number in itertools.count(1))
            place = next(place for place in places if not place.exists())
            place.mkdir(parents=True)
            for path in outdated:
                path.rename(place / path.name)
            say(f"Moved the outdated {', '.join(path.name for path in outdated)} to {place}")

    def _adopt(self, planned: PlannedStep) -> None:
        """Link to a finished step, and copy what it publishes."""
        link = self._link(planned.step)
        with replacing(link) as draft:
            draft.symlink_to(os.path.relpath(planned.folder.resolve(), link.parent.resolve()))
        write_json(self._inputs_file(planned.step), planned.inputs)
        for name in planned.step.publishes:
            source, target = planned.folder / name, self.folder / name
            with self._lock:
                if source.exists() and not target.exists():
                    with replacing(target) as draft:
                        copy(source, draft)
