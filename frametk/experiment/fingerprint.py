"""Digests that change when the data does: audio by size and time, everything else by content."""

# Every stage looks at every file again, and a Path costs more than the system call.
# ruff: noqa: PTH116, PTH122, PTH123

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from frametk.audio import AUDIO_SUFFIXES
from frametk.errors import UserError
from frametk.files import walk_names
from frametk.formats.annotations import ANNOTATION_SUFFIXES, is_rttm
from frametk.formats.kaldi import Command, read_audio_sources

# Kaldi's lists have no suffix.
_READ_SUFFIXES = {*AUDIO_SUFFIXES, *ANNOTATION_SUFFIXES, "", ".scp", ".uem", ".npy", ".onnx", ".safetensors"}
_DIGITS = 12


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def _suffix(file: str) -> str:
    return os.path.splitext(file)[1].lower().rstrip(".")


def _stamp(file: str) -> str:
    try:
        status = os.stat(file)
    except OSError:  # stage 1 says why
        return "missing"
    if not stat.S_ISREG(status.st_mode):
        return "missing"
    if _suffix(file) in AUDIO_SUFFIXES:
        return f"{status.st_size} {status.st_mtime_ns}"
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _data_files(folder: Path, encoding: str | None) -> Iterator[str]:
    for file in walk_names(folder):
        if _suffix(file) in _READ_SUFFIXES or is_rttm(Path(file)):
            yield file
        if file.endswith("/wav.scp"):  # its audio may lie anywhere
            with contextlib.suppress(UserError):  # stage 1 reports a faulty list, along with all else
                for source in read_audio_sources(Path(file), encoding).values():
                    yield from map(str, source.files if isinstance(source, Command) else [source])


def fingerprint(path: Path, setting: str, encoding: str | None = None) -> str:
    if not path.exists():
        raise UserError(f"{setting} names {path}, which does not exist. Check the path.")
    if not path.is_dir():
        return digest(_stamp(str(path)))
    # The digest of the list of (name, stamp), without a million of them in memory.
    hashed, separator = hashlib.sha256(b"["), ""
    for file in _data_files(path, encoding):
        hashed.update(f'{separator}[{json.dumps(file)}, "{_stamp(file)}"]'.encode())
        separator = ", "
    hashed.update(b"]")
    return hashed.hexdigest()[:_DIGITS]
