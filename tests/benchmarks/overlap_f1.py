"""Overlap F1 of the librispeech recipe's OSD, without training SOND on it.

tests/benchmarks/real_speech.sh --stop-stage 6 name=bigru osd/model=bigru
python tests/benchmarks/overlap_f1.py default bigru
"""

import sys
from pathlib import Path

from frametk.data.lists import read_recordings
from frametk.detection.classifier import Classifier
from frametk.detection.decoding import EventDecoder, Rule
from frametk.detection.tuning import Scored, threshold_curves, tune_events
from frametk.experiment.config import load_config
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.device import choose_device
from frametk.scoring.events import score_events
from frametk.timeline import speech_and_overlap

RECIPE = Path(__file__).resolve().parents[2] / "recipes" / "librispeech"


def run_on(model, folder):
    scored = []
    for recording in read_recordings(folder):
        signal = Signal.from_file(recording.audio, model.extractor, level=True)
        overlap = [turn for turn in speech_and_overlap(recording.turns) if turn.label == "overlap"]
        scored.append(Scored(model(signal), overlap, recording.seconds))
    return scored


def report(name):
    stages = RECIPE / "exp" / name / "stages"
    extractor = FeatureExtractor.load(stages / "features")
    model = Classifier.load(stages / "frames" / "model", extractor, choose_device("auto"), trust_code=False)
    plain = EventDecoder(model.labels, {"overlap": Rule()}, exclusive=False)
    dev = run_on(model, stages / "features" / "dev")
    tuned = tune_events(plain, True, dev, model.grid, load_config(RECIPE, []).detect, event_weight=0)
    for folder in sorted((stages / "test_sets").glob("*/")):
        scored = dict(enumerate(run_on(model, folder)))
        reference = {str(number): each.reference for number, each in scored.items()}
        found = {
            str(n): [e.turn for e in tuned(s.probabilities, model.grid, s.seconds)] for n, s in scored.items()
        }
        f1 = score_events(reference, found)["overall"]["frame_f1"]
        best = max(threshold_curves(plain, list(scored.values()), model.grid)["overlap"], key=lambda p: p.f1)
        print(
            f"{name}, {folder.name}: {f1:.3f} as tuned on dev; {best.f1:.3f} at its best threshold, {best.threshold}"
        )


if __name__ == "__main__":
    for experiment in sys.argv[1:]:
        report(experiment)
