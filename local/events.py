"""The user's folder of audio with label files, or a small synthetic example of one."""

from pathlib import Path

import numpy as np

from frametk.audio import amplitude, rms, write_audio
from frametk.data.acoustics import Noises
from frametk.data.corpus import Contents, Reading
from frametk.data.folders import read_split_folder
from frametk.data.pauses import fade
from frametk.formats.annotations import write_annotation
from frametk.timeline import Turn

_RATE = 16000
_CLIP_SECONDS = 10
_DURATIONS = {"beep": (0.15, 0.6), "siren": (1.0, 2.5), "knock": (0.1, 0.2), "buzz": (0.5, 1.5)}


def _sound(rng: np.random.Generator, label: str, seconds: float) -> np.ndarray:
    time = np.arange(round(seconds * _RATE)) / _RATE
    if label == "beep":
        return np.sin(2 * np.pi * rng.uniform(1500, 3000) * time)
    if label == "siren":
        hertz = rng.uniform(600, 900) + 250 * np.sin(2 * np.pi * rng.uniform(2, 4) * time)
        return np.sin(2 * np.pi * np.cumsum(hertz) / _RATE)
    if label == "buzz":
        return time * rng.uniform(90, 160) % 1 - 0.5
    return rng.normal(size=len(time)) * np.exp(-3 * time / seconds)


def download(folder: Path, downloads: Path, synthetic_clips: int) -> None:
    """Noise with a few events in it, and Audacity labels: what a user's folder might look like."""
    rng, noises = np.random.default_rng(0), Noises([], _RATE)
    for number in range(synthetic_clips):
        samples = noises.excerpt(rng, _CLIP_SECONDS * _RATE) * amplitude(-45)
        events, end = [], 0.0
        while True:
            label = str(rng.choice(list(_DURATIONS)))
            start, seconds = round(end + rng.uniform(0.3, 1.5), 3), round(rng.uniform(*_DURATIONS[label]), 3)
            if (end := start + seconds) > _CLIP_SECONDS:
                break
            sound, first = fade(_sound(rng, label, seconds), _RATE), round(start * _RATE)
            samples[first : first + len(sound)] += sound / rms(sound) * amplitude(rng.uniform(-42, -25))
            events.append(Turn(start, end, label))
        write_audio(folder / f"clip{number:03}.wav", samples, _RATE)
        write_annotation(folder, f"clip{number:03}", events, _CLIP_SECONDS, "audacity", "events")


def prepare(folder: Path, reading: Reading) -> Contents:
    return Contents(recordings=read_split_folder(folder, reading))
