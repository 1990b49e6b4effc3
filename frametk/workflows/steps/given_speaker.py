"""Stage 5, with speaker.from or speaker.hub: a copy of a ready embedder."""

import torch

from frametk.experiment.experiment import Job
from frametk.packing.packed import open_embedder
from frametk.packing.ready import hub_embedder
from frametk.progress import say


def run(job: Job) -> None:
    settings = job.config.speaker
    assert settings
    source = settings.from_ or hub_embedder(str(settings.hub))
    embedder = open_embedder(
        source, torch.device("cpu"), job.config.runtime.trust_code, settings.onnx_hop_seconds
    )
    embedder.save(job.out / "model")
    say(f"  embeddings of size {embedder.size}, from {settings.from_ or settings.hub}")
