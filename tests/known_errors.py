"""A few recordings whose errors are known, and stage 8's output for them."""

import shutil

import numpy as np
from support import RATE, config_of

from frametk.audio import write_audio
from frametk.data.corpus import Recording
from frametk.data.lists import write_recordings
from frametk.experiment.experiment import Job
from frametk.files import write_json
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn, speech_and_overlap
from frametk.workflows.steps import score

SECONDS = 20
OVERLAP_HERTZ = 1000
NAMES = [f"meeting{number}" for number in range(6)]


def reference_of(number):
    """A speaks for 16 s. From 10 s on, B speaks over them for 1 s in the first meeting and 6 s in the last."""
    return [Turn(1, 17, "A"), Turn(10, 11 + number, "B")]


REFERENCE = {name: reference_of(number) for number, name in enumerate(NAMES)}
# Of 117 s, it misses the 21 s of overlap and 3 s of speech.
DEAF_TO_OVERLAP = {name: [Turn(1.5, 17, "x")] for name in NAMES}


def write_meeting(path, turns):
    """The first speaker is a low tone, and the second a higher one."""
    time = np.arange(SECONDS * RATE) / RATE
    tones = [
        0.01 * np.sin(2 * np.pi * hertz * time) * ((time >= start) & (time < end))
        for (start, end, _), hertz in zip(turns, (300, OVERLAP_HERTZ), strict=True)
    ]
    write_audio(path, sum(tones), RATE)


def run_stage_9(folder, systems, *overrides, regions=None, step=score.score_diarization, **tuned):
    """`systems` holds each one's turns. The first is packed, and the second has oracle profiles.

    With `regions`, dev keeps to them, and a test set has the same recordings whole.
    """
    decoded, out = folder / "decode", folder / "out"
    recordings = []
    for name, turns in REFERENCE.items():
        write_meeting(audio := folder / f"{name}.wav", turns)
        recordings.append(Recording(name, audio, turns, SECONDS, regions))
    write_recordings(listed := decoded / "sets/dev", recordings)
    for name, output in systems.items():
        write_rttm(listed / f"{name}.rttm", output)
    packed = next(iter(systems))
    detected = {name: speech_and_overlap(own) for name, own in systems[packed].items()}
    curves = {"speech": [[0.5, 1, 1, 1]], "overlap": []}
    if step is score.score_events:  # the speakers are the classes, and all that is found is called A
        detected, curves = {name: [(*t[:2], "A") for t in own] for name, own in detected.items()}, {"A": []}
    write_json(listed / "detected.json", detected)
    write_json(listed / "curves.json", curves)
    if regions:
        shutil.copytree(listed, decoded / "sets/test", ignore=shutil.ignore_patterns("regions.json", "uem"))
    made = {
        "detect": {label: {"threshold": 0.5} for label in ("speech", "overlap")},
        "diarize": {name: {} for name in systems},
        "oracle": {name: {"profiles": number == 1} for number, name in enumerate(systems)},
        "packed": packed,
        "notes": [],
    }
    write_json(decoded / "tuned.json", made | tuned)
    history = [{"step": step, "train": {"loss": 1 / step}, "dev": {"der": 9 / step}} for step in (1, 2)]
    write_json(
        decoded / "training.json", {"sond": {"parameters": 7, "step": 2, "best_step": 2, "history": history}}
    )
    write_json(decoded / "inputs.json", {"seed": 0, "corpus.dir": str(folder / "corpus")})
    out.mkdir()
    step(Job(config_of("demo", *overrides), {"decode": decoded}, out, folder))
    return out
