"""How well a packed model counts speakers, by their number and the recording's length.

python tests/benchmarks/speaker_counts.py recipes/librispeech/exp/default [dev|test [MODEL]]

The meetings are simulated from the experiment's dev or test voices, with its settings. MODEL replaces its own.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import frametk
from frametk.data.acoustics import Noises, Rooms
from frametk.data.voices import load_voices
from frametk.experiment.experiment import Experiment
from frametk.scoring.der import DiarizationErrors, diarization_errors
from frametk.simulation.meetings import Simulator
from frametk.timeline import labels_of

# Speakers, seconds and meetings.
CASES = (
    (1, 20, 10),
    (2, 20, 10),
    (3, 20, 10),
    (1, 180, 5),
    (4, 180, 5),
    (10, 600, 2),
    (20, 1200, 1),
    (4, 3600, 1),
)


def meetings(folder, split, speakers, seconds, count):
    config = Experiment(folder.parents[1], [f"name={folder.name}"], Path.cwd()).config
    rate, prepared = config.frontend.sample_rate, folder / "stages/prepare"
    settings = replace(config.simulate, meeting_seconds=seconds, min_speakers=speakers, max_speakers=speakers)
    settings = replace(settings, call_share=None)
    simulator = Simulator(
        voices=load_voices(folder / "stages/voices" / split, rate),
        patterns=[],
        noises=Noises([], rate),
        rooms=Rooms.listed_in(prepared, rate),
        settings=settings,
        sample_rate=rate,
        for_training=False,
    )
    return (simulator.meeting(np.random.default_rng([speakers, seconds, number])) for number in range(count))


def main(folder, split="test", model=None):
    folder = Path(folder).resolve()
    model = frametk.load(model or folder / "model")
    rate = model.frame_model().classifier.extractor.sample_rate
    print("speakers | seconds | DER | found/true")
    for case in CASES:
        errors, counts = DiarizationErrors(), []
        for samples, reference in meetings(folder, split, *case):
            turns = model.diarize(samples, rate).turns
            errors += diarization_errors(reference, turns)
            counts.append(f"{len(labels_of(turns))}/{len(labels_of(reference))}")
        print(f"{case[0]} | {case[1]} | {errors.percentages()['der']:.1f} | {' '.join(counts)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
