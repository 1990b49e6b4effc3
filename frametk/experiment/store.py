"""A recipe's store: each step's output in a folder named by the hash of everything that it read."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from frametk.errors import UserError
from frametk.experiment.config import PATH_KEYS, as_plain, flatten, lookup
from frametk.experiment.corpus_script import find_corpus_script
from frametk.experiment.fingerprint import digest, fingerprint
from frametk.experiment.steps import Step, steps_of
from frametk.files import DRAFT_PATTERN, OUTPUT_MARKER, STEP_RECORD, read_json, write_json
from frametk.progress import say
from frametk.settings import Config

_RECIPES = ".recipes"


def lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_name(f".{folder.name}.lock"))


def recipes_of(store: Path) -> list[Path]:
    """Those that have built something in it."""
    return [Path(read_json(file, str)) for file in store.glob(f"{_RECIPES}/*.json")]


def _enter(store: Path) -> None:
    store.mkdir(exist_ok=True)
    (store / OUTPUT_MARKER).touch()
    recipe = str(store.parent.resolve())
    write_json(store / _RECIPES / f"{digest(recipe)}.json", recipe)


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    folder: Path
    # All that the output depends on, through earlier steps too: settings by key, data and code by a phrase.
    inputs: dict[str, Any]
    sources: tuple[Path, ...]  # the folders of the steps that it needs

    @property
    def done(self) -> bool:
        return self.folder.is_dir()

    @property
    def draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.partial")

    def build(self, work: Callable[[Path], None]) -> None:
        """Run `work` in a sibling folder, under a lock, and rename it once it is whole."""
        _enter(self.folder.parent)
        lock = lock_of(self.folder)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Another run is building {self.folder.name}; waiting for it.")
            lock.acquire()
        try:
            if self.done:
                return
            if self.draft.exists() and not self.step.trains:  # only training resumes
                shutil.rmtree(self.draft)
            self.draft.mkdir(exist_ok=True)
            for half_written in self.draft.rglob(DRAFT_PATTERN):
                half_written.unlink()
            work(self.draft)
            # An absent list reads as an empty one, so the work may have gone on without it.
            if gone := [source for source in self.sources if not source.is_dir()]:
                raise UserError(
                    f"{gone[0]} was deleted while {self.step.name} needed it. Run the recipe again."
                )
            write_json(self.draft / STEP_RECORD, self.inputs)
            self.draft.rename(self.folder)
        finally:
            lock.release()


def _is_read(key: str, step: Step) -> bool:
    return any(key == read or key.startswith(f"{read}.") for read in step.reads)


def plan(recipe: Path, config: Config) -> dict[str, PlannedStep]:
    """Where each step's output belongs, given the settings and the data as they are now."""
    # A key that is null counts as absent, so that adding an optional one makes nothing stale.
    settings = {key: value for key, value in flatten(as_plain(config)).items() if value is not None}
    data = {}
    for key in PATH_KEYS:
        if paths := lookup(config, key):
            listed = paths if isinstance(paths, list) else [paths]
            data[key] = digest([fingerprint(path, key, config.corpus.encoding) for path in listed])
    data["corpus.script"] = fingerprint(find_corpus_script(recipe, config.corpus.script), "corpus.script")

    planned: dict[str, PlannedStep] = {}
    for step in steps_of(config):
        inputs: dict[str, Any] = {f"the code of step {step.name}": step.version}
        for name in step.needs:
            inputs |= planned[name].inputs
        inputs |= {key: value for key, value in settings.items() if _is_read(key, step)}
        inputs |= {f"the files of {key}": value for key, value in data.items() if _is_read(key, step)}
        folder = recipe / "store" / f"{step.name}-{digest(inputs)}"
        planned[step.name] = PlannedStep(step, folder, inputs, tuple(planned[n].folder for n in step.needs))
    return planned


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """In words, how two steps' inputs differ."""
    changed = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return [
        f"{key} changed" if " " in key else f"{key}: {before.get(key, 'null')} -> {after.get(key, 'null')}"
        for key in changed
        if key.removeprefix("the files of ") not in changed or " " not in key
    ]
