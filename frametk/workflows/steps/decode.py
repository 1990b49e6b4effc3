"""Stage 8: tune on dev, pack the result, and run that packed model on dev and test.

Each set's folder in sets/ holds its lists, what `detect` found, and an RTTM for each diarization system.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings, real_and_simulated, write_recordings
from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.decoding import EventDecoder, Rule
from frametk.detection.tuning import Scored, threshold_curves, tune_events
from frametk.diarization.clustering.base import build_clusterer
from frametk.diarization.evidence import Evidence
from frametk.diarization.naming import speech_of
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.sond.model import SondModel
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.device import choose_device
from frametk.models.threads import threads
from frametk.packing.packed import PackedModel
from frametk.progress import say
from frametk.speaker.stored import load_embedder
from frametk.speaker.voiceprint import Strangers
from frametk.timeline import FrameGrid, clip_turns, labels_of, speech_and_overlap
from frametk.workflows.steps.analyses import analysis
from frametk.workflows.steps.diarization_systems import Meetings, Systems

_EVENT_F1_WEIGHT = 0.25  # enough to keep events whole, without giving up frames for it


def _sets(job: Job) -> dict[str, list[Recording]]:
    """Dev first, then the fixed test sets, or else the corpus's own or the simulated one."""
    own = {split: real_and_simulated(job.inputs, split) for split in ("dev", "test")}
    fixed = {folder.name: read_recordings(folder) for folder in sorted(job.inputs["test_sets"].glob("*/"))}
    return {"dev": own["dev"], **fixed} if fixed else {name: listed for name, listed in own.items() if listed}


def _device(job: Job) -> torch.device:
    return choose_device(job.config.runtime.device)


def _detector(job: Job, reported: Sequence[str] | None = None) -> PackedModel:
    """The frame model with untuned rules, for the `reported` labels or else all."""
    extractor = FeatureExtractor.load(job.inputs["features"], trust_code=True)
    classifier = Classifier.load(job.inputs["frames"] / "model", extractor, _device(job), trust_code=True)
    rules = dict.fromkeys(reported or classifier.labels, Rule())
    return PackedModel(classifier, EventDecoder(classifier.labels, rules, classifier.exclusive))


def _within_regions(scored: Scored, recording: Recording, grid: FrameGrid) -> Scored:
    """Outside a UEM nothing is true and nothing is detected, so that tuning learns nothing there."""
    if recording.regions is None:
        return scored
    labelled = recording.labelled(grid.centres(len(scored.probabilities)))
    reference = [turn for turn in clip_turns(scored.reference, recording.regions) if turn.end > turn.start]
    return Scored(scored.probabilities * labelled[:, None], reference, scored.seconds)


@functools.lru_cache(1)
def _packed(folder: Path, device: str) -> PackedModel:
    """Loaded where it runs, once in each process."""
    return PackedModel.load(folder, choose_device(device), trust_code=True)


def _listen(job: Job, recording: Recording) -> tuple[Scored, Evidence | None]:
    model = _packed(job.out / "model", job.config.runtime.device)
    with threads(job.jobs):
        signal = model.read(recording.audio)
        evidence, probabilities = (
            analysis(job.inputs.get("evidence"), recording.audio, signal, model.diarizer)
            if model.diarizer
            else (None, model.classifier(signal))
        )
    reference = speech_and_overlap(recording.turns) if model.counts_voices else recording.turns
    scored = Scored(probabilities, reference, recording.seconds)
    return _within_regions(scored, recording, model.classifier.grid), evidence


def _analyse(job: Job, name: str, recordings: Sequence[Recording]) -> tuple[list[Scored], Meetings]:
    listen = functools.partial(_listen, job)
    heard = list(job.map(listen, recordings, f"Running the networks on {name}", networks=True))
    meetings = [
        (recording, evidence) for recording, (_, evidence) in zip(recordings, heard, strict=True) if evidence
    ]
    return [scored for scored, _ in heard], meetings


def _write_detections(
    folder: Path, model: PackedModel, recordings: Sequence[Recording], scored: Sequence[Scored]
) -> None:
    grid = model.classifier.grid
    detected = {
        recording.id: [event.turn for event in model.decoder(each.probabilities, grid, each.seconds)]
        for recording, each in zip(recordings, scored, strict=True)
    }
    write_recordings(folder, recordings)
    write_json(folder / "detected.json", detected)
    curves = model.decoder.curves if folder.name == "dev" else threshold_curves(model.decoder, scored, grid)
    write_json(folder / "curves.json", curves)


def _solo_speech(model: PackedModel, meetings: Meetings, rate: int) -> Iterator[tuple[str, np.ndarray]]:
    """Of each speaker who talks alone for a second, in each recording."""
    for recording, evidence in meetings:
        signal, activity = model.read(recording.audio), evidence.activity(recording.turns)
        solo = activity & (activity.sum(axis=1, keepdims=True) == 1)
        for name, frames in zip(labels_of(recording.turns), solo.T, strict=True):
            if frames.sum() >= evidence.grid.frames_in(1.0):
                yield name, speech_of(signal, rate, evidence.grid, frames)


def _training_runs(job: Job) -> dict[str, Any]:
    folders: dict[str, Path] = {
        name: folder for name, folder in job.inputs.items() if name in ("speaker", "frames", "sond")
    }
    folders |= {f"{name}_unfrozen": folder / "unfrozen" for name, folder in folders.items()}
    files = {name: folder / "training.json" for name, folder in folders.items()}
    return {name: read_json(file) for name, file in files.items() if file.exists()}


def _tune_and_decode(job: Job, model: PackedModel, event_f1_weight: float = 0.0) -> None:
    sets = _sets(job)
    everything = [recording for recordings in sets.values() for recording in recordings]
    systems = Systems(job, model.diarizer, everything) if model.diarizer else None

    model.save(job.out / "model")  # untuned as yet, for `_listen`
    scored, meetings = _analyse(job, "dev", sets["dev"])
    say("  tuning on dev")
    classifier = model.classifier
    model.decoder = tune_events(
        model.decoder, classifier.background, scored, classifier.grid, job.config.detect, event_f1_weight
    )
    if model.diarizer and systems:
        model.diarizer.decisions = systems.tune(meetings)
        embedder = model.diarizer.embedder
        speech = _solo_speech(model, meetings, embedder.extractor.sample_rate)
        model.strangers = Strangers.measure(embedder, speech)
    model.save(job.out / "model")
    model = PackedModel.load(job.out / "model", _device(job), trust_code=True)

    for name, recordings in sets.items():
        if name != "dev":
            scored, meetings = _analyse(job, name, recordings)
        _write_detections(job.out / "sets" / name, model, recordings, scored)
        if systems:
            systems.write_rttms(job.out / "sets" / name, meetings)
    _packed.cache_clear()

    tuned: dict[str, Any] = (
        systems.summary() if systems else {"diarize": {}, "oracle": {}, "packed": None, "notes": []}
    )
    for step in ("prepare", "test_sets"):
        tuned["notes"] += read_json(job.inputs[step] / "corpus.json")["caveats"]
    write_json(
        job.out / "tuned.json",
        {"detect": {label: asdict(rule) for label, rule in model.decoder.rules.items()}} | tuned,
    )
    write_json(job.out / "training.json", _training_runs(job))


def decode_events(job: Job) -> None:
    _tune_and_decode(job, _detector(job), _EVENT_F1_WEIGHT)


def decode_overlap(job: Job) -> None:
    _tune_and_decode(job, _detector(job, OVERLAP_LABELS[:2]))


def decode_diarization(job: Job) -> None:
    model, settings, device = _detector(job, OVERLAP_LABELS[:2]), job.config.diarize, _device(job)
    assert settings
    model.diarizer = Diarizer(
        model.classifier,
        load_embedder(job.inputs["speaker"] / "model", device, trust_code=True),
        build_clusterer(settings.clustering),
        SondModel.load(job.inputs["sond"] / "model", device, trust_code=True)
        if "sond" in job.inputs
        else None,
        analysis=settings.analysis,
        first_pass=settings.first_pass,
        assignment=settings.assignment,
    )
    with threads(job.jobs):  # for SOND and the strangers' voices, as in `frametk diarize`
        _tune_and_decode(job, model)
