"""Telling a channel's own sound from crosstalk: the other channels' sound, leaked or echoed into it.

For each pair of channels, the recording itself shows the leak's delay and its gain in each band. A sound is a
channel's own if it is well above those leaks and the noise in some bands, so neither gains nor double talk matter.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from frametk.errors import UserError
from frametk.frontend.signal import Signal
from frametk.timeline import FrameGrid

_RATE, _WINDOW_SAMPLES, _HOP_SAMPLES, _BLOCK_FRAMES = 8000, 320, 160, 1 << 13
_GRID = FrameGrid(_HOP_SAMPLES / _RATE, _WINDOW_SAMPLES / 2 / _RATE)
_BAND_HERTZ = np.array([150, 400, 700, 1000, 1400, 1800, 2300, 2800, 3500])
_LONGEST_DELAY_SECONDS = 1.0
_ECHO_DECAY = 0.5 ** np.arange(12)  # of power, frame by frame: a room whose RT60 is 0.4 s
_MARGIN, _FEWEST_BANDS = 6.0, 2  # own sound has this many times the expected power, in this many bands
_ONE_SOURCE_DB = -9.0  # a leak there and back that loses less is one sound on both channels
_SAME_LEVEL_DB = 6.0
_SHORTEST_SECONDS, _BRIDGED_SECONDS, _EDGE_SECONDS = 0.06, 0.5, 0.06


def _band_powers(signal: Signal) -> np.ndarray:
    """(frames, bands), at the level that was recorded."""
    waveform, step, blocks = signal.waveform(_RATE), _BLOCK_FRAMES * _HOP_SAMPLES, []
    for first in range(0, len(waveform) - _WINDOW_SAMPLES + 1, step):
        frames = waveform[first : first + step + _HOP_SAMPLES].unfold(0, _WINDOW_SAMPLES, _HOP_SAMPLES)
        power = torch.fft.rfft(frames * torch.hann_window(_WINDOW_SAMPLES)).abs().square().numpy()
        blocks.append(np.add.reduceat(power, _BAND_HERTZ * _WINDOW_SAMPLES // _RATE, axis=1)[:, :-1])
    # A floor 70 dB under the loudest, or digital silence would make the faintest leak stand out.
    powers = np.concatenate(blocks) / signal.gain**2
    return powers + max(1e-7 * powers.max(), 1e-20)


def _gains(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(bands,) of power. Where the source is loudest, the lower ratios are those without the target's own voice."""
    ratios = np.where(source >= np.quantile(source, 0.95, axis=0), target / source, np.nan)
    return np.nanquantile(ratios, 0.3, axis=0)


def _leak(source: np.ndarray, target: np.ndarray) -> tuple[int, np.ndarray]:
    """Its delay in frames, at which the two channels rise together, and its gains."""
    rises, echoed = (np.diff(np.log(own), axis=0).clip(0, 2) for own in (source, target))
    rises, reach = rises - rises.mean(axis=0), min(_GRID.frames_in(_LONGEST_DELAY_SECONDS), len(source) // 2)
    # A delay is negative if the channels are out of step. But so is that of the echo back, which carries less.
    delays = (
        max(lags, key=lambda lag: np.vdot(np.roll(rises, lag, 0), echoed))
        for lags in (range(reach + 1), range(-reach, 0))
    )
    leaks = [(delay, _gains(np.roll(source, delay, 0), target)) for delay in delays]
    return max(leaks, key=lambda leak: np.median(leak[1]))


def own_sound(channels: Sequence[Signal], times: np.ndarray, recording: str) -> np.ndarray:
    """(times, channels) booleans."""
    if channels[0].seconds < 2 * _SHORTEST_SECONDS:
        return np.zeros((len(times), len(channels)), bool)
    powers = list(map(_band_powers, channels))
    noise = [np.quantile(own, 0.1, axis=0) for own in powers]
    expected = [np.tile(own, (len(powers[0]), 1)) for own in noise]
    sounding = [at for at, own in enumerate(powers) if (own > _MARGIN**2 * noise[at]).any()]
    for one, other in itertools.combinations(sounding, 2):
        leaks = {(a, b): _leak(powers[a], powers[b]) for a, b in ((one, other), (other, one))}
        there_db, back_db = (10 * np.log10(np.median(gains)) for _, gains in leaks.values())
        if there_db + back_db > _ONE_SOURCE_DB:
            if not (delay := leaks[one, other][0]) and abs(there_db - back_db) < 2 * _SAME_LEVEL_DB:
                raise UserError(
                    f"{recording} has the same sound on channels {one + 1} and {other + 1}, and not a person on "
                    "each. Diarize it as a mix."
                )
            # The sound belongs where it comes first or, failing that, where it is louder.
            del leaks[(other, one) if (delay or back_db - there_db) > 0 else (one, other)]
        for (source, target), (delay, gains) in leaks.items():
            # A frame early, since a delay is no whole number of frames.
            early = np.roll(powers[source], delay - 1, 0)
            echo = ndimage.convolve1d(early, np.append(0.5, _ECHO_DECAY), 0, origin=-(len(_ECHO_DECAY) // 2))
            expected[target] += gains * echo / 2
    own = np.stack(
        [(a > _MARGIN * b).sum(axis=1) >= _FEWEST_BANDS for a, b in zip(powers, expected, strict=True)], 1
    )
    shortest, bridged, edge = (
        _GRID.frames_in(s) for s in (_SHORTEST_SECONDS, _BRIDGED_SECONDS, _EDGE_SECONDS)
    )
    own = ndimage.grey_closing(ndimage.grey_opening(own, (shortest, 1)), (bridged, 1))
    return ndimage.maximum_filter1d(own, 2 * edge + 1, axis=0)[_GRID.nearest(times, len(own))]
