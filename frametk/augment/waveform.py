"""The effects on a waveform. The noises and RIRs that they use come from `frametk.data.acoustics`."""

import numpy as np

from frametk.audio import amplitude, rms
from frametk.augment.line import low_passed, suppressed, telephone
from frametk.augment.settings import Acoustics
from frametk.data.acoustics import Noises, convolve, draw, microphone
from frametk.values import Range

_SNR_DB = Range(10, 35)


def happens(rng: np.random.Generator, probability: float | None) -> bool:
    """An effect that is not set draws no random number, so adding one to the schema changes no old result."""
    return probability is not None and rng.random() < probability


def random_gain(rng: np.random.Generator, decibels: float | None) -> float:
    """A factor of up to that many decibels, either way."""
    return 1.0 if decibels is None else amplitude(rng.uniform(-1, 1) * decibels)


def record(
    rng: np.random.Generator,
    sound: np.ndarray,
    sound_rms: float,
    noises: Noises | None,
    settings: Acoustics,
    sample_rate: int,
) -> np.ndarray:
    """All that follows the room: the channel, the noise, the line, and a random level that does not clip.

    The SNR and the level are those of `sound_rms`, which may leave out pauses.
    """
    if happens(rng, settings.channel_probability):
        filtered = convolve(sound, microphone(rng, sample_rate))
        sound = filtered * np.float32(rms(sound) / rms(filtered))
    if noises and happens(rng, settings.noise_probability):
        noise = noises.excerpt(rng, len(sound))
        sound = sound + noise * np.float32(sound_rms / amplitude(draw(rng, settings.snr_db or _SNR_DB)))
    if happens(rng, settings.suppression_probability):
        sound = suppressed(rng, sound, sound_rms, sample_rate)
    if happens(rng, settings.telephone_probability):
        sound = telephone(rng, sound, sample_rate)
    elif happens(rng, settings.low_pass_probability):
        sound = low_passed(rng, sound, sample_rate)
    if not settings.level_dbfs:
        return sound
    gain = amplitude(draw(rng, settings.level_dbfs)) / sound_rms
    return sound * np.float32(min(gain, 0.99 / max(float(np.abs(sound).max()), 1e-9)))
