"""Digests that change when the data does, and not when it is moved, copied or touched.

Audio is read once. Its digest is then remembered for as long as its path, size and time stay the same.
"""

# Every stage looks at every file again, and a Path costs more than the system call.
# ruff: noqa: PTH116, PTH122

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from frametk.audio import AUDIO_SUFFIXES
from frametk.data.lists import read_listed_audio
from frametk.errors import UserError
from frametk.files import OUTPUT_MARKER, file_digest, replacing, walk_names, write_text
from frametk.formats.annotations import ANNOTATION_SUFFIXES, is_rttm
from frametk.formats.kaldi import Command, read_audio_sources
from frametk.progress import parallel_map

# Kaldi's lists have no suffix.
_READ_SUFFIXES = {*AUDIO_SUFFIXES, *ANNOTATION_SUFFIXES, "", ".scp", ".uem", ".npy", ".onnx", ".safetensors"}
_DIGITS = 12
_CACHE = ".digests"  # in a store
_HASH_BYTES = 16
_READERS = 8


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def _suffix(file: str) -> str:
    return os.path.splitext(file)[1].lower().rstrip(".")


def content_digest(file: str | Path) -> str:
    try:
        return file_digest(file)
    except OSError:  # the step that reads it says why
        return "missing"


def _stamp(file: str) -> str:
    """Quick to get: audio by its size and time, and everything else by content."""
    try:
        status = os.stat(file)
    except OSError:
        return "missing"
    if not stat.S_ISREG(status.st_mode):
        return "missing"
    return (
        f"{status.st_size} {status.st_mtime_ns}" if _suffix(file) in AUDIO_SUFFIXES else content_digest(file)
    )


def _data_files(folder: Path, encoding: str | None, suffixes: Collection[str]) -> Iterator[str]:
    for file in walk_names(folder):
        if _suffix(file) in suffixes or is_rttm(Path(file)):
            yield file
        if file.endswith("/wav.scp"):  # its audio may lie anywhere
            with contextlib.suppress(UserError):  # stage 1 reports a faulty list, along with all else
                for source in read_audio_sources(Path(file), encoding).values():
                    yield from map(str, source.files if isinstance(source, Command) else [source])


def fingerprint(
    path: Path,
    setting: str,
    encoding: str | None = None,
    suffixes: Collection[str] = _READ_SUFFIXES,
    once_at: Path | None = None,
) -> str:
    """Of the files' paths and stamps. With `once_at`, as it was before the folder was moved from there."""
    if not path.exists():
        raise UserError(f"{setting} names {path}, which does not exist. Check the path.")
    if not path.is_dir():
        return digest(_stamp(str(path)))
    # The digest of the list of (name, stamp), without a million of them in memory.
    hashed, separator = hashlib.sha256(b"["), ""
    for file in _data_files(path, encoding, suffixes):
        name = file.replace(f"{path}/", f"{once_at}/", 1) if once_at else file
        hashed.update(f'{separator}[{json.dumps(name)}, "{_stamp(file)}"]'.encode())
        separator = ", "
    hashed.update(b"]")
    return hashed.hexdigest()[:_DIGITS]


def _short_hash(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=_HASH_BYTES).digest()


def _contents(files: Sequence[str], store: Path) -> list[bytes]:
    """A digest of each file. The cache is a row of pairs: the hash of a path and a stamp, and that of the content."""
    cache, size = store / _CACHE / "audio", _HASH_BYTES
    pairs = cache.read_bytes() if cache.exists() else b""
    known = {pairs[at : at + size]: pairs[at + size : at + 2 * size] for at in range(0, len(pairs), 2 * size)}
    added = {}

    def content(file: str) -> bytes:
        if (stamp := _stamp(file)) == "missing" or _suffix(file) not in AUDIO_SUFFIXES:
            return _short_hash(stamp)
        if len(found := known.get(key := _short_hash(f"{file} {stamp}"), b"")) != size:
            found = added[key] = _short_hash(content_digest(file))
        return found

    digests = parallel_map(content, files, _READERS, "Reading new or changed audio")
    if added:
        with contextlib.suppress(OSError):  # someone else's recipe can still be looked at
            store.mkdir(exist_ok=True)
            (store / OUTPUT_MARKER).touch()
            with replacing(cache) as draft:
                draft.write_bytes(b"".join(key + value for key, value in (known | added).items()))
    return digests


def _named_contents(names: Sequence[str], contents: Sequence[bytes]) -> str:
    hashed = hashlib.sha256()
    for name, content in zip(names, contents, strict=True):
        hashed.update(os.fsencode(name) + b"\0" + content)
    return hashed.hexdigest()[:_DIGITS]


def identity(path: Path, setting: str, encoding: str | None, store: Path) -> str:
    """Of a file's content, or of a folder's files and their names inside it."""
    remembered = store / _CACHE / fingerprint(path, setting, encoding)
    if remembered.exists() and len(found := remembered.read_text(errors="replace")) == _DIGITS:
        return found
    files = list(_data_files(path, encoding, _READ_SUFFIXES)) if path.is_dir() else [str(path)]
    found = _named_contents([file.removeprefix(str(path)) for file in files], _contents(files, store))
    if remembered.parent.is_dir():
        with contextlib.suppress(OSError):
            write_text(remembered, found)
    return found


def lists_in(folder: Path) -> list[Path]:
    """The Kaldi-style directories that a step made."""
    return sorted(file.parent for pattern in ("*/wav.scp", "*/*/wav.scp") for file in folder.glob(pattern))


def list_identity(folder: Path, store: Path) -> str:
    """Of one of those, with its audio by content in place of its paths."""
    files = {f"/{file.name}": file for file in sorted(folder.iterdir()) if file.name != "wav.scp"}
    files |= read_listed_audio(folder)
    return _named_contents(list(files), _contents(list(map(str, files.values())), store))
