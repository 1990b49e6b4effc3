"""Stage 2: simulated meetings for every set that has voices and no fixed meetings."""

import functools
from pathlib import Path

import numpy as np

from frametk.audio import write_audio
from frametk.data.acoustics import Noises, Rooms
from frametk.data.checks import describe_recordings
from frametk.data.corpus import Recording
from frametk.data.lists import write_recordings
from frametk.data.voices import load_voices
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.formats.annotations import read_annotations
from frametk.progress import say
from frametk.simulation.meetings import Simulator


def _make(simulator: Simulator, folder: Path, seed: tuple[int, int], number: int) -> Recording:
    samples, turns = simulator.meeting(np.random.default_rng([*seed, number]))
    path = folder / "audio" / f"simulated-{folder.name}-{number:05}.wav"
    write_audio(path, samples, simulator.sample_rate)
    return Recording(path.stem, path, turns, len(samples) / simulator.sample_rate)


def run(job: Job) -> None:
    settings, rate = job.config.simulate, job.config.frontend.sample_rate
    patterns = []
    for path in settings.turn_patterns:
        patterns.append(
            [t for t in read_annotations(path, "speakers", job.config.corpus.encoding).values() if t]
        )
        if not patterns[-1]:
            raise UserError(
                f"simulate.turn_patterns: {path} holds no turns. Give RTTM files of real meetings."
            )
    noises = Noises.listed_in(job.inputs["prepare"], rate)
    rooms = Rooms.listed_in(job.inputs["prepare"], rate)

    counts = {
        "train": settings.train_meetings,
        "held_out": settings.held_out_meetings,
        "dev": settings.dev_meetings,
        "test": settings.test_meetings,
    }
    for index, (name, count) in enumerate(counts.items()):
        for_training = name in ("train", "held_out")
        voices = load_voices(job.inputs["voices"] / name, rate)
        is_fixed = not for_training and (job.inputs["prepare"] / "recordings" / name).is_dir()
        if is_fixed or not (voices and count):
            continue
        simulator = Simulator(voices, patterns, noises, rooms, settings, rate, for_training)
        # Dev and test ignore `seed`, so that runs with different seeds are scored on the same meetings.
        make = functools.partial(
            _make, simulator, job.out / name, (job.config.seed if for_training else 0, index)
        )
        meetings = list(job.map(make, range(count), f"Simulating {name}"))
        write_recordings(job.out / name, meetings)
        say(f"  {name}: {describe_recordings(meetings)}")
