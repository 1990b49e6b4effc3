"""What the commands wrote, so that no result is lost to another or mistaken for a reference.

An output folder's ledger has a line for each file written: its SHA-256, a space and a `Record` as JSON. Lines
are only ever added. Those of the first release hold a bare digest.

The user's history has a line for each recording labelled anywhere: its `labels_digest`.
"""

import functools
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from frametk.files import file_digest
from frametk.formats.rttm import whole_milliseconds
from frametk.formats.text import as_field
from frametk.timeline import Turn

LEDGER = ".frametk-written"
_DIGEST_LENGTH = 64


class Record(NamedTuple):
    """One written file. An exported network has only the first three fields."""

    name: str  # below the output folder, such as mon/audio.ch2.rttm
    digest: str
    modified: str  # its time in nanoseconds
    settings: str = ""  # a digest of the model, the options and the version
    labels: str = ""  # see `labels_digest`
    place: str = ""  # the name without channel and extension, such as mon/audio
    channel: str = ""  # empty for the mix of all
    stem: str = ""  # the audio's name as an ID, such as audio
    audio: str = ""  # its real path
    content: str = ""  # its SHA-256
    stamp: str = ""  # its size, inode and times, which spare reading it again

    def line(self) -> bytes:
        """The line break comes first, in case a full disk cut the last line short."""
        fields = self._asdict()
        return f"\n{fields.pop('digest')} {json.dumps(fields)}".encode()


def id_of(place: str) -> str:
    """The recording's ID: `mon-audio` for `mon/audio`."""
    return as_field(place.replace("/", "-"))


def labels_digest(turns: Iterable[Turn]) -> str:
    """The same in every format, since it keeps only what RTTM does."""
    rounded = (
        (whole_milliseconds(start), whole_milliseconds(min(end, 1e9)), as_field(label))
        for start, end, label in turns
    )
    return hashlib.sha256(json.dumps(sorted(t for t in rounded if t[1] > t[0])).encode()).hexdigest()


class Ledger:
    """An output folder's ledger, as far as it has been read."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / LEDGER
        self.latest: dict[str, Record] = {}  # by name
        self.unnamed: set[str] = set()  # the bare digests
        self._earlier: dict[tuple[str, str, str], Record] = {}
        self._bytes_read = 0

    def read_on(self) -> list[Record]:
        """Takes in the lines added since the last call, by this command or another."""
        records = []
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._bytes_read if self._bytes_read <= os.fstat(file.fileno()).st_size else 0)
            records = [record for line in file if (record := self._parse(line))]
            self._bytes_read = file.tell()
        for record in records:
            if earlier := self.latest.get(record.name):
                self._earlier[earlier[:3]] = earlier
            self.latest[record.name] = record
        return records

    def _parse(self, line: bytes) -> Record | None:
        digest, _, fields = line.decode(errors="replace").strip().partition(" ")
        if not fields and len(digest) == _DIGEST_LENGTH:
            self.unnamed.add(digest)
        try:
            record = Record(digest=digest, **json.loads(fields))
        except (ValueError, TypeError, RecursionError):  # a bare digest, or a line that was cut short
            return None
        if not all(isinstance(value, str) and "\0" not in value for value in record):
            return None
        paths = PurePath(record.name), PurePath(record.place)
        return None if any(path.is_absolute() or ".." in path.parts for path in paths) else record

    def unedited(self, name: str) -> Record | None:
        """The record of a file, if it is there as frametk wrote it."""
        path, latest = self.folder / name, self.latest.get(name)
        if not (latest and path.is_file()):
            return None
        if (digest := file_digest(path)) == latest.digest:
            return latest
        # A command that is killed between noting a file and moving it into place leaves the one before.
        return self._earlier.get((name, digest, str(path.stat().st_mtime_ns)))


def _history() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "frametk/labelled"


def add_to_history(turns: Sequence[Turn] | None) -> str:
    """So that a model's labels are known again wherever they are copied. Gives their digest, or "" for none."""
    if not turns:
        return ""
    digest = labels_digest(turns)
    with suppress(OSError, RuntimeError):  # a home folder that is read-only or absent must not cost a result
        _history().parent.mkdir(parents=True, exist_ok=True)
        with _history().open("ab") as file:
            file.write(f"\n{digest}".encode())
    return digest


class ModelLabels:
    """Recognises labels that a model wrote and nobody changed."""

    def __init__(self) -> None:
        self._ledgers: dict[Path, list[Ledger]] = {}
        self._digest = functools.cache(file_digest)  # one file may describe a whole split
        self._labels: set[str] = set()
        with suppress(OSError, RuntimeError):
            self._labels.update(_history().read_text("ascii", "replace").split())

    def _ledgers_from(self, folder: Path) -> list[Ledger]:
        """That of a folder, and those above it."""
        if folder not in self._ledgers:
            ledger = Ledger(folder)
            with suppress(OSError):
                self._labels.update(record.labels for record in ledger.read_on())
            above = [] if folder == folder.parent else self._ledgers_from(folder.parent)
            self._ledgers[folder] = [ledger, *above] if ledger.latest or ledger.unnamed else above
        return self._ledgers[folder]

    def holds(self, file: Path, turns: Iterable[Turn]) -> bool:
        """Whether one recording's turns, as read from the file, are a model's."""
        file, turns = file.resolve(), list(turns)
        ledgers = self._ledgers_from(file.parent)
        if any(ledger.unedited(file.relative_to(ledger.folder).as_posix()) for ledger in ledgers):
            return True
        # A person may well write the same as a model did for another clip: nothing, or one class throughout.
        if not any(turn.start > 0 or turn.label == "speaker1" for turn in turns):
            return False
        if self._labels and labels_digest(turns) in self._labels:
            return True
        return any(ledger.unnamed and self._digest(file) in ledger.unnamed for ledger in ledgers)
