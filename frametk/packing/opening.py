"""From what a user calls a model to its parts."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from frametk.errors import UserError
from frametk.files import walk_files
from frametk.packing.names import is_packed, is_ready_name
from frametk.packing.packed import PackedModel, SpeakerModel, open_embedder
from frametk.packing.ready import BUILTIN, PretrainedFiles, pretrained_digest
from frametk.progress import say

Location = str | os.PathLike[str]


class Opened(NamedTuple):
    """A diarization model has both `frames` and `speakers`."""

    name: str
    path: Path | None
    digest: Callable[[], str]  # of its weights and settings
    frames: PackedModel | None
    speakers: SpeakerModel | None


def _speakers_of(model: PackedModel) -> SpeakerModel | None:
    return SpeakerModel.knowing_nobody(model.diarizer.embedder, model.strangers) if model.diarizer else None


def _open_path(name: str, path: Path, device: torch.device, trust_code: bool) -> Opened:
    def digest() -> str:
        files = walk_files(path) if path.is_dir() else [path]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    if not is_packed(path):
        return Opened(
            name, path, digest, None, SpeakerModel.knowing_nobody(open_embedder(path, device, trust_code))
        )
    if (path / "profiles.safetensors").exists():
        return Opened(name, path, digest, None, SpeakerModel.load(path, device, trust_code))
    model = PackedModel.load(path, device, trust_code)
    return Opened(name, path, digest, model, _speakers_of(model))


def open_model(
    model: Location | None, embedder: Location | None, device: torch.device, trust_code: bool
) -> Opened:
    if model is not None and not (is_ready_name(model) and model == "pretrained"):
        if embedder:
            raise UserError(
                f"An embedder file is for the model 'pretrained', and {model} has its own. Leave one out."
            )
        return _open_path(
            os.fspath(model), BUILTIN if is_ready_name(model) else Path(model), device, trust_code
        )
    from frametk.models.hub import NotFetched

    try:
        files = PretrainedFiles.fetch(embedder)
    except NotFetched as error:
        if model or embedder:
            raise
        say(
            f"Cannot fetch the 'pretrained' model from the Hugging Face hub ({error.reason}), so 'builtin' runs, "
            "which makes about 1.4 times as many errors on real conversations."
        )
        return _open_path("builtin", BUILTIN, device, trust_code)
    assembled = files.assemble(device)
    return Opened("pretrained", None, lambda: pretrained_digest(embedder), assembled, _speakers_of(assembled))
