"""Stage 7: SOND, on profiles from the reference."""

from dataclasses import replace
from typing import cast

import torch

from frametk.detection.classifier import OVERLAP_LABELS
from frametk.diarization.sond.meetings import Meeting
from frametk.diarization.sond.model import SondModel
from frametk.diarization.sond.task import SondTask
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.models.network import Shape
from frametk.models.sond_base import SondNetwork
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.stored import load_embedder
from frametk.training.chunks import StoredSet
from frametk.workflows.steps.training import Start, start, train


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


def run(job: Job) -> None:
    settings, size = job.config.sond, job.config.power_set
    assert settings and size
    embedder = load_embedder(job.inputs["speaker"] / "model", torch.device("cpu"), trust_code=True)
    shape = Shape.of(embedder.extractor, len(OVERLAP_LABELS))
    own = embedder if isinstance(embedder, NetworkEmbedder) else None
    begun = start(job, "sond", settings, shape, encoder=own.network if own else None)
    network = cast(SondNetwork, begun.network)
    model = SondModel(
        network,
        settings.train.chunk_seconds,
        size.max_speakers,
        size.max_overlap,
        decoding=settings.decoding,
        detector_weight=settings.detector_weight,
    )
    if "evidence" not in job.inputs:  # a published model, which is only to be scored
        model.save(job.out / "model")
        return
    meetings = (stored_meetings(job, "train", "held_out"), stored_meetings(job, "dev"))

    # A new speech encoder is a frozen copy of the speaker model, so the stored embeddings stand for it.
    # A packed one has been trained further, and must be run.
    own = own if network.encoder else None
    train(job, settings, SondTask(model, *meetings, settings, own, bool(begun.packed)), begun)
    if own and settings.unfrozen_steps and not begun.packed:
        further = replace(
            settings,
            optim=replace(settings.optim, schedule=None),  # it was made for train.steps
            train=replace(settings.train, steps=settings.unfrozen_steps),
        )
        begun = Start(network, is_trained=True, lr_share=settings.unfrozen_lr_share)
        train(
            replace(job, out=job.out / "unfrozen"),
            further,
            SondTask(model, *meetings, settings, own, unfrozen=True),
            begun,
        )
    model.save(job.out / "model")
