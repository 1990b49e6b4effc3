"""Stage 7: SOND, on profiles from the reference."""

import shutil

import numpy as np

from frametk.data.corpus import Recording
from frametk.experiment.experiment import Job
from frametk.inference.device import choose_device
from frametk.inference.frame_model import Classifier
from frametk.inference.packed import load_embedder
from frametk.inference.sond import SondModel
from frametk.models.network import Shape
from frametk.stages.training import starting_network, train
from frametk.tasks.chunks import StoredSet
from frametk.tasks.sond import SondTask, gather_meetings

_MOST_SEEN_SECONDS = 4 * 3600.0


def _training_meetings(training: StoredSet, held_out: StoredSet) -> list[tuple[StoredSet, Recording]]:
    """The real meetings, and those of held-out voices or, failing these, some of the other simulated ones."""
    real = [recording for recording in training.recordings if not recording.id.startswith("simulated-")]
    simulated = [recording for recording in training.recordings if recording.id.startswith("simulated-")]
    count = 1 + int(
        np.searchsorted(np.cumsum([recording.seconds for recording in simulated]), _MOST_SEEN_SECONDS)
    )
    unseen = [(held_out, recording) for recording in held_out.recordings]
    return [(training, recording) for recording in real] + (
        unseen or [(training, r) for r in simulated[:count]]
    )


def run(job: Job) -> None:
    settings, size = job.config.sond, job.config.power_set
    assert settings and size
    training, held_out, dev = (
        StoredSet(job.inputs["features"], job.inputs["labels"], name) for name in ("train", "held_out", "dev")
    )
    device = choose_device(job.config.runtime.device)
    embedder = load_embedder(job.inputs["speaker"] / "model", device, trust_code=True)
    osd = Classifier.load(job.inputs["frames"] / "model", dev.extractor, device, trust_code=True)
    network = starting_network(
        job, "sond", settings, Shape(dev.extractor.sample_rate, 1, embedder.size, len(osd.labels))
    )
    model = SondModel(network, settings.train.chunk_seconds, size.max_speakers, size.max_overlap)

    scratch = job.out / "evidence"
    meetings = gather_meetings(_training_meetings(training, held_out), embedder, osd, scratch)
    dev_meetings = gather_meetings([(dev, recording) for recording in dev.recordings], embedder, osd, scratch)
    train(job, settings, SondTask(model, meetings, dev_meetings, settings))
    model.save(job.out / "model")
    shutil.rmtree(scratch)
