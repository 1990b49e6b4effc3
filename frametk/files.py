"""Finding files, and writing them so that a crash leaves no half of one."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frametk.errors import UserError

# Marks the folders that frametk fills, so that a corpus around a recipe does not swallow its output.
OUTPUT_MARKER = ".frametk-output"
DRAFT_PATTERN = ".*.draft"  # what `replacing` leaves if it is killed
STEP_RECORD = "inputs.json"  # the last file of a finished step in a store


def walk_names(folder: Path) -> Iterator[str]:
    """Every file below a folder in a fixed order, following links and passing over hidden names."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or OUTPUT_MARKER in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{parent}/{name}" for name in sorted(names) if not name.startswith("."))


def walk_files(folder: Path) -> Iterator[Path]:
    return map(Path, walk_names(folder))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not the process's ID, which a killed run in an earlier container, or a run on another node, may share.
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    """A file or a folder. shutil.copytree would go on after a full disk, and then report it only as text."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            copy(child, target / child.name)
    else:
        shutil.copy(source, target)


def file_digest(path: str | Path) -> str:
    """Its SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n")


def remedy(path: Path, otherwise: str = "Restore it, or make it again.") -> str:
    """What to do about a damaged file. A step's files are only ever made all together."""
    for folder in path.parents:
        if (folder / STEP_RECORD).is_file() and (folder.parent / OUTPUT_MARKER).is_file():
            return f"Delete the folder {folder} and run the recipe again, which makes it anew."
    return otherwise


def damaged(path: Path, reason: object) -> UserError:
    return UserError(f"{path} is damaged ({reason}). {remedy(path)}")


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError for all that is not JSON, or that could not be written again as UTF-8."""
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair, as in "\ud800"
    except RecursionError:
        raise ValueError("its brackets are nested too deeply") from None
    return value


def read_json(path: Path, kind: type = object) -> Any:
    """`kind` is the type of the outermost value. `frametk.validation` checks what lies within."""
    try:
        value = parse_json(path.read_bytes())
    except ValueError as error:
        raise damaged(path, error) from error
    if not isinstance(value, kind):
        raise damaged(path, f"it holds no {kind.__name__}")
    return value


def read_versioned_json(path: Path, version: int, older: Collection[int] = ()) -> dict[str, Any]:
    """Read one of frametk's stored formats, refusing any version but this and the `older` ones."""
    stored = read_json(path)
    found = stored.get("format_version") if isinstance(stored, dict) else None
    if found not in (version, *older):
        raise UserError(
            f"{path} has format version {found}, and this frametk reads version {version}. "
            "Use the frametk that wrote it, or make it again with this one."
        )
    return stored
