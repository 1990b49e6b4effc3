"""Cutting the pauses out of one speaker's speech, by energy."""

import numpy as np

from frametk.timeline import runs

_FRAME_SECONDS = 0.02
_FADE_SECONDS = 0.005
_SHORTEST_SPEECH_SECONDS = 0.1  # anything shorter on its own is a click or a breath
_ABOVE_NOISE_DB = 8.0


def fade(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Ramp both ends, or a model learns to find turns by their clicks."""
    length = min(round(_FADE_SECONDS * sample_rate), len(samples) // 2)
    ramp = np.linspace(0, 1, length, dtype=np.float32)
    faded = samples.copy()
    faded[:length] *= ramp
    faded[len(faded) - length :] *= ramp[::-1]
    return faded


def trim_pauses(
    samples: np.ndarray, sample_rate: int, below_db: float, longest_pause_seconds: float
) -> np.ndarray:
    """Drop the stretches that stay `below_db` under the loud frames for longer than a short pause."""
    size = round(_FRAME_SECONDS * sample_rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if not frames.any():
        return samples[:0]
    level_db = 10 * np.log10(frames.var(axis=1) + 1e-12)
    quiet_db, loud_db = np.percentile(level_db, [5, 95])
    # In a noisy recording the floor sets the threshold, though never so high that it cuts into speech.
    active = level_db > max(loud_db - below_db, min(quiet_db + _ABOVE_NOISE_DB, loud_db - below_db / 2))
    for first, stop in runs(~active):
        if first > 0 and stop < len(active) and (stop - first) * _FRAME_SECONDS <= longest_pause_seconds:
            active[first:stop] = True
    pieces = [
        fade(samples[first * size : stop * size], sample_rate)
        for first, stop in runs(active)
        if (stop - first) * _FRAME_SECONDS >= _SHORTEST_SPEECH_SECONDS
    ]
    return np.concatenate([samples[:0], *pieces])
