"""Finding recordings that are one sound, though a codec, a resampler or a gain has changed every sample."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from frametk.audio import read_audio
from frametk.audio.levels import frame_powers
from frametk.data.corpus import Recording
from frametk.progress import parallel_map

_RATE, _EXCERPT_SECONDS, _FRAME_SAMPLES, _FFT_SAMPLES = 8000, 6.0, 800, 256
_PADDING_SECONDS = 0.2  # that a codec may add
_SHORTEST_SECONDS = 1.0
_LEAST_CONTOUR_CORRELATION, _LEAST_COHERENCE = 0.8, 0.4
_ROWS_AT_ONCE = 256


def _excerpt(recording: Recording, of_seconds: float) -> np.ndarray:
    start = max(0.0, (of_seconds - _EXCERPT_SECONDS) / 2)
    return read_audio(recording.audio, _RATE, start, start + _EXCERPT_SECONDS)


def _contour(recording: Recording) -> np.ndarray:
    """How the loudness runs in the middle of the recording, as a unit vector; zeros for silence."""
    powers = frame_powers(_excerpt(recording, recording.seconds), _FRAME_SAMPLES).clip(min=0)
    levels = np.log(powers[1:] + powers[:-1] + 1e-4 * powers.max() + 1e-20)
    levels = np.pad(
        levels - levels.mean(), (0, round(_EXCERPT_SECONDS * _RATE) // _FRAME_SAMPLES - len(levels))
    )
    return (levels / max(np.linalg.norm(levels), 1e-3)).astype(np.float32)


def _coherence(first: Recording, second: Recording) -> float:
    """From 0 to 1: how well the phases agree, at every time and frequency, once the delay is taken out."""
    size = (
        fft.next_fast_len(round((_EXCERPT_SECONDS + _PADDING_SECONDS) * _RATE) // _FFT_SAMPLES) * _FFT_SAMPLES
    )
    one, other = (fft.rfft(_excerpt(own, first.seconds), size) for own in (first, second))
    delay = np.abs(fft.irfft(np.sign(one * other.conj()))).argmax()  # by GCC-PHAT
    aligned = np.stack([fft.irfft(one), np.roll(fft.irfft(other), delay)]).reshape(2, -1, _FFT_SAMPLES)
    one, other = fft.rfft(aligned * np.hanning(_FFT_SAMPLES))
    phases = np.sign(one * other.conj())
    return float(np.abs(phases.sum(axis=0)).sum() / max(np.abs(phases).sum(), 1))


def find_copies(recordings: Sequence[Recording], jobs: int) -> list[tuple[Recording, Recording]]:
    """Pairs of one length and one sound. Each recording is compared in full only with the likeliest before it."""
    ordered = sorted((r for r in recordings if r.seconds >= _SHORTEST_SECONDS), key=lambda r: r.seconds)
    is_close = np.diff([r.seconds for r in ordered]) <= _PADDING_SECONDS
    ordered = [ordered[at] for at in np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))]
    if not ordered:
        return []
    seconds = np.array([r.seconds for r in ordered])
    contours, pairs = np.array(parallel_map(_contour, ordered, jobs, "Looking for copies")), []
    earliest = np.searchsorted(seconds, seconds - _PADDING_SECONDS)
    for first in range(0, len(ordered), _ROWS_AT_ONCE):
        alike = contours[first : first + _ROWS_AT_ONCE] @ contours[earliest[first] : first + _ROWS_AT_ONCE].T
        for row, own in enumerate(alike, first):
            own = own[earliest[row] - earliest[first] : row - earliest[first]]
            if own.max(initial=0) >= _LEAST_CONTOUR_CORRELATION:
                pairs.append((ordered[earliest[row] + own.argmax()], ordered[row]))
    coherences = parallel_map(lambda pair: _coherence(*pair), pairs, jobs, "Comparing") if pairs else []
    return [pair for pair, own in zip(pairs, coherences, strict=True) if own >= _LEAST_COHERENCE]
