"""A packed model's model.json, and the checks that keep a damaged model from giving any result."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from frametk import parts
from frametk.errors import UserError
from frametk.files import read_json, read_versioned_json, walk_files, write_json
from frametk.validation import checked

FORMAT_VERSION = 4
_OLDER_VERSIONS = (3,)  # whose missing entries all have defaults
Kind = Literal["diarization", "overlap", "events", "speaker"]


def _file_checksum(path: Path) -> str:
    data = path.read_bytes()
    if path.suffix in (".json", ".txt", ".py"):  # git on Windows changes the ends of their lines
        data = data.replace(b"\r\n", b"\n")
    return hashlib.sha256(data).hexdigest()


def _own_checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _copy_code(folder: Path, entries: dict[str, Any]) -> None:
    """The recipe's own files that the model's parts are made of, so that it runs without the recipe."""
    described = [entries, *(read_json(file) for file in walk_files(folder) if file.suffix == ".json")]
    for target in (target for tree in described for target in parts.targets_in(tree)):
        if target.startswith("local."):
            for name, file in parts.source_files(target, parts.code_folder()).items():
                (copy := folder / name).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.read_bytes())


def write_manifest(folder: Path, kind: Kind, entries: dict[str, Any]) -> None:
    """After the model's other files."""
    path = folder / "model.json"
    _copy_code(folder, entries)
    files = {f.relative_to(folder).as_posix(): _file_checksum(f) for f in walk_files(folder) if f != path}
    manifest = {"format_version": FORMAT_VERSION, "frametk_version": version("frametk"), "kind": kind}
    manifest |= entries | {"files": files}
    write_json(path, manifest | {"checksum": _own_checksum(manifest)})


def read_manifest(folder: Path) -> dict[str, Any]:
    """The entries, once every file is known to be as it was packed."""
    path = folder / "model.json"
    if not path.is_file():
        raise UserError(f"{folder} is not a packed model: it has no model.json. Give exp/<name>/model.")
    manifest = read_versioned_json(path, FORMAT_VERSION, _OLDER_VERSIONS)
    if "checksum" in manifest and manifest.pop("checksum") != _own_checksum(manifest):
        raise UserError(
            f"{path} is damaged or was edited. Copy or pack it again or, to keep an edit, delete its "
            '"checksum" entry.'
        )
    checked(manifest.get("kind"), Kind | None, f"{path}: kind")
    for name, checksum in checked(manifest.get("files"), dict[str, str], f"{path}: files").items():
        if not (file := folder / name).is_file():
            raise UserError(f"The packed model is incomplete: {file} is missing. Copy or pack it again.")
        if _file_checksum(file) != checksum:
            raise UserError(f"{file} is damaged: it has changed since it was packed. Copy or pack it again.")
    return manifest
