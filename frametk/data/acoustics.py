"""The material of augmentation: noises, room impulse responses (RIRs) and microphones, recorded or synthetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft, signal

from frametk.audio import amplitude, read_audio, rms
from frametk.augment.settings import Acoustics
from frametk.data.lists import read_listed_audio
from frametk.values import Range

_LONGEST_RESPONSE_SECONDS = 0.8
_LONGEST_MEASURED_SECONDS = 3.0  # with any silence before the direct sound
_DIRECT_SHARE_OF_PEAK = 0.5
_LEAD_SECONDS = 0.001  # a band-limited impulse rings a little before its peak
_RECORDED_SHARE = 0.6  # of rooms and noises, where there are recorded ones
_RT60_SECONDS, _DIRECT_TO_REVERBERANT_DB = Range(0.15, 0.8), Range(-5, 15)  # unless they are set
_RESONANCES = 48
_LONGEST_NOISE_SECONDS = 30.0
_NOISE_IN_MEMORY_SECONDS = 3600.0


def draw(rng: np.random.Generator, within: Range) -> float:
    return float(rng.uniform(within.low, within.high))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_gains(rng: np.random.Generator, bins: int, ripple_db: float, tilt_db: float) -> np.ndarray:
    """A smooth frequency response over `bins` up to Nyquist: a tilt per octave, with ripples on it."""
    octaves = np.log2(np.maximum(np.linspace(0, 1, bins), 1 / 256))
    knots = np.linspace(-8, 0, 12)
    decibels = np.interp(octaves, knots, rng.normal(0, ripple_db, len(knots)) + tilt_db * (knots + 4))
    return (10 ** (decibels / 20)).astype(np.float32)


def microphone(rng: np.random.Generator, sample_rate: int, resonance_db: float = 0.0) -> np.ndarray:
    """A short impulse response that colours the sound. It is minimum phase, so it delays nothing."""
    size = sample_rate // 32 * 2
    gains = random_gains(rng, size // 2 + 1, 3.0, rng.uniform(-3, 1.5))
    peaks_db = rng.normal(0, resonance_db, _RESONANCES)
    narrow_db = np.interp(np.sqrt(np.linspace(0, 1, len(gains))), np.linspace(0, 1, _RESONANCES), peaks_db)
    cepstrum = fft.irfft(np.log(gains * 10 ** (narrow_db / 20)))
    cepstrum[1 : size // 2] *= 2
    cepstrum[size // 2 + 1 :] = 0
    return fft.irfft(np.exp(fft.rfft(cepstrum))).astype(np.float32)


@dataclass(frozen=True)
class Room:
    rt60_seconds: float
    treble_decay: float  # how many times faster the highest band dies away than the lowest
    direct_to_reverberant_db: float
    # Measured rooms are strongly coloured, alike for every seat. Without that in training, an embedder
    # takes the colour for a voice, and everybody in a room sounds like one person.
    colour: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, settings: Acoustics, sample_rate: int) -> "Room":
        rt60_seconds = max(draw(rng, settings.rt60_seconds or _RT60_SECONDS), 0.02)
        colour = microphone(rng, sample_rate, resonance_db=rng.uniform(1, 6))
        direct_db = settings.direct_to_reverberant_db or _DIRECT_TO_REVERBERANT_DB
        return cls(rt60_seconds, rng.uniform(1, 2.5), draw(rng, direct_db), colour)

    def response(self, rng: np.random.Generator, sample_rate: int) -> np.ndarray:
        """The response from one seat: the direct sound at sample 0, early echoes, then a diffuse tail."""
        size = round(min(self.rt60_seconds, _LONGEST_RESPONSE_SECONDS) * sample_rate) // 2 * 2
        time = np.arange(size) / sample_rate
        # Echoes grow denser with time, until they merge into noise.
        density = np.clip((time / rng.uniform(0.02, 0.08)) ** 2, 0.01, 1)
        echoes = rng.normal(size=size) * (rng.random(size) < density) / np.sqrt(density) * (time > 0.002)
        spectrum = fft.rfft(echoes) * random_gains(rng, size // 2 + 1, 2.0, rng.uniform(-2, 0))
        treble_share = np.sqrt(np.linspace(0, 1, len(spectrum)))
        decay = 10 ** (-3 * time / self.rt60_seconds)
        tail = fft.irfft(spectrum * (1 - treble_share)) * decay
        tail += fft.irfft(spectrum * treble_share) * decay**self.treble_decay
        response = (
            tail
            / (np.linalg.norm(tail) + 1e-9)
            / amplitude(self.direct_to_reverberant_db + rng.normal(0, 1.5))
        )
        response[0] += 1
        response = convolve(response, self.colour)
        return (response / np.linalg.norm(response)).astype(np.float32)


@dataclass(frozen=True)
class MeasuredRoom:
    seats: Sequence[Path]  # an impulse response each

    def response(self, rng: np.random.Generator, sample_rate: int) -> np.ndarray:
        """From the direct sound on, so that the labels of the dry speech still hold."""
        path = self.seats[int(rng.integers(len(self.seats)))]
        response = read_audio(path, sample_rate, end=_LONGEST_MEASURED_SECONDS, channel=1)
        level = np.abs(response)
        # An early echo can be louder than the direct sound.
        direct = int(np.argmax(level >= _DIRECT_SHARE_OF_PEAK * level.max()))
        first = max(0, direct - round(_LEAD_SECONDS * sample_rate))
        response = response[first : first + round(_LONGEST_RESPONSE_SECONDS * sample_rate)]
        return response / np.float32(np.linalg.norm(response))


@dataclass(frozen=True)
class Rooms:
    """Rooms whose responses are in files, if there are any, and synthetic rooms, which need no data."""

    measured: Sequence[MeasuredRoom]
    sample_rate: int

    @classmethod
    def listed_in(cls, prepared: Path, sample_rate: int) -> "Rooms":
        """The responses in one folder are taken as the seats of one room."""
        seats: dict[Path, list[Path]] = {}
        for path in read_listed_audio(prepared / "rooms").values():
            seats.setdefault(path.parent, []).append(path)
        return cls([MeasuredRoom(own) for own in seats.values()], sample_rate)

    def draw(self, rng: np.random.Generator, settings: Acoustics) -> Room | MeasuredRoom:
        if self.measured and rng.random() < _RECORDED_SHARE:
            return self.measured[int(rng.integers(len(self.measured)))]
        return Room.draw(rng, settings, self.sample_rate)


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Filter without changing the length."""
    method = signal.oaconvolve if len(samples) > 16 * len(response) else signal.fftconvolve
    return method(samples, response)[: len(samples)]


class Noises:
    """Recorded noises, if there are any, and coloured noise, which needs no data."""

    def __init__(self, files: Sequence[Path], sample_rate: int) -> None:
        rng = np.random.default_rng(0)
        self.recorded: list[np.ndarray] = []
        seconds = 0.0
        for index in rng.permutation(len(files)):
            if seconds >= _NOISE_IN_MEMORY_SECONDS:
                break
            clip = read_audio(files[index], sample_rate, end=_LONGEST_NOISE_SECONDS)
            if clip.any():
                self.recorded.append(clip / np.float32(rms(clip)))
                seconds += len(clip) / sample_rate
        self.coloured = [self._coloured(rng, 4 * sample_rate) for _ in range(64)]

    @classmethod
    def listed_in(cls, prepared: Path, sample_rate: int) -> "Noises":
        return cls(list(read_listed_audio(prepared / "noise").values()), sample_rate)

    @staticmethod
    def _coloured(rng: np.random.Generator, samples: int) -> np.ndarray:
        spectrum = fft.rfft(rng.standard_normal(samples, dtype=np.float32))
        noise = fft.irfft(spectrum * random_gains(rng, len(spectrum), 4.0, rng.uniform(-8, 0)))
        return noise / np.float32(rms(noise))

    def excerpt(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        """Noise with a root mean square of about 1."""
        clips = self.recorded if self.recorded and rng.random() < _RECORDED_SHARE else self.coloured
        clip = clips[rng.integers(len(clips))]
        first = int(rng.integers(len(clip)))
        return np.concatenate(
            [clip[first : first + samples], np.resize(clip, max(0, first + samples - len(clip)))]
        )
