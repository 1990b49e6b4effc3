"""Parting one speaker's speech from its pauses, by energy."""

import numpy as np
from scipy import fft

from frametk.timeline import runs

_FRAME_SECONDS = 0.02
_FADE_SECONDS = 0.005
_SHORTEST_SPEECH_SECONDS = 0.1  # anything shorter on its own is a click or a breath
_ABOVE_NOISE_DB = 8.0
_LONGEST_BREATH_SECONDS = 1.0  # a longer sound without a pitch may be a whisper
_PITCH_HERTZ = (60, 450)
_PAUSE_MARGIN_FRAMES = 4  # beside speech, which the faint ends of words reach into


def fade(samples: np.ndarray, sample_rate: int, seconds: float = _FADE_SECONDS) -> np.ndarray:
    """Ramp both ends, or a model learns to find turns by their clicks."""
    length = min(round(seconds * sample_rate), len(samples) // 2)
    ramp = np.linspace(0, 1, length, dtype=np.float32)
    faded = samples.copy()
    faded[:length] *= ramp
    faded[len(faded) - length :] *= ramp[::-1]
    return faded


def _voicing(frames: np.ndarray, sample_rate: int) -> float:
    """The highest autocorrelation at the period of a voice's pitch, in any two neighbouring frames."""
    pairs = np.diff(np.hstack([frames[:-1], frames[1:]]))  # without the rumble, which correlates at any lag
    correlation = fft.irfft(np.abs(fft.rfft(pairs, 4 * frames.shape[1])) ** 2)
    lags = slice(sample_rate // _PITCH_HERTZ[1], sample_rate // _PITCH_HERTZ[0])
    return float((correlation[:, lags].max(axis=1) / (correlation[:, 0] + 1e-12)).max())


def speech_and_pauses(
    samples: np.ndarray,
    sample_rate: int,
    below_db: float,
    longest_pause_seconds: float,
    least_voicing: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Each laid end to end. A pause stays `below_db` under the loud frames, or is a short sound without a pitch."""
    size = round(_FRAME_SECONDS * sample_rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if not frames.any():
        return samples[:0], samples[:0]
    level_db = 10 * np.log10(frames.var(axis=1) + 1e-12)
    quiet_db, loud_db = np.percentile(level_db, [5, 95])
    # In a noisy recording the floor sets the threshold, though never so high that it cuts into speech.
    active = level_db > max(loud_db - below_db, min(quiet_db + _ABOVE_NOISE_DB, loud_db - below_db / 2))
    for first, stop in runs(~active):
        if first > 0 and stop < len(active) and (stop - first) * _FRAME_SECONDS <= longest_pause_seconds:
            active[first:stop] = True
    for first, stop in runs(active):
        seconds = (stop - first) * _FRAME_SECONDS
        if seconds < _SHORTEST_SPEECH_SECONDS or (
            least_voicing
            and seconds < _LONGEST_BREATH_SECONDS
            and _voicing(frames[first:stop], sample_rate) < least_voicing
        ):
            active[first:stop] = False

    def joined(spans: np.ndarray) -> np.ndarray:
        pieces = (fade(frames[first:stop].ravel(), sample_rate) for first, stop in spans if stop > first)
        return np.concatenate([samples[:0], *pieces])

    return joined(runs(active)), joined(runs(~active) + np.array([1, -1]) * _PAUSE_MARGIN_FRAMES)


def trim_pauses(
    samples: np.ndarray, sample_rate: int, below_db: float, longest_pause_seconds: float
) -> np.ndarray:
    return speech_and_pauses(samples, sample_rate, below_db, longest_pause_seconds)[0]
