"""Which folders of a recipe's store no experiment uses. Where that cannot be told, nothing is offered."""

import functools
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from frametk.errors import UserError
from frametk.experiment.config import as_yaml, load_config
from frametk.experiment.experiment import Experiment
from frametk.experiment.fingerprint import digest
from frametk.experiment.planning import differences
from frametk.experiment.schema import Schema, schema_of
from frametk.experiment.store import folder_for, lock_of, recipes_of
from frametk.experiment.workflow import trained_steps
from frametk.files import STEP_RECORD, read_json

_STEP_FOLDER = re.compile(r"([a-z_]+)-[0-9a-f]{12}")
_DRAFT, _TRASH = ".partial", ".removed"
_LISTS = (STEP_RECORD, "*/wav.scp", "*/*/wav.scp")  # where a step may name another's files


@dataclass(frozen=True)
class Unused:
    folder: Path
    is_model: bool  # which may have taken days, and which other data may never give again
    description: str


def _mentioned(text: str) -> set[str]:
    return {match[0] for match in _STEP_FOLDER.finditer(text)}


def _mentioned_in(file: Path) -> set[str]:
    with file.open(encoding="utf-8", errors="replace") as lines:
        return {name for line in lines for name in _mentioned(line)}


def _experiment_folders(recipe: Path) -> list[Path]:
    root = recipe / "exp"
    entries = sorted(root.iterdir()) if root.is_dir() else []
    for path in (root, *entries):
        if path.is_symlink() and not path.exists():
            raise UserError(f"{path} links to {path.readlink()}, which is not there. Restore or delete it.")
    return [path for path in entries if path.is_dir()]


@functools.cache
def _schema(recipe: Path) -> Schema:
    return schema_of(type(load_config(recipe, [])))


def _used_by(recipe: Path, folder: Path) -> set[str]:
    """What an experiment was last made of, what its next run would take, and what its settings point at."""
    used = {path.resolve().name for path in folder.glob("stages/*")}
    if (folder / "experiment.json").exists():
        experiment = Experiment(recipe, [f"name={folder.name}"], recipe)
        used |= {planned.folder.name for planned in experiment.plan().values()}
        used |= _mentioned(as_yaml(experiment.config))
    # The records too, since a copy of exp/ may have lost its links.
    for file in folder.glob("stages/*.json"):
        inputs = read_json(file, dict)
        used.add(folder_for(recipe / "store", file.stem, _schema(recipe).deciding(inputs)).name)
        used.add(f"{file.stem}-{digest(inputs)}")  # as version 0.1 named it
    return used


def _used(recipe: Path) -> set[str]:
    store, used = recipe / "store", set()
    # Two recipes share a store if both link to it.
    candidates = {recipe, *recipes_of(store), *recipe.parent.glob("*/")}
    for user in sorted(own for own in candidates if (own / "store").resolve() == store.resolve()):
        for folder in _experiment_folders(user):
            try:
                used |= _used_by(user, folder)
            except (UserError, OSError) as error:
                raise UserError(
                    f"Nothing was removed, since it is not clear what {folder} uses. Mend that experiment or, "
                    f"if you need it no more, move it out of {folder.parent}.\n  {error}"
                ) from error
    # A path such as start_from=../other/exp/default/stages/decode/model leads into that recipe's store.
    for config in (file for own in candidates for file in own.glob("exp/*/config.yaml")):
        used |= _mentioned_in(config)

    unread = set(used)
    while unread:
        folder = store / unread.pop()
        named = {name for pattern in _LISTS for file in folder.glob(pattern) for name in _mentioned_in(file)}
        unread |= named - used
        used |= named
    return used


def _origin(recipe: Path, folder: Path, step: str) -> str:
    """How a model differs from the most similar one that is in use."""
    if not (folder / STEP_RECORD).is_file():
        return ""
    inputs = read_json(folder / STEP_RECORD, dict)
    changes = {
        file.parents[1].name: differences(read_json(file, dict), inputs, _schema(recipe))
        for file in sorted(recipe.glob(f"exp/*/stages/{step}.json"))
    }
    name = min(changes, key=lambda name: len(changes[name]), default=None)
    return f"; as in '{name}', but {'; '.join(changes[name])}" if name else ""


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with lock_of(folder.with_name(folder.name.removesuffix(_DRAFT))).acquire(blocking=False):
            yield
    except Timeout:
        raise UserError(
            f"A run is building {folder}, with settings that no experiment has now. "
            "It may read any step, so let it end or stop it, and clean then."
        ) from None


def find_unused(recipe: Path) -> list[Unused]:
    """Links, and names that frametk does not give, are the user's own and are passed over."""
    # Listed first, so that nothing that a run makes from now on is among them.
    folders = [path for path in sorted(recipe.glob("store/*/")) if not path.is_symlink()]
    used, unused, trained = _used(recipe), [], trained_steps()
    for folder in folders:
        match = _STEP_FOLDER.fullmatch(folder.name.removesuffix(_DRAFT))
        if not match or match[0] in used:
            continue
        step, is_model = match[1], match[1] in trained
        if folder.suffix == _DRAFT:
            with _locked(folder):
                description = "an unfinished training" if is_model else "unfinished"
        elif is_model:
            description = "a trained model" + _origin(recipe, folder, step)
        else:
            description = "a corpus, which stage 0 unpacked or made" * (step == "download")
        unused.append(Unused(folder, is_model, description))
    return unused


def remove(recipe: Path, unused: list[Unused]) -> None:
    """All are renamed first, since half of a folder would still count as done if this were stopped."""
    for each in unused:
        with _locked(each.folder):
            trash = each.folder.with_name(f".{each.folder.name}{_TRASH}")
            shutil.rmtree(trash, ignore_errors=True)
            each.folder.rename(trash)
    for trash in recipe.glob(f"store/.*{_TRASH}"):
        shutil.rmtree(trash)
