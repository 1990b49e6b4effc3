"""Stage 7: SOND, on profiles from the reference."""

from dataclasses import replace
from typing import cast

import torch

from frametk.detection.task import OverlapTask
from frametk.diarization.sond.meetings import Meeting
from frametk.diarization.sond.model import SondModel
from frametk.diarization.sond.task import SondTask
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.models.network import Shape
from frametk.models.sond_base import SondNetwork
from frametk.packing.packed import load_embedder
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.training.chunks import StoredSet
from frametk.workflows.steps.training import starting_network, train


def stored_meetings(job: Job, *subsets: str) -> list[Meeting]:
    folder, meetings = job.inputs["evidence"], []
    entries = read_json(folder / "meetings.json")
    for subset in subsets:
        source = StoredSet(job.inputs["features"], job.inputs["labels"], subset)
        meetings += [
            Meeting(source, r, folder, entries[subset][r.id])
            for r in source.recordings
            if r.id in entries[subset]
        ]
    if not any(meeting.heard for meeting in meetings):
        raise UserError(f"Nobody speaks in the {subsets[0]} meetings. Check their labels.")
    return [meeting for meeting in meetings if meeting.heard]


def _start_encoder(job: Job, network: SondNetwork, embedder: Embedder) -> NetworkEmbedder:
    assert network.encoder
    if not isinstance(embedder, NetworkEmbedder) or embedder.network.spec != network.spec["encoder"]:
        raise UserError(
            "This SOND's speech encoder starts from the speaker model, so speaker.from must be a ResNet with the "
            "settings in speaker.model. Match them, or use sond/model=compact, which takes any embedder."
        )
    if not job.config.start_from:
        network.encoder.load_state_dict(embedder.network.state_dict())
    return embedder


def run(job: Job) -> None:
    settings, size = job.config.sond, job.config.power_set
    assert settings and size
    embedder = load_embedder(job.inputs["speaker"] / "model", torch.device("cpu"), trust_code=True)
    shape = Shape.of(embedder.extractor, len(OverlapTask.LABELS))
    network = cast(SondNetwork, starting_network(job, "sond", settings, shape))
    model = SondModel(network, settings.train.chunk_seconds, size.max_speakers, size.max_overlap)
    started_from = _start_encoder(job, network, embedder) if network.encoder else None
    meetings = (stored_meetings(job, "train", "held_out"), stored_meetings(job, "dev"))

    # A fine-tuned encoder has left the speaker model behind, so the stored embeddings no longer stand for it.
    is_tuned = bool(job.config.start_from)
    task = SondTask(model, *meetings, settings, started_from if is_tuned else None)
    task.starts_trained = is_tuned
    train(job, settings, task)
    if started_from and settings.unfrozen_steps and not is_tuned:
        task = SondTask(model, *meetings, settings, started_from)
        task.starts_trained = True
        optim = replace(settings.optim, lr=settings.optim.lr * settings.unfrozen_lr_share)
        unfrozen = replace(
            settings, optim=optim, train=replace(settings.train, steps=settings.unfrozen_steps)
        )
        train(replace(job, out=job.out / "unfrozen"), unfrozen, task)
    model.save(job.out / "model")
