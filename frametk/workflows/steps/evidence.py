"""Stage 7: what the embedder and the overlap detector make of the meetings that SOND learns from."""

import functools
from pathlib import Path

import numpy as np

from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings
from frametk.detection.classifier import Classifier
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.sond.meetings import store_evidence
from frametk.experiment.experiment import Job
from frametk.files import write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.device import choose_device
from frametk.models.threads import threads
from frametk.speaker.embedder import Embedder
from frametk.speaker.stored import load_embedder
from frametk.workflows.steps.analyses import keep_analysis

_MOST_SEEN_SECONDS = 4 * 3600.0


def _meetings(job: Job) -> dict[str, list[Recording]]:
    """Dev, and the held-out meetings, on which the other networks err as they will on new audio.

    Without real ones among those, the real training meetings stand in. Without any, some simulated ones do too.
    """
    sets = {name: read_recordings(job.inputs["features"] / name) for name in ("train", "held_out", "dev")}
    if (job.inputs["prepare"] / "recordings" / "held_out").is_dir():
        return sets | {"train": []}
    simulated = read_recordings(job.inputs["simulate"] / "train") if "simulate" in job.inputs else []
    kept = 1 + int(np.searchsorted(np.cumsum([each.seconds for each in simulated]), _MOST_SEEN_SECONDS))
    left_out = {recording.id for recording in simulated[0 if sets["held_out"] else kept :]}
    return sets | {"train": [recording for recording in sets["train"] if recording.id not in left_out]}


@functools.lru_cache(1)
def _models(features: Path, speaker: Path, frames: Path, device_name: str) -> tuple[Classifier, Embedder]:
    """Loaded where they run, once in each process."""
    device, extractor = choose_device(device_name), FeatureExtractor.load(features, trust_code=True)
    embedder = load_embedder(speaker / "model", device, trust_code=True)
    return Classifier.load(frames / "model", extractor, device, trust_code=True), embedder


def _embed(job: Job, subset: str, recording: Recording) -> dict[str, object]:
    folders = (job.inputs[name] for name in ("features", "speaker", "frames"))
    diarizer = Diarizer(*_models(*folders, job.config.runtime.device), analysis=job.config.diarize.analysis)
    with threads(job.jobs):
        signal = Signal.from_file(recording.audio, diarizer.detector.extractor, level=True)
        evidence, probabilities = diarizer.analyse(signal)
    if subset == "dev":
        keep_analysis(job.out, recording.audio, evidence, probabilities)
    return store_evidence(recording, signal.gain, evidence, job.out, subset)


def run(job: Job) -> None:
    entries = {}
    for subset, recordings in _meetings(job).items():
        stored = job.map(
            functools.partial(_embed, job, subset), recordings, f"Embedding {subset}", networks=True
        )
        entries[subset] = {recording.id: entry for recording, entry in zip(recordings, stored, strict=True)}
    _models.cache_clear()
    write_json(job.out / "meetings.json", entries)
