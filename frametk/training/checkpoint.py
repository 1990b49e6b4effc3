"""Everything that training needs to carry on, in a file that is replaced whole and checked when read."""

import hashlib
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import torch
from torch import Tensor

from frametk.errors import UserError
from frametk.progress import say

FORMAT_VERSION = 1
_LATEST, _PREVIOUS, _DRAFT = "checkpoint.pt", "checkpoint.previous.pt", "checkpoint.draft"
_DIGEST_BYTES = hashlib.sha256().digest_size


Figures = dict[str, float]  # by name, such as "loss"


class Evaluation(TypedDict):
    step: int
    train: Figures
    dev: Figures


class Candidate(TypedDict):
    """Weights that did well on dev."""

    step: int
    metrics: Figures
    weights: dict[str, Tensor]


@dataclass
class Progress:
    """No random state is needed: each batch seeds itself from its step's number."""

    step: int = 0
    seconds: float = 0.0  # spent on batches and steps
    waiting_seconds: float = 0.0  # of those, waiting for batches
    best: list[Candidate] = field(default_factory=list)  # the best first
    evaluations_without_gain: int = 0
    skipped_steps: int = 0  # as NaN
    skipped_in_a_row: int = 0
    unlogged: list[Figures] = field(default_factory=list)  # the figures of the latest steps
    history: list[Evaluation] = field(default_factory=list)


def _digest(contents: bytes) -> bytes:
    """torch.load reads most damaged files without a complaint. The digest covers the format's version too."""
    digest = hashlib.sha256(contents)
    digest.update(bytes([FORMAT_VERSION]))
    return digest.digest()


def save_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    """The one before stays, to fall back on."""
    torch.save(state, buffer := io.BytesIO())
    with (folder / _DRAFT).open("wb") as file:
        file.writelines([buffer.getvalue(), _digest(buffer.getvalue())])
        file.flush()
        os.fsync(file.fileno())
    if (folder / _LATEST).exists():
        (folder / _LATEST).replace(folder / _PREVIOUS)
    (folder / _DRAFT).replace(folder / _LATEST)


def read_checkpoint(folder: Path) -> bytes | None:
    """The contents of the newest whole checkpoint, or None if training has not begun."""
    damaged: list[Path] = []
    for path in filter(Path.exists, (folder / _LATEST, folder / _PREVIOUS)):
        stored = path.read_bytes()
        contents = stored[:-_DIGEST_BYTES]
        if _digest(contents) == stored[-_DIGEST_BYTES:]:
            for newer in damaged:
                say(f"  {newer} is damaged, so training goes back to the checkpoint before it")
                newer.unlink()  # or it would take the whole one's place at the next save
            return contents
        damaged.append(path)
    if damaged:
        raise UserError(
            f"The checkpoint {damaged[0]} is damaged or from another version of frametk, and there is no whole "
            f"one before it. Delete {folder} to train this model from the start."
        )
    return None


def drop_previous_checkpoint(folder: Path) -> None:
    (folder / _PREVIOUS).unlink(missing_ok=True)
