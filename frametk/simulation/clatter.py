"""The sounds of a room that are not speech: knocks, rustles, breaths, squeaks and bursts of noise.

A detector that has heard only steady noise learns that whatever changes is a voice.
"""

import numpy as np
from scipy import fft

from frametk.audio import amplitude, rms
from frametk.data.acoustics import Noises, log_uniform, random_gains

_SOUNDS_PER_SECOND = (0.1, 1.0)
_LEVEL_DB = (-24.0, -2.0)  # a meeting's usual one, against its speech
_LEVEL_SPREAD_DB = 6.0


def _times(seconds: float, sample_rate: int) -> np.ndarray:
    return np.arange(fft.next_fast_len(round(seconds * sample_rate), real=True)) / sample_rate


def _wander(rng: np.random.Generator, times: np.ndarray, knots_per_second: float) -> np.ndarray:
    """A random curve with a deviation of about 1."""
    knots = np.linspace(0, times[-1], 2 + int(times[-1] * knots_per_second))
    return np.interp(times, knots, rng.normal(size=len(knots)))


def _swell(rng: np.random.Generator, times: np.ndarray) -> np.ndarray:
    share = times / times[-1]
    return share ** rng.uniform(0, 1.5) * (1 - share) ** rng.uniform(0, 1.5)


def _coloured(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    spectrum = fft.rfft(samples)
    gains = random_gains(rng, len(spectrum), rng.uniform(3, 9), rng.uniform(-9, 3))
    return fft.irfft(spectrum * gains, len(samples))


def _knocks(rng: np.random.Generator, sample_rate: int) -> np.ndarray:
    """One object, struck once or several times: a cup, a pen, keys, steps."""
    ring_seconds = log_uniform(rng, 0.003, 0.08)
    times = _times(6 * ring_seconds, sample_rate)
    modes = np.exp(rng.uniform(np.log(60), np.log(0.45 * sample_rate), (rng.integers(1, 7), 1)))
    thud = _coloured(rng, rng.normal(size=len(times)))
    knock = thud / rms(thud) + rng.uniform(0, 2) * np.sin(2 * np.pi * modes * times).sum(axis=0)
    knock *= np.exp(-times / ring_seconds)
    gaps = log_uniform(rng, 0.04, 0.5) * rng.uniform(0.5, 1.5, rng.geometric(0.3) - 1)
    starts = (np.cumsum([0, *gaps]) * sample_rate).astype(int)
    sound = np.zeros(starts[-1] + len(knock))
    for start in starts:
        sound[start : start + len(knock)] += knock * amplitude(rng.normal(0, 4))
    return sound


def _rustle(rng: np.random.Generator, sample_rate: int) -> np.ndarray:
    """Smooth, it is a breath. Rough, it is paper, cloth or a hand on the microphone."""
    times = _times(log_uniform(rng, 0.15, 3.0), sample_rate)
    roughness = rng.uniform(0, 1.3) * _wander(rng, times, log_uniform(rng, 3, 300))
    first, second = (_coloured(rng, rng.normal(size=len(times))) for _ in range(2))
    changing = second / rms(second) * rng.uniform(0, 1) * _wander(rng, times, log_uniform(rng, 1, 10))
    return (first / rms(first) + changing) * _swell(rng, times) * np.exp(roughness)


def _squeak(rng: np.random.Generator, sample_rate: int) -> np.ndarray:
    """A chair, a marker or a beep. It is higher than a voice, which must not be taught as silence."""
    times = _times(log_uniform(rng, 0.05, 1.0), sample_rate)
    glide = rng.uniform(0, 0.15) * _wander(rng, times, log_uniform(rng, 2, 40))
    hertz = log_uniform(rng, 600, 0.25 * sample_rate) * np.exp(glide)
    harmonics = np.arange(1, 5)[:, None]
    partials = np.sin(2 * np.pi * harmonics * hertz.cumsum() / sample_rate) * (
        harmonics * hertz < sample_rate / 2
    )
    return rng.uniform(0, 1, len(harmonics)) ** 2 @ partials * _swell(rng, times)


def _sound(rng: np.random.Generator, noises: Noises, sample_rate: int) -> np.ndarray:
    kind = rng.choice(4, p=(0.35, 0.35, 0.1, 0.2))
    if kind < 3:
        return (_knocks, _rustle, _squeak)[kind](rng, sample_rate)
    times = _times(log_uniform(rng, 0.2, 4.0), sample_rate)
    return noises.excerpt(rng, len(times)) * _swell(rng, times)


def clatter(rng: np.random.Generator, samples: int, noises: Noises, sample_rate: int) -> np.ndarray:
    """That many samples of scattered sounds, to go with speech whose root mean square is 1."""
    track, level_db = np.zeros(samples, np.float32), rng.uniform(*_LEVEL_DB)
    for _ in range(rng.poisson(log_uniform(rng, *_SOUNDS_PER_SECOND) * samples / sample_rate)):
        first = int(rng.integers(samples))
        sound = _sound(rng, noises, sample_rate)
        sound *= amplitude(level_db + rng.normal(0, _LEVEL_SPREAD_DB)) / rms(sound)
        track[first : first + len(sound)] += sound[: samples - first]
    return track
