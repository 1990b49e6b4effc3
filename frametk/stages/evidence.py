"""Stage 7: what the embedder and the overlap detector make of the meetings that SOND learns from."""

import numpy as np
import torch

from frametk.audio import read_audio
from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings
from frametk.experiment.experiment import Job
from frametk.files import write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.device import choose_device
from frametk.inference.frame_model import Classifier, Signal
from frametk.inference.packed import load_embedder
from frametk.progress import track
from frametk.tasks.sond_meetings import store_evidence

_MOST_SEEN_SECONDS = 4 * 3600.0


def _meetings(job: Job) -> dict[str, list[Recording]]:
    """Dev, the real meetings, and those of held-out voices or, failing these, some of the other simulated ones."""
    sets = {name: read_recordings(job.inputs["features"] / name) for name in ("train", "held_out", "dev")}
    simulated = read_recordings(job.inputs["simulate"] / "train") if "simulate" in job.inputs else []
    kept = 1 + int(np.searchsorted(np.cumsum([each.seconds for each in simulated]), _MOST_SEEN_SECONDS))
    left_out = {recording.id for recording in simulated[0 if sets["held_out"] else kept :]}
    return sets | {"train": [recording for recording in sets["train"] if recording.id not in left_out]}


def run(job: Job) -> None:
    torch.set_num_threads(job.jobs)
    device, extractor = (
        choose_device(job.config.runtime.device),
        FeatureExtractor.load(job.inputs["features"]),
    )
    embedder = load_embedder(job.inputs["speaker"] / "model", device, trust_code=True)
    osd = Classifier.load(job.inputs["frames"] / "model", extractor, device, trust_code=True)
    entries: dict[str, dict[str, object]] = {}
    for subset, recordings in _meetings(job).items():
        entries[subset] = {}
        for recording in track(recordings, f"Embedding {subset}", len(recordings)):
            signal = Signal(read_audio(recording.audio, extractor.sample_rate), extractor)
            entries[subset][recording.id] = store_evidence(
                signal, embedder, osd, job.out, subset, recording.id
            )
    write_json(job.out / "meetings.json", entries)
