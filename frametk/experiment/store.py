"""A recipe's store: each step's output in a folder named by the hash of everything that it read."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from frametk.errors import UserError
from frametk.experiment.fingerprint import digest, list_identity, lists_in
from frametk.experiment.moving import Places, follow_places, follow_sources
from frametk.experiment.workflow import Step
from frametk.files import DRAFT_PATTERN, OUTPUT_MARKER, STEP_RECORD, damaged, read_json, write_json
from frametk.progress import say

_RECIPES, _ALIASES = ".recipes", ".aliases"  # in the store
_PLACES, _LISTS = ".places.json", ".lists.json"  # in a step's folder


def lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_name(f".{folder.name}.lock"))


@contextmanager
def holding(lock: BaseFileLock, waiting: str) -> Iterator[None]:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def recipes_of(store: Path) -> list[Path]:
    """Those that have built something in it."""
    return [Path(read_json(file, str)) for file in store.glob(f"{_RECIPES}/*.json")]


def _enter(store: Path) -> None:
    store.mkdir(exist_ok=True)
    (store / OUTPUT_MARKER).touch()
    recipe = str(store.parent.resolve())
    write_json(store / _RECIPES / f"{digest(recipe)}.json", recipe)


def folder_for(store: Path, step: str, deciding: dict[str, Any]) -> Path:
    """An alias leads to a folder that an earlier version made, and named in its own way."""
    name = f"{step}-{digest(deciding)}"
    alias = store / _ALIASES / f"{name}.json"
    return store / (Path(read_json(alias, str)).name if alias.exists() else name)


def draft_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.partial")


def remove_all(paths: Iterable[Path]) -> None:
    for path in list(paths):
        shutil.rmtree(path, ignore_errors=True)
        if not path.is_dir():
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    folder: Path
    # All that the output depends on, through earlier steps too: settings by key, data and code by a phrase.
    inputs: dict[str, Any]
    sources: dict[str, Path]  # the folders of the steps that it needs
    places: Places  # what its lists' paths start from: the user's folders, or else the state of its sources
    corpus: "PlannedStep | None"  # the step that lists its training data

    @property
    def done(self) -> bool:
        return self.folder.is_dir()

    @property
    def draft(self) -> Path:
        return draft_of(self.folder)

    @property
    def kept(self) -> Path:
        """Where the draft keeps each recording's result, for the next run if this one is killed.

        The draft's name stands for the settings and the data. This name adds what could still differ between two
        runs: where the files lie, and whether an earlier step was deleted and made again.
        """
        made = [source.stat().st_mtime_ns for source in self.sources.values() if source.is_dir()]
        return self.draft / f".kept-{digest([self.places, made])}"

    @property
    def resumes(self) -> bool:
        """Whether it has a draft that can be carried on: from a checkpoint, or from the recordings that are done."""
        return (self.draft if self.step.trains else self.kept).exists()

    @property
    def is_pending(self) -> bool:
        """Whether its folder is unknown as yet, since the training data has not been listed."""
        return bool(self.corpus and not self.corpus.done)

    def training_data(self) -> str | None:
        """Of the step that lists the corpus. Of the test lists, only their presence can affect training."""
        if not self.done:
            return None
        if not (self.folder / _LISTS).exists():
            raise damaged(self.folder / _LISTS, "it is missing")
        lists, tested = read_json(self.folder / _LISTS, dict), self.step.test_lists or ()
        return digest({name: None if name in tested else own for name, own in lists.items()})

    def _identify_lists(self, folder: Path) -> None:
        if self.step.test_lists is not None:
            lists = {
                str(own.relative_to(folder)): list_identity(own, folder.parent) for own in lists_in(folder)
            }
            write_json(folder / _LISTS, lists)

    def build(self, work: Callable[[Path], None]) -> None:
        """Let `work` fill the draft, under a lock, and rename that once it is whole."""
        _enter(self.folder.parent)
        with holding(lock_of(self.folder), f"Another run is building {self.folder.name}; waiting for it."):
            if self.done:
                return
            if self.draft.exists() and not self.resumes:
                shutil.rmtree(self.draft)
            self.draft.mkdir(exist_ok=True)
            remove_all(self.draft.rglob(DRAFT_PATTERN))
            work(self.draft)
            # An absent list reads as an empty one, so the work may have gone on without it.
            if gone := [source for source in self.sources.values() if not source.is_dir()]:
                raise UserError(
                    f"{gone[0]} was deleted while {self.step.name} needed it. Run the recipe again."
                )
            self._identify_lists(self.draft)
            write_json(self.draft / _PLACES, self.places)
            write_json(self.draft / STEP_RECORD, self.inputs)
            remove_all(self.draft.glob(".kept-*"))
            self.draft.rename(self.folder)

    def follow_moves(self, otherwise: Places | None = None) -> None:
        """Of a finished step, after its sources have done the same. `otherwise` stands for a lost record."""
        record = self.folder / _PLACES
        before = read_json(record, dict) if record.exists() else None
        if before == self.places:
            return
        if "sources" in self.places:
            follow_sources(self.folder, list(self.sources.values()))
        else:
            follow_places(self.folder, before or otherwise or {}, self.places)
        write_json(record, self.places)

    def take_over(self, folder: Path, places: Places) -> "PlannedStep":
        """Let a folder of an earlier version, finished or not, stand for this step from now on."""
        if self.done or self.draft.exists():
            return self
        taken = PlannedStep(self.step, folder, self.inputs, self.sources, self.places, self.corpus)
        if taken.done:
            taken.follow_moves(places)
            taken._identify_lists(folder)
        write_json(folder.parent / _ALIASES / f"{self.folder.name}.json", folder.name)
        return taken
