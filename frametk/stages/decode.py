"""Stage 8: tune on dev, pack the result, and run that packed model on dev and test.

Each set's folder in sets/ holds its lists, what `detect` found, and an RTTM for each diarization system.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings, write_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json
from frametk.formats.rttm import write_rttm
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.device import choose_device
from frametk.inference.diarization import Decisions, diarize, score_speakers
from frametk.inference.diarization_tuning import DiarizationTuner, oracle_profiles
from frametk.inference.event_tuning import Scored, threshold_curves, tune_events
from frametk.inference.events import EventDecoder, Rule
from frametk.inference.evidence import Evidence
from frametk.inference.frame_model import Classifier
from frametk.inference.packed import Diarizer, PackedModel, load_embedder
from frametk.inference.sond import SondModel
from frametk.progress import say, track
from frametk.timeline import Turn, speech_and_overlap

_EVENT_F1_WEIGHT = 0.25  # enough to keep events whole, without giving up frames for it
_ORACLE = "sond_oracle_profiles"


def _sets(job: Job) -> dict[str, list[Recording]]:
    """Dev first, then the fixed test sets, or else the corpus's own or the simulated one."""
    sources = [job.inputs["prepare"] / "recordings", *filter(None, [job.inputs.get("simulate")])]
    own = {
        split: [r for source in sources for r in read_recordings(source / split)] for split in ("dev", "test")
    }
    fixed = {folder.name: read_recordings(folder) for folder in sorted(job.inputs["test_sets"].glob("*/"))}
    return {"dev": own["dev"], **fixed} if fixed else {name: listed for name, listed in own.items() if listed}


def _untuned_model(job: Job, device: torch.device) -> PackedModel:
    extractor = FeatureExtractor.load(job.inputs["features"])
    classifier = Classifier.load(job.inputs["frames"] / "model", extractor, device, trust_code=True)
    reported = ("speech", "overlap") if job.config.diarize else classifier.labels
    model = PackedModel(
        classifier, EventDecoder(classifier.labels, dict.fromkeys(reported, Rule()), classifier.exclusive)
    )
    if job.config.diarize:
        embedder = load_embedder(job.inputs["speaker"] / "model", device, trust_code=True)
        sond = SondModel.load(job.inputs["sond"] / "model", device, trust_code=True)
        model.diarizer = Diarizer(embedder, sond, Decisions(sond_passes=job.config.diarize.sond_passes))
    return model


def _analyse(
    model: PackedModel, name: str, recordings: Sequence[Recording]
) -> tuple[list[Scored], list[Evidence]]:
    scored, evidence = [], []
    for recording in track(recordings, f"Running the networks on {name}", len(recordings)):
        signal = model.read(recording.audio)
        probabilities = model.classifier(signal)
        reference = speech_and_overlap(recording.turns) if model.diarizer else recording.turns
        scored.append(Scored(probabilities, reference, recording.seconds))
        if model.diarizer:
            evidence.append(
                Evidence.gather(signal, model.diarizer.embedder, probabilities, model.classifier.grid)
            )
    return scored, evidence


def _tune_systems(
    job: Job, diarizer: Diarizer, dev: Sequence[tuple[Recording, Evidence]]
) -> dict[str, Decisions]:
    """Each system gets its own best settings, so that the comparison is fair."""
    assert job.config.score
    tuner = DiarizationTuner(dev, diarizer.sond, job.config.score)
    methods = ("clustering", "clustering_osd", "sond")
    systems = {method: tuner.tune(replace(diarizer.decisions, method=method)) for method in methods}  # type: ignore[arg-type]
    return systems | {_ORACLE: tuner.tune(replace(diarizer.decisions, sond_passes=1), oracle=True)}


def _write_rttms(
    folder: Path,
    sond: SondModel,
    systems: dict[str, Decisions],
    meetings: Sequence[tuple[Recording, Evidence]],
) -> None:
    for system, decisions in systems.items():
        turns: dict[str, list[Turn]] = {}
        for recording, evidence in meetings:
            if system == _ORACLE:
                scores = score_speakers(evidence, oracle_profiles(evidence, recording), sond, decisions)
                turns[recording.id] = scores.turns(evidence, decisions)
            else:
                turns[recording.id], _ = diarize(evidence, sond, decisions)
        write_rttm(folder / f"{system}.rttm", turns)


def run(job: Job) -> None:
    torch.set_num_threads(job.jobs)
    device = choose_device(job.config.runtime.device)
    model, systems = _untuned_model(job, device), {}
    grid = model.classifier.grid

    for name, recordings in _sets(job).items():
        scored, evidence = _analyse(model, name, recordings)
        meetings = list(zip(recordings, evidence, strict=False))
        if name == "dev":
            say("  tuning on dev")
            weight = 0.0 if model.diarizer else _EVENT_F1_WEIGHT
            model.decoder = tune_events(
                model.decoder, model.classifier.background, scored, grid, job.config.detect, weight
            )
            if model.diarizer:
                systems = _tune_systems(job, model.diarizer, meetings)
                model.diarizer.decisions = systems["sond"]
            model.save(job.out / "model")
            model = PackedModel.load(job.out / "model", device, trust_code=True)

        folder = job.out / "sets" / name
        write_recordings(folder, recordings)
        detected = {
            recording.id: [event.turn for event in model.decoder(each.probabilities, grid, each.seconds)]
            for recording, each in zip(recordings, scored, strict=True)
        }
        write_json(folder / "detected.json", detected)
        write_json(folder / "curves.json", threshold_curves(model.decoder, scored, grid))
        if model.diarizer:
            _write_rttms(folder, model.diarizer.sond, systems, meetings)

    trained = [
        name
        for name in ("speaker", "frames", "sond")
        if name in job.inputs and (job.inputs[name] / "training.json").exists()
    ]
    write_json(
        job.out / "training.json", {name: read_json(job.inputs[name] / "training.json") for name in trained}
    )
    rules = {label: asdict(rule) for label, rule in model.decoder.rules.items()}
    oracle = {
        name: {"speech_regions": False, "profiles": name == _ORACLE, "speaker_count": name == _ORACLE}
        for name in systems
    }
    tuned = {"detect": rules, "diarize": {name: asdict(decisions) for name, decisions in systems.items()}}
    write_json(
        job.out / "tuned.json", tuned | {"oracle": oracle, "packed": "sond" if systems else None, "notes": []}
    )
