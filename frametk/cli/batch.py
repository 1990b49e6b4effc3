"""Running a model over many files, so that one bad file stops no other and no corrected label is lost."""

import argparse
import hashlib
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from frametk.audio import find_audio
from frametk.errors import UserError
from frametk.files import write_json
from frametk.formats.annotations import Kind, write_annotation
from frametk.formats.rttm import recording_id
from frametk.inference.device import choose_device
from frametk.inference.packed import PackedModel
from frametk.progress import say, track
from frametk.timeline import FrameGrid, Turn

# The digests of the files written to a folder. A file with another digest is the user's work.
_LEDGER = ".frametk-written"


@dataclass(frozen=True)
class Output:
    turns: Sequence[Turn]
    seconds: float
    probabilities: np.ndarray  # (frames, labels)
    labels: Sequence[str]
    grid: FrameGrid
    confidences: Sequence[float] = ()


def load_model(args: argparse.Namespace) -> PackedModel:
    return PackedModel.load(args.model, choose_device(args.device), args.trust_code)


def list_files(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in (find_audio(path) if path.is_dir() else [path])]


def _name_files(paths: Sequence[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for audio in list_files(paths):
        # Without regard to case, as some file systems have it.
        first = named.setdefault(recording_id(audio).casefold(), audio)
        if first.resolve() != audio.resolve():
            raise UserError(
                f"{first} and {audio} would both be written as '{recording_id(audio)}'. "
                "Rename one, or run them into separate folders."
            )
    return {recording_id(audio): audio for audio in named.values()}


def write_labels(folder: Path, name: str, output: Output, args: argparse.Namespace, kind: Kind) -> None:
    if args.format == "json":
        last = math.floor(output.seconds * 1000 + 1e-6) / 1000
        events = [
            {
                "start": round(start, 3),
                "end": min(round(end, 3), last),
                "label": label,
                "confidence": round(confidence, 4),
            }
            for (start, end, label), confidence in zip(output.turns, output.confidences, strict=True)
        ]
        write_json(folder / f"{name}.json", events)
    else:
        write_annotation(folder, name, output.turns, output.seconds, args.format, kind)
    if args.scores:
        times = output.grid.centres(len(output.probabilities))
        np.savez(
            folder / f"{name}.npz",
            times=times,
            probabilities=output.probabilities,
            labels=np.array(output.labels, dtype=str),
        )


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def process_files(args: argparse.Namespace, write: Callable[[Path, Path, str], None]) -> int:
    """`write(audio, folder, name)` makes a recording's files. Returns the exit status: 1 if any failed."""
    files, failed = _name_files(args.audio), 0
    args.output.mkdir(parents=True, exist_ok=True)
    ledger = args.output / _LEDGER
    ours = set(ledger.read_text().split()) if ledger.exists() else set()
    for name, audio in track(files.items(), "Recordings", len(files)):
        try:
            with tempfile.TemporaryDirectory(prefix=".", dir=args.output) as drafts:
                write(audio, Path(drafts), name)
                for draft in sorted(Path(drafts).iterdir()):
                    target, digest = args.output / draft.name, _digest(draft)
                    if (
                        target.exists()
                        and not args.overwrite
                        and _digest(target) not in ours
                        and _digest(target) != digest
                    ):
                        raise UserError(
                            f"{target} is a file of yours, or was edited. Choose another -o, or add --overwrite."
                        )
                    with ledger.open("a") as record:
                        print(digest, file=record)
                    draft.replace(target)
        except UserError as error:
            say(f"Error: {error}")
            failed += 1
    say(f"Wrote {len(files) - failed} of {len(files)} recordings to {args.output}")
    return 1 if failed else 0
