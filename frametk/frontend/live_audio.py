"""The layout, polarity and level of audio that arrives in pieces, judged by what has come so far."""

import numpy as np
from numpy.typing import ArrayLike

from frametk.audio import MOST_CHANNELS
from frametk.audio.channels import Polarity
from frametk.audio.levels import FRAME_SECONDS, frame_powers, frame_samples, gain_for
from frametk.errors import UserError
from frametk.frontend.sources import as_array, upright

_POLARITY_SAMPLES = 256  # a shorter piece is judged with those before it, or any channels could look opposed
_REMEMBERED_LEVEL_FRAMES = round(3600 / FRAME_SECONDS)


def as_piece(samples: ArrayLike) -> np.ndarray:
    """(samples, channels)."""
    array = as_array(samples)
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 1 <= array.shape[1] <= MOST_CHANNELS):
        raise UserError(f"A stream takes (samples,) or (samples, channels), and not {array.shape}.")
    return array if array.ndim == 2 else array[:, None]


class LiveChannels:
    """Puts inverted channels right, by all the audio so far."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._polarity, self._latest = Polarity(count), np.zeros((0, count), np.float32)

    def upright(self, array: np.ndarray) -> np.ndarray:
        heard = np.concatenate([self._latest, array])
        if len(array) and len(heard) >= _POLARITY_SAMPLES:
            self._polarity.listen([heard[-max(len(array), _POLARITY_SAMPLES) :]])
        self._latest = heard[-_POLARITY_SAMPLES:].copy()
        return upright(array, self._polarity)


class LiveLevel:
    """The gain that the last hour would get as a recording."""

    def __init__(self, sample_rate: int) -> None:
        self._size, self._heard = frame_samples(sample_rate), 0
        self._powers = np.zeros(0, np.float32)

    def gain(self, samples: np.ndarray, position: int) -> float:
        """`samples` lie at `position` in the stream, and reach back to those heard before."""
        powers = frame_powers(samples[self._heard - position :], self._size)
        self._heard += len(powers) * self._size
        self._powers = np.append(self._powers, powers)[-_REMEMBERED_LEVEL_FRAMES:]
        return gain_for(self._powers)
