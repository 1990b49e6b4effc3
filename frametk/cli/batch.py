"""Running a model over many files, so that one bad file stops no other and no corrected label is lost."""

import argparse
import hashlib
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from frametk.api import Detection, Diarization
from frametk.audio import find_audio
from frametk.cli.failures import full_disk
from frametk.detection.decoding import Event
from frametk.errors import UserError
from frametk.files import write_json
from frametk.formats.annotations import write_annotation
from frametk.formats.rttm import recording_id
from frametk.progress import say, track

# The digests of the files written to a folder. A file with another digest is the user's work.
_LEDGER = ".frametk-written"


class Batch:
    """The audio files among and below some paths. `status` becomes 1 once any has failed."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files: list[Path] = []
        self.status = 0
        for path in paths:
            with self.attempt(path):
                self.files += find_audio(path) if path.is_dir() else [path]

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

    def named(self) -> dict[str, Path]:
        named: dict[str, Path] = {}
        for audio in self.files:
            # Without regard to case, as some file systems have it.
            first = named.setdefault(recording_id(audio).casefold(), audio)
            if first != audio and first.resolve() != audio.resolve():
                raise UserError(
                    f"{first} and {audio} would both be written as '{recording_id(audio)}'. "
                    "Rename one, or run them into separate folders."
                )
        return {recording_id(audio): audio for audio in named.values()}


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


class OutputFolder:
    """Takes only whole files, and replaces only those that frametk wrote as they are."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite, self._ledger = folder, overwrite, folder / _LEDGER
        folder.mkdir(parents=True, exist_ok=True)
        self._ours = set(self._ledger.read_bytes().split()) if self._ledger.exists() else set()

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A folder to write in, whose files then move here: all of them, or none if one is in the user's way."""
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as drafts:
            yield Path(drafts)
            digests = {draft: _digest(draft) for draft in sorted(Path(drafts).iterdir())}
            for draft, digest in digests.items():
                target = self.folder / draft.name
                found = _digest(target) if target.exists() and not self.overwrite else digest
                if found != digest and found not in self._ours:
                    raise UserError(
                        f"{target} is a file of yours, or was edited. Choose another -o, or add --overwrite."
                    )
            # A new line first, in case a full disk cut the last one short.
            with self._ledger.open("ab") as ledger:
                ledger.writelines(b"\n" + digest for digest in digests.values())
            for draft in digests:
                draft.replace(self.folder / draft.name)


def event_as_json(event: Event, seconds: float) -> dict[str, float | str]:
    """Rounded, but not past the end of `seconds` of audio."""
    last = math.floor(seconds * 1000 + 1e-6) / 1000
    return {
        "start": round(event.start, 3),
        "end": min(round(event.end, 3), last),
        "label": event.label,
        "confidence": round(event.confidence, 4),
    }


def write_labels(folder: Path, name: str, found: Diarization | Detection, args: argparse.Namespace) -> None:
    if isinstance(found, Diarization):
        write_annotation(folder, name, found.turns, found.seconds, args.format, "speakers")
    elif args.format == "json":
        write_json(folder / f"{name}.json", [event_as_json(event, found.seconds) for event in found.events])
    else:
        turns = [event.turn for event in found.events]
        write_annotation(folder, name, turns, found.seconds, args.format, "events")
    if args.scores:
        times, probabilities, labels = found.frames
        np.savez(
            folder / f"{name}.npz", times=times, probabilities=probabilities, labels=np.array(labels, str)
        )


def process_files(args: argparse.Namespace, write: Callable[[Path, Path, str], None]) -> int:
    """`write(audio, folder, name)` makes a recording's files. Returns the exit status: 1 if any failed."""
    batch, written = Batch(args.audio), 0
    files, output = batch.named(), OutputFolder(args.output, args.overwrite)
    try:
        for name, audio in track(files.items(), "Recordings", len(files)):
            with batch.attempt(audio):
                with output.drafts() as drafts:
                    write(audio, drafts, name)
                written += 1
    except OSError as error:
        raise UserError(f"{error.strerror}: {args.output}. Make room, or choose another -o.") from error
    finally:
        say(f"Wrote {written} of {len(files)} recordings to {args.output}")
    return batch.status
