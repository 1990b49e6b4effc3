"""An experiment, exp/<name>/: its remembered overrides, its results, and links to its steps in the store."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock

from frametk import parts
from frametk.errors import UserError
from frametk.experiment import upgrade
from frametk.experiment.config import (
    anchored,
    as_yaml,
    chooses_group,
    load_config,
    portable,
    restrict,
    split_override,
    typed_config,
    with_ready_models,
)
from frametk.experiment.corpus_script import check_options
from frametk.experiment.executors import as_array, on_processes, resuming
from frametk.experiment.fingerprint import digest
from frametk.experiment.planning import TRAINING_DATA, Plan, differences, plan
from frametk.experiment.schema import as_plain, fitted_values, schema_of, with_values
from frametk.experiment.store import PlannedStep, holding, lock_of, remove_all
from frametk.experiment.workflow import Step, workflow_named
from frametk.files import (
    DRAFT_PATTERN,
    OUTPUT_MARKER,
    copy,
    read_json,
    read_versioned_json,
    replacing,
    write_json,
    write_text,
)
from frametk.progress import say, track, usable_cores
from frametk.validation import checked
from frametk.values import flatten

FORMAT_VERSION = 1
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """All that a step receives."""

    config: Any  # only the keys that the step declares, and `runtime`
    inputs: dict[str, Path]  # the folders of the steps that it needs
    out: Path
    recipe: Path
    kept: Path | None = None  # where `map` keeps its results until the step is done

    @property
    def jobs(self) -> int:
        """Under torchrun, this process's share of them."""
        return max(
            1, (self.config.runtime.jobs or usable_cores()) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        )

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        networks: bool = False,
    ) -> Iterator[Result]:
        """The results in order, from wherever `runtime.executor` says. Function, items and results must pickle.

        A function that runs `networks` has the cores or the GPU to itself, so locally it stays in this process.

        After a kill the step runs again in the same `out`, and finished items are passed over. So each of a step's
        calls needs its own `description`, and the step must be able to write its other files twice.
        """
        runtime = self.config.runtime

        def run(work: Callable[[Any], Result], tasks: Sequence[Any]) -> Iterator[Result]:
            if runtime.executor == "local":
                return on_processes(work, tasks, 1 if networks else self.jobs)
            width = runtime.slurm.tasks if runtime.executor == "slurm" else self.jobs
            return as_array(work, tasks, width, runtime.slurm.gpus * networks, runtime, self.out, self.recipe)

        kept = self.kept and self.kept / digest(description)
        results = resuming(run, function, items, kept) if kept else run(function, items)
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
    def __init__(
        self, recipe: Path, overrides: Sequence[str], typed_in: Path, recorded: bool = False
    ) -> None:
        """`typed_in` is the folder from which relative paths in `overrides` start.

        A `recorded` experiment has the settings with which its run began, whatever conf/ says by now.
        """
        self.recipe = recipe
        naming = [override for override in overrides if split_override(override)[0] == "name"]
        if recorded:
            path = recipe / "exp" / split_override(naming[-1])[1] / "config.yaml"
            self.config: Any = typed_config(yaml.safe_load(path.read_bytes()))
        else:
            self.config = load_config(recipe, naming)
        self.name, self.workflow = self.config.name, workflow_named(self.config.workflow)
        self.schema = schema_of(self.workflow.settings)
        if not re.fullmatch(r"[^./\\\s][^/\\\n]{0,99}", self.name):
            raise UserError(f"name='{self.name}' cannot name a folder. Use a short name such as name=wide.")
        self.folder = recipe / "exp" / self.name
        self._record = self.folder / "experiment.json"
        self._typed = [anchored(override, typed_in, self.workflow, recipe) for override in overrides]
        self.overrides = self._remembered = self._read_record()
        if not recorded:
            self._combine()

    def _read_record(self) -> list[str]:
        if not self._record.exists():
            return []
        stored = read_versioned_json(self._record, FORMAT_VERSION).get("overrides")
        overrides = upgrade.former_defaults(self.folder) + checked(
            stored, list[str], f"{self._record}: overrides"
        )
        overrides = upgrade.with_former_sond(self.folder, overrides)
        try:
            return [anchored(override, None, self.workflow, self.recipe) for override in overrides]
        except UserError as error:
            raise UserError(f"With the overrides in {self._record}: {error}") from error

    def _write_record(self, overrides: Sequence[str]) -> None:
        lasting = [own for own in overrides if not split_override(own)[0].startswith(("runtime.", "name"))]
        lasting = [portable(override, self.workflow, self.recipe) for override in lasting]
        write_json(self._record, {"format_version": FORMAT_VERSION, "overrides": lasting})

    def _combine(self) -> None:
        try:
            self.overrides = _combine(self.recipe, self._remembered, self._typed)
            self.config = load_config(self.recipe, self.overrides)
        except UserError as error:
            if self._remembered and all(split_override(typed)[0] == "name" for typed in self._typed):
                raise UserError(f"With the overrides in {self._record}: {error}") from error
            raise

    @contextmanager
    def running(self) -> Iterator[bool]:
        """One run of an experiment at a time. Gives whether an earlier one changed the remembered overrides."""
        self.folder.parent.mkdir(exist_ok=True)
        (self.folder.parent / OUTPUT_MARKER).touch()
        with holding(lock_of(self.folder), f"Experiment '{self.name}' is running already; waiting for it."):
            for folder in (self.folder, self.folder / "stages"):  # where a killed run may have been copying
                remove_all(folder.glob(DRAFT_PATTERN))
            before, self._remembered = self._remembered, self._read_record()
            if self._remembered != before:
                self._combine()
            yield self._remembered != before

    def _upgrade(self) -> None:
        with FileLock(self.folder / ".lock"):
            if old := upgrade.old_settings(self.folder):
                self._write_record(self._remembered)
                upgrade.upgrade(self.folder, old, load_config(self.recipe, self._remembered), self.config)

    def plan(self) -> Plan:
        check_options(self.recipe, self.config.corpus, self.overrides)
        for folder in filter(upgrade.old_settings, sorted(self.recipe.glob("exp/*/"))):
            if folder == self.folder:
                self._upgrade()
            else:  # this one may share its steps; if it cannot be read, that is said when it is run
                with suppress(UserError):
                    Experiment(self.recipe, [f"name={folder.name}"], self.recipe)._upgrade()
        steps, before = plan(self.recipe, self.config), self.config
        self.fit(steps)
        return steps if self.config == before else plan(self.recipe, self.config)

    def fit(self, steps: Plan | None = None) -> None:
        """Give the open keys the values that suit the corpus. Until that is listed, they keep those of the last run."""
        if not (self.workflow.fit and self.config.open_keys):
            return
        steps = steps or plan(self.recipe, self.config)
        corpus = next(own for own in steps.values() if own.step.test_lists is not None)
        present = flatten(as_plain(self.config))
        usual = {key: value for key, value in self.config.open_keys.items() if key in present}
        config = with_values(self.config, usual)
        if corpus.done:
            for own in filter(
                attrgetter("done"), map(steps.__getitem__, (*corpus.sources, corpus.step.name))
            ):
                own.follow_moves()
            self.config = with_values(config, self.workflow.fit(config, corpus.folder))
        elif (file := self.folder / "config.yaml").exists():
            last = flatten(yaml.safe_load(file.read_bytes()))
            kept = {key: last[key] for key in usual if key in last and f"open_keys.{key}" in last}
            self.config = with_values(config, kept)

    def check(self, stages: Sequence[int]) -> None:
        """Refuse what would fail in a later stage, and fetch what these stages need."""
        coming = [name for name, own in self.plan().items() if own.step.stage in stages and not own.done]
        with parts.code_of(self.recipe):
            self.workflow.check(with_ready_models(self.config), coming)

    def settled_plan(self) -> Plan:
        """If changed files would make a trained model stale, list them first: only the test data may differ."""
        steps = self.plan()
        corpus = next((own.corpus for own in steps.values() if own.is_pending), None)
        reasons = self._conflicts(steps)
        if (
            not corpus
            or not reasons
            or not all(own.startswith(("the ", *self.schema.paths)) for own in reasons)
        ):
            return steps
        say("Files have changed, so the corpus is listed first, to see whether the training data has.")
        for name in (*corpus.sources, corpus.step.name):
            if steps[name].done:
                steps[name].follow_moves()
            self._build(steps[name], steps[name].step.work)
        return self.plan()

    def _link(self, name: str) -> Path:
        return self.folder / "stages" / name

    def _inputs_file(self, name: str) -> Path:
        return self.folder / "stages" / f"{name}.json"

    def why_stale(self, planned: PlannedStep) -> list[str]:
        """How the inputs differ from those of the output that this experiment last used, if it has one."""
        if not (before := self._inputs_file(planned.step.name)).exists():
            return []
        reasons, changed = (
            differences(read_json(before, dict), planned.inputs, self.schema),
            f"{TRAINING_DATA} changed",
        )
        if (
            planned.corpus
            and (planned.is_pending or changed in reasons)
            and (causes := self.why_stale(planned.corpus))
        ):
            return list(dict.fromkeys([*causes, *(reason for reason in reasons if reason != changed)]))
        return reasons

    def state(self, planned: PlannedStep) -> str:
        if planned.done:
            return "done"
        if reasons := self.why_stale(planned):
            return f"stale ({'; '.join(reasons)})"
        return "missing (interrupted; it will resume)" if planned.resumes else "missing"

    def _conflicts(self, steps: Plan) -> list[str]:
        trained = [planned for planned in steps.values() if planned.step.trains]
        return list(dict.fromkeys(reason for planned in trained for reason in self.why_stale(planned)))

    def begin(self, steps: Plan, stages: Sequence[int], force: bool) -> None:
        """Check that the stages can run without replacing a model, then record the settings."""
        if (conflicts := self._conflicts(steps)) and not force:
            raise UserError(
                f"Experiment '{self.name}' has trained models, and what they were made from has changed:\n"
                + "".join(f"  {reason}\n" for reason in conflicts)
                + "Give a new name=... to keep both, or --force to move this experiment to the new settings."
            )
        self._require_earlier(steps, stages)

        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder.parent / OUTPUT_MARKER).touch()
        for record in self.folder.glob("stages/*.json"):
            if record.stem not in steps:
                self._link(record.stem).unlink(missing_ok=True)
                record.unlink()
        for name, planned in [(name, planned) for name, planned in steps.items() if self.why_stale(planned)]:
            self._set_aside(planned.step)
            self._link(name).unlink(missing_ok=True)
            if planned.step.trains:
                self._inputs_file(name).unlink()
        for planned in steps.values():
            if planned.done:
                self._adopt(planned)
        self._write_record(self.overrides)
        write_text(self.folder / "config.yaml", as_yaml(self.config))

    def _require_earlier(self, steps: Plan, stages: Sequence[int]) -> None:
        needed = {name for name, planned in steps.items() if planned.step.stage in stages}
        for name, planned in reversed(steps.items()):
            if name in needed and not planned.done:
                needed.update(planned.sources)
        for name, planned in steps.items():
            stage = planned.step.stage
            if name in needed and stage not in stages and not planned.done:
                raise UserError(
                    f"Stage {stage} ({name}) is {self.state(planned)}, and later stages need it. "
                    f"Start from --stage {stage}."
                )

    def _build(self, planned: PlannedStep, work: Callable[[Job], None]) -> None:
        step = planned.step
        config = restrict(with_values(with_ready_models(self.config), step.fixes), (*step.reads, "runtime"))
        with parts.code_of(self.recipe):
            planned.build(lambda out: work(Job(config, planned.sources, out, self.recipe, planned.kept)))

    def run(self, steps: Plan, name: str, work: Callable[[Job], None]) -> None:
        """Do a step's work, unless the store has its output."""
        planned = steps[name]
        say(f"Stage {planned.step.stage}: {name}" + (" is up to date" if planned.done else ""))

        def build(job: Job) -> None:
            work(job)
            self._set_aside(planned.step)

        if not planned.done:
            assert planned.inputs.get(TRAINING_DATA, True), "plan again once the corpus is listed"
            self._build(planned, build)
        self._adopt(planned)
        if planned.step.test_lists is not None and self.config.open_keys:
            self.fit(steps)
            write_text(self.folder / "config.yaml", as_yaml(self.config))
            if fitted := fitted_values(self.config):
                say("\n    ".join(["  fitted to the training data; set a key to overrule it:", *fitted]))

    def _set_aside(self, step: Step) -> None:
        """Move outdated results out of sight. They may be the only copy, so they are never deleted."""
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
        planned.follow_moves()
        link = self._link(planned.step.name)
        with replacing(link) as draft:
            draft.symlink_to(os.path.relpath(planned.folder.resolve(), link.parent.resolve()))
        write_json(self._inputs_file(planned.step.name), planned.inputs)
        for name in planned.step.publishes:
            source, target = planned.folder / name, self.folder / name
            if source.exists() and not target.exists():
                with replacing(target) as draft:
                    copy(source, draft)
