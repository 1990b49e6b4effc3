"""Arithmetic on samples in memory."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

INT16_SCALE = 32768.0


def resampled(
    blocks: Iterable[np.ndarray], rate: int, new_rate: int, channels: int = 0
) -> Iterator[np.ndarray]:
    """Blocks of (samples,) or, if `channels` is given, of (samples, channels)."""
    if rate == new_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, new_rate, channels or 1)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.zeros((0, channels) if channels else 0, np.float32), last=True)


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Play faster or slower, which moves the pitch and the formants too."""
    return samples if speed == 1 else soxr.resample(samples, speed, 1.0, quality="MQ")


def rms(samples: np.ndarray) -> float:
    """Never zero, so that it can divide."""
    return max(float(np.sqrt(np.square(samples).sum() / max(len(samples), 1))), 1e-9)


def amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def as_int16(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * INT16_SCALE), -INT16_SCALE, INT16_SCALE - 1).astype(np.int16)
