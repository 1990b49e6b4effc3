"""A packed model's model.json, and the checks that keep a damaged model from giving any result."""

import dataclasses
import hashlib
import json
import typing
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal

from frametk.errors import UserError
from frametk.files import read_versioned_json, walk_files, write_json
from frametk.settings.values import Between

FORMAT_VERSION = 3
_ANY_NUMBER = Between(-3600, 3600)  # the limits of one whose type states none


def _file_checksum(path: Path) -> str:
    data = path.read_bytes()
    if path.suffix in (".json", ".txt"):  # git on Windows changes the ends of their lines
        data = data.replace(b"\r\n", b"\n")
    return hashlib.sha256(data).hexdigest()


def _own_checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def write_manifest(folder: Path, entries: dict[str, Any]) -> None:
    """After the model's other files."""
    path = folder / "model.json"
    files = {f.relative_to(folder).as_posix(): _file_checksum(f) for f in walk_files(folder) if f != path}
    manifest = {"format_version": FORMAT_VERSION, "frametk_version": version("frametk")}
    manifest |= entries | {"files": files}
    write_json(path, manifest | {"checksum": _own_checksum(manifest)})


def read_manifest(folder: Path) -> dict[str, Any]:
    """The entries, once every file is known to be as it was packed."""
    path = folder / "model.json"
    if not path.is_file():
        raise UserError(f"{folder} is not a packed model: it has no model.json. Give exp/<name>/model.")
    manifest = read_versioned_json(path, FORMAT_VERSION)
    if "checksum" in manifest and manifest.pop("checksum") != _own_checksum(manifest):
        raise UserError(
            f"{path} is damaged or was edited. Copy or pack it again or, to keep an edit, delete its "
            '"checksum" entry.'
        )
    for name, checksum in checked(manifest.get("files"), dict[str, str], f"{path}: files").items():
        if not (file := folder / name).is_file():
            raise UserError(f"The packed model is incomplete: {file} is missing. Copy or pack it again.")
        if _file_checksum(file) != checksum:
            raise UserError(f"{file} is damaged: it has changed since it was packed. Copy or pack it again.")
    return manifest


def checked(value: Any, hint: Any, place: str) -> Any:
    """A value from JSON as the type `hint`, whose `Annotated` limits it must keep."""

    def require(holds: bool, what: str | None) -> None:
        if not holds:
            raise UserError(f"{place} is {value!r:.60}, but must be {what}. Correct it.")

    hint, limits = typing.get_args(hint) if typing.get_origin(hint) is Annotated else (hint, _ANY_NUMBER)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):  # a type or None
        return None if value is None else checked(value, arguments[0], place)
    if origin in (list, Sequence):
        require(isinstance(value, list), "a list")
        return [checked(item, arguments[0], f"{place}[{index}]") for index, item in enumerate(value)]
    if origin in (dict, Mapping):
        require(isinstance(value, dict), "an object")
        return {key: checked(item, arguments[1], f"{place}.{key}") for key, item in value.items()}
    if origin is Literal:
        require(value in arguments, f"one of {', '.join(arguments)}")
    elif hint in (bool, str):
        require(isinstance(value, hint), "true or false" if hint is bool else "a text")
    elif hint in (int, float):
        is_number = isinstance(value, Integral if hint is int else Real) and not isinstance(value, bool)
        require(is_number, "a whole number" if hint is int else "a number")
        require(not (problem := limits.problem(value)), problem)
    else:  # a dataclass or a named tuple
        fields = typing.get_type_hints(hint, include_extras=True)
        if not dataclasses.is_dataclass(hint):
            require(isinstance(value, list) and len(value) == len(fields), f"a list of {', '.join(fields)}")
            value = dict(zip(fields, value, strict=True))
        require(
            isinstance(value, dict) and value.keys() <= fields.keys(), f"an object of {', '.join(fields)}"
        )
        return hint(**{key: checked(item, fields[key], f"{place}.{key}") for key, item in value.items()})
    return value
