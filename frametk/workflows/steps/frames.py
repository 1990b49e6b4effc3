"""Stage 6: the frame model, an overlap detector or a classifier of sound events."""

from dataclasses import replace

import numpy as np

from frametk.data.acoustics import Noises, Rooms
from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.settings import Frames
from frametk.detection.task import FrameTask, OverlapTask
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.models.network import Shape
from frametk.models.ssl_network import SslNetwork
from frametk.progress import say
from frametk.training.chunks import StoredSet
from frametk.workflows.steps.training import start, train

# A smaller share of unlabelled frames is taken as slack between the labels of a task such as phones.
_LEAST_BACKGROUND_SHARE = 0.002


def _event_outputs(training: StoredSet, output: str) -> tuple[bool, bool]:
    """Whether the classes exclude each other, and whether there is a background."""
    frames = unlabelled = overlapped = 0
    for activity in training.labelled_activity():
        active = activity.sum(axis=1)
        frames += len(active)
        unlabelled += int(np.sum(active == 0))
        overlapped += int(np.sum(active > 1))
    if overlapped and output == "softmax":
        raise UserError(
            f"Classes overlap in {overlapped} training frames, and a softmax can keep only one. "
            "Set events.loss.output=auto."
        )
    exclusive, background = (
        not overlapped and output != "sigmoid",
        unlabelled > _LEAST_BACKGROUND_SHARE * frames,
    )
    say(
        f"  {'one class' if exclusive else 'any classes'} a frame, {'with' if background else 'without'} background"
    )
    return exclusive, background


def _stored_sets(job: Job) -> tuple[StoredSet, StoredSet]:
    features, labels = job.inputs["features"], job.inputs["labels"]
    return StoredSet(features, labels, "train"), StoredSet(features, labels, "dev")


def _train(
    job: Job,
    settings: Frames,
    task_type: type[FrameTask],
    sets: tuple[StoredSet, StoredSet],
    labels: list[str],
    exclusive: bool,
    background: bool,
) -> None:
    extractor = sets[0].extractor
    shape = Shape.of(extractor, len(labels) + (exclusive and background))
    outputs = {"labels": labels, "exclusive": exclusive, "background": background}
    begun = start(job, "frames", settings, shape, outputs, front_end=extractor.front_end)
    window_seconds = settings.window_seconds or settings.train.chunk_seconds
    if begun.packed:
        window_seconds = read_json(begun.packed / "frames.json")["window_seconds"]
    model = Classifier(begun.network, extractor, window_seconds, labels, exclusive, background)
    trained = model
    if isinstance(network := begun.network, SslNetwork) and network.ssl.is_precomputed and not begun.packed:
        trained = replace(model, network=network.on_features(), extractor=extractor)
        if settings.waveform_augment:
            say("  waveform_augment is off, as the features are stored; frontend.precompute=false applies it")
            settings = replace(settings, waveform_augment=None)
    prepared, rate = job.inputs["prepare"], extractor.sample_rate
    noises = Noises.listed_in(prepared, rate) if settings.waveform_augment else None
    train(job, settings, task_type(trained, *sets, noises, settings, Rooms.listed_in(prepared, rate)), begun)
    model.save(job.out / "model")


def train_overlap(job: Job) -> None:
    assert job.config.osd
    labels = list(OVERLAP_LABELS)
    _train(job, job.config.osd, OverlapTask, _stored_sets(job), labels, exclusive=False, background=True)


def train_events(job: Job) -> None:
    assert job.config.events
    sets, labels = _stored_sets(job), read_json(job.inputs["labels"] / "classes.json")
    outputs = _event_outputs(sets[0], job.config.events.loss.output)
    _train(job, job.config.events, FrameTask, sets, labels, *outputs)
