"""Stage 6: the frame model, an overlap detector or a classifier of sound events."""

import numpy as np

from frametk.data.acoustics import Noises
from frametk.detection.classifier import Classifier
from frametk.detection.task import FrameTask, OverlapTask
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.models.network import Shape, with_new_head
from frametk.progress import say
from frametk.training.chunks import StoredSet
from frametk.workflows.steps.training import starting_network, train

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


def run(job: Job) -> None:
    settings = job.config.events or job.config.osd
    assert settings
    training, dev = (
        StoredSet(job.inputs["features"], job.inputs["labels"], name) for name in ("train", "dev")
    )
    extractor = training.extractor
    if job.config.events:
        task_type, labels = FrameTask, read_json(job.inputs["labels"] / "classes.json")
        exclusive, background = _event_outputs(training, settings.loss.output)
    else:
        task_type, labels, exclusive, background = OverlapTask, list(OverlapTask.LABELS), False, True

    shape = Shape.of(extractor, len(labels) + (exclusive and background))
    network = starting_network(job, "frames", settings, shape)
    window_seconds = settings.window_seconds or settings.train.chunk_seconds
    if packed := job.config.start_from:
        before = read_json(packed / "frames" / "frames.json")
        window_seconds = before.pop("window_seconds")
        starts_trained = before == {"labels": labels, "exclusive": exclusive, "background": background}
        if not starts_trained:
            say("  the classes are not the packed model's, so the output layer starts afresh")
            network = with_new_head(network, shape)
    else:
        starts_trained = network.load_pretrained(settings.pretrained_from)
    model = Classifier(network, extractor, window_seconds, labels, exclusive, background)
    noises = (
        Noises.listed_in(job.inputs["prepare"], extractor.sample_rate) if settings.waveform_augment else None
    )
    task = task_type(model, training, dev, noises, settings)
    task.starts_trained = starts_trained
    train(job, settings, task)
    model.save(job.out / "model")
