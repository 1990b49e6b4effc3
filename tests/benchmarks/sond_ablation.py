"""What each of SOND's augmentations is worth on dev, after tests/benchmarks/real_speech.sh.

python tests/benchmarks/sond_ablation.py [STEPS]

Each row trains on the stored evidence and decodes with the default experiment's decisions.
"""

import contextlib
import io
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from frametk.data.lists import read_recordings
from frametk.diarization.pipeline import Decisions, Given
from frametk.diarization.sond.model import SondModel
from frametk.experiment.experiment import Experiment, Job
from frametk.files import read_json
from frametk.packing.packed import PackedModel
from frametk.scoring.der import DiarizationErrors, diarization_errors
from frametk.workflows.steps import sond

RECIPE = Path(__file__).resolve().parents[2] / "recipes" / "librispeech"
OFF = {
    "profile_noise": 0.0,
    "profile_blend_probability": 0.0,
    "profile_split_probability": 0.0,
    "profile_merge_probability": 0.0,
    "absent_speakers": 0,
    "shuffle_speakers": False,
    "spec_augment": None,
}
ROWS = {"everything": {}, **{f"no {key}": {key: value} for key, value in OFF.items()}, "nothing": OFF}


def main(steps=200):
    config, folder = Experiment(RECIPE, [], RECIPE).config, RECIPE / "exp/default"
    inputs = {name: folder / "stages" / name for name in ("features", "labels", "speaker", "evidence")}
    decisions = Decisions(**read_json(folder / "stages/decode/tuned.json")["diarize"]["sond"])
    packed = PackedModel.load(folder / "model", torch.device("cpu")).diarizer
    references = [recording.turns for recording in read_recordings(inputs["features"] / "dev")]
    short = replace(config.sond, train=replace(config.sond.train, steps=int(steps), evaluations=1))
    print("augmentation | DER | DER with oracle profiles")
    for title, changes in ROWS.items():
        with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
            job = Job(replace(config, sond=replace(short, **changes)), inputs, Path(out), RECIPE)
            sond.run(job)
            model = SondModel.load(Path(out) / "model", torch.device("cpu"), trust_code=False)
            oracle = read_json(Path(out) / "training.json")["best_metrics"]["der"]
        errors, diarizer = DiarizationErrors(), replace(packed, sond=model, decisions=decisions)
        for meeting, reference in zip(sond.stored_meetings(job, "dev"), references, strict=True):
            evidence = replace(meeting.evidence(), settings=diarizer.analysis)
            errors += diarization_errors(reference, diarizer.turns(evidence, Given()))
        print(f"{title} | {errors.percentages()['der']:.2f} | {oracle:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
