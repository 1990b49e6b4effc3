"""Bringing speech to one level, so that a recording's gain changes no answer about its speakers."""

import numpy as np

from frametk.audio.samples import amplitude
from frametk.audio.spool import Spool

FRAME_SECONDS = 0.1
_LOUD_DBFS = -24.0
_MOST_GAIN_DB = 45.0  # more would turn the last bit of a silent recording into a sound
_SOUNDING_DB = 30.0  # under the loudest frames; long silences then have no say
_FRAMES_AT_ONCE = 600


def frame_samples(sample_rate: int) -> int:
    return round(FRAME_SECONDS * sample_rate)


def frame_powers(samples: np.ndarray, size: int) -> np.ndarray:
    """Of each whole frame, without its constant part."""
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.einsum("ij,ij->i", frames, frames) / size - np.square(frames.mean(axis=1))


def gain_for(powers: np.ndarray) -> float:
    """The factor that puts the loud frames at a fixed level."""
    if not len(powers):
        return 1.0
    sounding = powers[powers >= np.quantile(powers, 0.99) / amplitude(_SOUNDING_DB) ** 2]
    loud = np.sqrt(max(float(np.quantile(sounding, 0.9)) if len(sounding) else 0.0, 1e-20))
    return float(min(amplitude(_LOUD_DBFS) / loud, amplitude(_MOST_GAIN_DB)))


def level_gain(samples: np.ndarray | Spool, sample_rate: int) -> float:
    if not (size := min(frame_samples(sample_rate), len(samples))):
        return 1.0
    step = _FRAMES_AT_ONCE * size
    return gain_for(
        np.concatenate([frame_powers(samples[at : at + step], size) for at in range(0, len(samples), step)])
    )


def levelled(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    return samples * np.float32(level_gain(samples, sample_rate))
