"""Stage 5, with speaker.from or speaker.hub: a copy of a ready embedder."""

from pathlib import Path

import torch

from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.models.hub import fetch
from frametk.packing.packed import open_embedder
from frametk.progress import say


def _from_hub(name: str) -> Path:
    if name.count("/") < 2:
        raise UserError(f"speaker.hub is '{name}'. Write it as owner/repository/file.onnx.")
    owner, repository, file = name.split("/", 2)
    return fetch(f"{owner}/{repository}", file, "that file, or a packed model, in speaker.from")


def run(job: Job) -> None:
    settings = job.config.speaker
    assert settings
    source = settings.from_ or _from_hub(str(settings.hub))
    embedder = open_embedder(
        source, torch.device("cpu"), job.config.runtime.trust_code, settings.onnx_hop_seconds
    )
    embedder.save(job.out / "model")
    say(f"  embeddings of size {embedder.size}, from {settings.from_ or settings.hub}")
