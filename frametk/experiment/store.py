"""A recipe's store: each step's output in a folder named by the hash of everything that it read."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from frametk.experiment.config import PATH_KEYS, as_plain, flatten, lookup
from frametk.experiment.corpus_script import find_corpus_script
from frametk.experiment.fingerprint import digest, fingerprint
from frametk.experiment.steps import Step, steps_of
from frametk.files import OUTPUT_MARKER, write_json
from frametk.progress import say
from frametk.settings import Config


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    folder: Path
    # All that the output depends on, through earlier steps too: settings by key, data and code by a phrase.
    inputs: dict[str, Any]

    @property
    def done(self) -> bool:
        return self.folder.is_dir()

    @property
    def draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.partial")

    def build(self, work: Callable[[Path], None]) -> None:
        """Run `work` in a sibling folder, under a lock, and rename it once it is whole."""
        self.folder.parent.mkdir(exist_ok=True)
        (self.folder.parent / OUTPUT_MARKER).touch()
        lock = FileLock(self.folder.with_name(f".{self.folder.name}.lock"))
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
            work(self.draft)
            write_json(self.draft / "inputs.json", self.inputs)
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
        planned[step.name] = PlannedStep(step, recipe / "store" / f"{step.name}-{digest(inputs)}", inputs)
    return planned


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """In words, how two steps' inputs differ."""
    changed = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return [
        f"{key} changed" if " " in key else f"{key}: {before.get(key, 'null')} -> {after.get(key, 'null')}"
        for key in changed
        if key.removeprefix("the files of ") not in changed or " " not in key
    ]
