"""Finding files, and writing them so that a crash leaves no half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frametk.errors import UserError

# Marks the folders that frametk fills, so that a corpus around a recipe does not swallow its output.
OUTPUT_MARKER = ".frametk-output"


def walk_files(folder: Path) -> Iterator[Path]:
    """Every file below a folder in a fixed order, following links and passing over hidden names."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or OUTPUT_MARKER in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or make it again.") from error


def read_versioned_json(path: Path, version: int) -> dict[str, Any]:
    """Read one of frametk's stored formats, refusing any other version of it."""
    stored = read_json(path)
    found = stored.get("format_version") if isinstance(stored, dict) else None
    if found != version:
        raise UserError(
            f"{path} has format version {found}, and this frametk reads version {version}. "
            "Use the frametk that wrote it, or make it again with this one."
        )
    return stored
