"""The folder after `-o`: it takes only whole files, and loses neither the user's work nor another result."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from frametk.cli.inputs import Input
from frametk.errors import UserError
from frametk.files import OUTPUT_MARKER, file_digest
from frametk.formats.ledger import Ledger, Record, id_of
from frametk.formats.text import name_key
from frametk.progress import say

_DRAFTS = ".frametk-drafts"
_SUPERSEDED = "superseded"
_NO_LABELS = (b"", b"[]\n")  # what silence gives, and what a person would write for it too


class OutputFolder:
    """Nothing is created until a file is written. Several commands may write here at once."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self._overwrite, self._ledger = folder, overwrite, Ledger(folder)
        self._superseded_any = False
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise UserError(f"{nearest} is not a folder. Give -o a folder, which may be new.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise UserError(f"You may not write in {nearest}. Choose another -o.")

    def _read_on(self) -> None:
        self._ledger.read_on()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands out, with the ledger up to date. The lock ends with a killed process too."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._ledger.path.open("ab") as lock:
            if sys.platform != "win32":  # whose locks would keep this command out of the ledger too
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(self.folder / _DRAFTS, ignore_errors=True)  # those of a command that was killed
            self._read_on()
            yield

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A folder to write in before `publish`, while the lock is held."""
        (drafts := self.folder / _DRAFTS).mkdir()
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _note(self, records: Sequence[Record]) -> None:
        with self._ledger.path.open("ab") as ledger:
            ledger.write(b"".join(record.line() for record in records))
        self._read_on()

    def _is_unnamed(self, name: str) -> bool:
        """Whether a file is known only by a bare digest, which says neither whose it is nor from what audio."""
        path, ledger = self.folder / name, self._ledger
        is_candidate = bool(ledger.unnamed) and name not in ledger.latest and path.is_file()
        return is_candidate and file_digest(path) in ledger.unnamed

    def _users(self, name: str) -> UserError:
        return UserError(
            f"{self.folder / name} is a file of yours, or was edited. Choose another -o, or add --overwrite."
        )

    def require_replaceable(self, name: str) -> None:
        path = self.folder / name
        if path.is_dir():
            raise UserError(f"{path} is a folder. Rename it, or choose another -o.")
        if os.path.lexists(path) and not (
            self._overwrite or self._ledger.unedited(name) or self._is_unnamed(name)
        ):
            raise self._users(name)

    def _supersede(self, name: str) -> None:
        kept = self.folder / _SUPERSEDED
        (kept / name).parent.mkdir(parents=True, exist_ok=True)
        (kept / OUTPUT_MARKER).touch()
        shutil.copy(self.folder / name, kept / name)
        if not self._superseded_any:
            say(f"Results of an earlier frametk, which did not note their audio, are kept in {kept}")
        self._superseded_any = True

    def publish(self, drafts: dict[str, Path], like: Record | None = None) -> None:
        """Moves the drafts to their names: all of them, or none if one is in the user's way."""
        records, unnamed = [], []
        for name, draft in drafts.items():
            self.require_replaceable(name)
            digest, target = file_digest(draft), self.folder / name
            if not self._overwrite and self._is_unnamed(name):
                is_same = file_digest(target) == digest
                if target.read_bytes() in _NO_LABELS:  # it may be the user's, so it stays theirs
                    if is_same:
                        continue
                    raise self._users(name)
                unnamed += [name] if like and not is_same else []
            own = name, digest, str(draft.stat().st_mtime_ns)
            records.append(Record(*own, *(like[len(own) :] if like else ())))
        for name in unnamed:
            self._supersede(name)
        self._note(records)  # first, or a kill in between would leave a file that seems to be the user's
        for record in records:
            (self.folder / record.name).parent.mkdir(parents=True, exist_ok=True)
            drafts[record.name].replace(self.folder / record.name)


class Target(NamedTuple):
    place: str
    names: list[str]  # a file for each suffix


class ResultFolder(OutputFolder):
    """One that gets a file with each of the suffixes for one channel of each recording."""

    def __init__(self, folder: Path, overwrite: bool, suffixes: Sequence[str], channel: int | None) -> None:
        super().__init__(folder, overwrite)
        self._suffixes, self._channel = suffixes, str(channel or "")
        self._by_id: dict[str, dict[str, Record]] = {}  # and then by name, the newest last
        self._by_path: dict[tuple[str, str], Record] = {}
        self._by_content: dict[str, dict[str, Record]] = {}  # by stem first
        self.catch_up()

    def catch_up(self) -> None:
        """With what other commands have written."""
        if self._ledger.path.exists():
            with self.locked():
                pass

    def _read_on(self) -> None:
        for record in self._ledger.read_on():
            if record.place:
                own = self._by_id.setdefault(name_key(id_of(record.place)), {})
                own.pop(record.name, None)
                own[record.name] = self._by_path[record.stem, record.audio] = record
                self._by_content.setdefault(record.stem, {})[record.content] = record

    def _results_at(self, place: str) -> list[Record]:
        """The files that are still there under this ID, in any format and of any channel."""
        noted = self._by_id.get(name_key(id_of(place)), {}).values()
        return [r for r in noted if self._ledger.latest[r.name] is r and (self.folder / r.name).exists()]

    def _owns(self, each: Input, place: str) -> bool:
        """A recording stays the same when its file is changed, or moved, but not both at once."""
        results = self._results_at(place)
        return bool(results) and (results[-1].audio == each.real or results[-1].content == each.state.content)

    def _place_of(self, each: Input) -> str:
        """Where its results lie already or, if it has none, where this command would put them."""
        if known := self._by_path.get((each.stem, each.real)):
            each.recall(known.stamp, known.content)
            if self._owns(each, known.place):
                return known.place
        if self._owns(each, each.place):
            return self._results_at(each.place)[-1].place
        namesakes = self._by_content.get(each.stem)
        moved = namesakes.get(each.state.content) if namesakes else None
        if moved and not Path(moved.audio).exists() and self._owns(each, moved.place):
            return moved.place
        if (others := self._results_at(each.place)) and not self._overwrite:
            raise self._taken(others[-1], each)
        return each.place

    def _taken(self, record: Record, each: Input) -> UserError:
        return UserError(
            f"{self.folder / record.name} is the result of another recording, {record.audio}, so {each.audio} "
            "was not done. Give both in one command, choose another -o, or add --overwrite."
        )

    def target(self, each: Input) -> Target:
        """The files to write for a recording. Raises if something else is in their way."""
        place = self._place_of(each)
        results = self._results_at(place)
        # The first channel to come gets the plain name.
        tagged = f"{place}.ch{self._channel}" if self._channel else f"{place}.mix"
        stems = {record.name.rpartition(".")[0]: record.channel for record in results}
        is_plain = tagged not in stems and stems.get(place, self._channel) == self._channel
        names = [(place if is_plain else tagged) + suffix for suffix in self._suffixes]
        for name in names:
            other = self._ledger.latest.get(name)
            is_taken = other and other.place not in ("", place) and (self.folder / name).exists()
            if other and is_taken and not self._overwrite:
                raise self._taken(other, each)  # channel 2 of a.wav, and a.ch2.wav
            self.require_replaceable(name)
        return Target(place, names)

    def is_done(self, each: Input, target: Target, settings: str) -> bool:
        """Whether the files are there already. The ledger then follows audio that was moved or touched."""
        wanted = settings, each.state.content, self._channel
        records = [record for name in target.names if (record := self._ledger.unedited(name))]
        if [(r.settings, r.content, r.channel) for r in records] != [wanted] * len(target.names):
            return False
        was = records[0]
        if (was.audio, was.stamp) != (each.real, each.state.stamp) and (
            was.audio == each.real or not Path(was.audio).exists()  # a copy does not take over
        ):
            with self.locked():
                current = [record for record in records if self._ledger.latest[record.name] is record]
                self._note([record._replace(audio=each.real, stamp=each.state.stamp) for record in current])
        return True

    def write(
        self, each: Input, target: Target, contents: Sequence[bytes], settings: str, labels: str
    ) -> None:
        """While the lock is held."""
        source = target.place, self._channel, each.stem, each.real, each.state.content, each.state.stamp
        with self.drafts() as folder:
            drafts = {name: folder / str(number) for number, name in enumerate(target.names)}
            for draft, content in zip(drafts.values(), contents, strict=True):
                draft.write_bytes(content)
            self.publish(drafts, Record("", "", "", settings, labels, *source))
