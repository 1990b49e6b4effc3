"""The recordings that a command is given, and the name that each one's results get."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from frametk.audio import find_audio
from frametk.cli.failures import full_disk
from frametk.errors import UserError
from frametk.files import file_digest
from frametk.formats.ledger import id_of
from frametk.formats.rttm import recording_id
from frametk.formats.text import as_field, as_text, name_key
from frametk.progress import say


class State(NamedTuple):
    stamp: str  # changes when the file does: a copy can keep the size and modification time, but not the rest
    content: str  # its SHA-256


@dataclass
class Input:
    audio: Path
    place: str  # its results' path in the output folder, without an extension

    @cached_property
    def stem(self) -> str:
        return recording_id(self.audio)

    @cached_property
    def real(self) -> str:
        return os.path.realpath(self.audio)

    def _stamp(self) -> str:
        status = self.audio.stat()
        return f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"

    @cached_property
    def state(self) -> State:
        """Reading a pipe could wait for ever. It is refused later, as audio."""
        return State(self._stamp(), file_digest(self.audio) if self.audio.is_file() else os.urandom(32).hex())

    def recall(self, stamp: str, content: str) -> None:
        """Spares reading the file if it has not been touched since."""
        if self.audio.is_file() and stamp == self._stamp():
            self.state = State(stamp, content)


def audio_of(recordings: Collection[str], folder: Path) -> dict[str, Path]:
    """For --audio. A recording's file has its name, perhaps with more after a dot, as ES2004a.Mix-Headset.wav has."""
    exact: dict[str, list[Path]] = {}
    shortened: dict[str, list[Path]] = {}
    for file in find_audio(folder):
        exact.setdefault(name := recording_id(file), []).append(file)
        if name not in recordings:
            shortened.setdefault(name.rpartition(".")[0], []).append(file)
    audio = {}
    for name in recordings:
        match exact.get(name) or shortened.get(name):
            case [file]:
                audio[name] = file
            case [first, second, *_]:
                raise UserError(
                    f"{first} and {second} could both be the recording '{name}'. "
                    "Give --audio a folder with one file for each recording."
                )
    if recordings and not audio:
        raise UserError(
            f"No file in {folder} is named after a recording, such as {min(recordings)}.wav. "
            "Rename the files, or leave out --audio."
        )
    return audio


def _absolute(path: Path) -> Path:
    """Links keep the names under which the user gave them."""
    return Path(os.path.normpath(path.absolute()))


def _tell_apart(namesakes: Sequence[Input], root: Path) -> None:
    """By their folders below `root` and, within one folder, by their extensions."""
    by_folder: dict[Path, list[Input]] = {}
    for each in namesakes:
        by_folder.setdefault(_absolute(each.audio).parent, []).append(each)
    for folder, own in by_folder.items():
        parts = folder.relative_to(root).parts if len(by_folder) > 1 else ()
        visible = [as_text(part).lstrip(".") or "_" for part in parts]  # scoring passes over hidden folders
        for each in own:
            name = as_field(as_text(each.audio.name)) if len(own) > 1 else each.stem
            each.place = str(PurePosixPath(*visible, name))


class Batch:
    """The audio files among and below some paths. `status` becomes 1 once any has failed."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files: list[Path] = []
        self.status = 0
        self._folders: set[Path] = set()
        for path in paths:
            with self.attempt(path):
                self.files += find_audio(path)
                self._folders.add(_absolute(path if path.is_dir() else path.parent))

    @contextmanager
    def attempt(self, audio: Path) -> Iterator[None]:
        """Report a fault and go on, unless it is one that every later file would meet too."""
        try:
            yield
            return
        except UserError as error:
            say(f"Error: {error}")
        except MemoryError:
            say(f"Error: {audio} needs more memory than is free. Cut it into parts.")
        except OSError as error:
            if full_disk(error):
                raise
            say(f"Error: {error.filename2 or error.filename or audio}: {error.strerror or error}")
        self.status = 1

    def inputs(self) -> list[Input]:
        """Each recording once, with an ID of its own. Case does not count, as on some file systems."""
        unique: dict[tuple[str, str], Input] = {}
        by_stem: dict[str, list[Input]] = {}
        for each in (Input(audio, recording_id(audio)) for audio in self.files):
            if unique.setdefault((each.stem, each.real), each) is each:
                by_stem.setdefault(name_key(each.stem), []).append(each)
        root = Path(os.path.commonpath(list(self._folders) or [Path.cwd()]))
        for namesakes in by_stem.values():
            if len(namesakes) > 1:
                _tell_apart(namesakes, root)
        by_id: dict[str, Input] = {}
        for each in unique.values():
            if (first := by_id.setdefault(name_key(id_of(each.place)), each)) is not each:
                raise UserError(
                    f"{first.audio} and {each.audio} would both be written as '{id_of(each.place)}'. "
                    "Rename one, or run them into separate folders."
                )
        return list(unique.values())
