"""DER of `--channel-speakers` beside that of the mix, on stereo calls made from LibriSpeech.

python tests/benchmarks/channels.py [dev|test] [MODEL...]

Two readers fill the turns of the first minute of each real call, at 8 kHz, with noise 35 dB under them. Each channel
also gets the other's sound, coloured and with a decaying tail. Collar 0, overlap scored, nothing oracle.
"""

import os
import sys
from pathlib import Path

import numpy as np
import scipy.signal

import frametk
from frametk.audio import find_audio, read_audio
from frametk.data.pauses import fade, trim_pauses
from frametk.formats.annotations import read_annotations
from frametk.scoring.diarization import score_diarization
from frametk.timeline import clip_turns, labels_of

DATA = Path(os.environ.get("FRAMETK_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
RATE, SECONDS = 8000, 60
LINES = {  # the leak in dB, its delay in seconds, and the second channel's gain in dB
    "crosstalk at -20 dB": (-20, 0.0, 0),
    "echo at -12 dB after 0.25 s, one side 20 dB quieter": (-12, 0.25, -20),
}


def dry_calls(split):
    readers = iter(sorted((DATA / "LibriSpeech" / split).iterdir()))
    for name, turns in read_annotations(DATA / "conversations" / split, "speakers").items():
        if name.startswith("call"):
            turns, sides = list(clip_turns(turns, [(0, SECONDS)])), np.zeros((2, SECONDS * RATE))
            for side, who in zip(sides, labels_of(turns), strict=True):
                files = find_audio(next(readers))[:5]
                speech = np.concatenate([trim_pauses(read_audio(own, RATE), RATE, 32, 0.1) for own in files])
                speech = np.resize(0.05 * speech / speech.std(), len(side))
                for span in (
                    slice(round(t.start * RATE), round(t.end * RATE)) for t in turns if t.label == who
                ):
                    side[span] = fade(speech[span], RATE)
            yield name, turns, sides


def over_the_line(sides, leak_db, delay_seconds, gain_db):
    rng = np.random.default_rng(0)
    path = rng.normal(size=RATE // 5) * np.exp(-np.arange(RATE // 5) / (0.03 * RATE))
    path = np.append(
        np.zeros(round(delay_seconds * RATE)), path / np.linalg.norm(path) * 10 ** (leak_db / 20)
    )
    leaked = scipy.signal.fftconvolve(sides[::-1], path[None])[:, : sides.shape[1]]
    return (sides + leaked + 0.0009 * rng.normal(size=sides.shape)) * [[1], [10 ** (gain_db / 20)]]


def main(split="test", *names):
    calls = list(dry_calls(split))
    reference = {name: turns for name, turns, _ in calls}
    for model in (frametk.load(name, jobs=1) for name in names or ("builtin", "pretrained")):
        for title, line in LINES.items():
            for by_channel in (True, False):
                found = {
                    name: model.diarize(over_the_line(sides, *line), RATE, channel_speakers=by_channel).turns
                    for name, _, sides in calls
                }
                scores = score_diarization(reference, found)["overall"]
                parts = ", ".join(f"{key} {scores[key]:.1f}" for key in ("der", "miss", "false_alarm"))
                print(f"{model.name}, {title}, {'channels' if by_channel else 'mix'}: {parts}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
