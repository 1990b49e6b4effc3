"""Bringing speech to one level, so that a recording's gain changes no answer about its speakers."""

import numpy as np

from frametk.audio import amplitude
from frametk.data.spool import Spool

_FRAME_SECONDS = 0.1
_LOUD_DBFS = -24.0
_MOST_GAIN_DB = 45.0  # more would turn the last bit of a silent recording into a sound
_SOUNDING_DB = 30.0  # under the loudest frames; long silences then have no say
_FRAMES_AT_ONCE = 600


def _powers(samples: np.ndarray, size: int) -> np.ndarray:
    """Of each whole frame, without its constant part."""
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.einsum("ij,ij->i", frames, frames) / size - np.square(frames.mean(axis=1))


def level_gain(samples: np.ndarray | Spool, sample_rate: int) -> float:
    """The factor that puts the loud frames at a fixed level."""
    size = min(round(_FRAME_SECONDS * sample_rate), len(samples))
    if not size:
        return 1.0
    step = _FRAMES_AT_ONCE * size
    powers = np.concatenate([_powers(samples[at : at + step], size) for at in range(0, len(samples), step)])
    sounding = powers[powers >= np.quantile(powers, 0.99) / amplitude(_SOUNDING_DB) ** 2]
    loud = np.sqrt(max(float(np.quantile(sounding, 0.9)) if len(sounding) else 0.0, 1e-20))
    return float(min(amplitude(_LOUD_DBFS) / loud, amplitude(_MOST_GAIN_DB)))


def levelled(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    return samples * np.float32(level_gain(samples, sample_rate))
