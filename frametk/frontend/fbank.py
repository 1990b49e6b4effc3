"""Kaldi's log mel filter bank."""

import functools

import numpy as np
import torch
from torch import Tensor

from frametk.audio import INT16_SCALE
from frametk.errors import UserError
from frametk.frontend.settings import FbankSettings

PREEMPHASIS = 0.97
_BLOCK_FRAMES = 512  # one block's frames and spectra stay in the processor's cache
_BINS_PER_BAND = 16  # matrix products are slow with fewer columns
_DITHER_PERIOD_SAMPLES = 1 << 20
_FLOOR = torch.finfo(torch.float32).eps


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127.0 * np.log1p(np.asarray(hertz) / 700.0)


def mel_filters(bins: int, fft_size: int, sample_rate: int, low_hertz: float) -> Tensor:
    """(fft_size / 2 + 1, bins) weights of triangles that are evenly spaced in mel."""
    edges = np.linspace(_mel(low_hertz), _mel(sample_rate / 2), bins + 2)
    pitch = _mel(np.fft.rfftfreq(fft_size, 1 / sample_rate))[:, None]
    weights = np.minimum(pitch - edges[:-2], edges[2:] - pitch) / (edges[1] - edges[0])
    return torch.from_numpy(weights.clip(min=0)).float()


def _bands(filters: Tensor) -> list[tuple[slice, Tensor]]:
    """For each group of neighbouring filters, the rows where they are not all zero, and those weights."""
    bands = []
    for group in filters.split(_BINS_PER_BAND, dim=1):
        used = np.flatnonzero(group.any(dim=1))
        rows = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        bands.append((rows, group[rows].contiguous()))
    return bands


def _window(name: str, length: int) -> Tensor:
    shapes = {
        "hamming": np.hamming(length),
        "hanning": np.hanning(length),
        "povey": np.hanning(length) ** 0.85,
        "rectangular": np.ones(length),
    }
    return torch.from_numpy(shapes[name]).float()


@functools.cache
def _dither_table(seed: int) -> Tensor:
    return torch.from_numpy(
        np.random.default_rng(seed).standard_normal(_DITHER_PERIOD_SAMPLES, dtype=np.float32)
    )


class Fbank:
    """Dither depends on the seed and on a sample's position, so reruns and streaming give equal features."""

    def __init__(self, settings: FbankSettings) -> None:
        self.settings = settings
        if settings.hop_samples > settings.length_samples:
            raise UserError("frontend.frame_shift_seconds must not be above frontend.frame_length_seconds.")
        if settings.hop_samples < 1 or settings.length_samples < 2:
            raise UserError(
                "These frames hold too few samples. Lengthen them, or raise frontend.sample_rate."
            )
        if settings.low_hertz >= settings.sample_rate / 2:
            raise UserError("frontend.low_hertz must be below half of frontend.sample_rate. Set both.")
        self._fft_size = 1 << (settings.length_samples - 1).bit_length()
        # The window also brings samples to the 16-bit scale, and pre-emphasises a frame's first sample,
        # which Kaldi takes as its own predecessor.
        self._window = _window(settings.window, settings.length_samples) * INT16_SCALE
        self._window[0] *= 1 - PREEMPHASIS
        filters = mel_filters(settings.num_mel_bins, self._fft_size, settings.sample_rate, settings.low_hertz)
        self._bands = _bands(filters)

    def __call__(self, samples: Tensor, position: int = 0) -> Tensor:
        """(samples,) with full scale at 1, `position` samples into a recording, as (frames, bins)."""
        length, hop = self.settings.length_samples, self.settings.hop_samples
        frames = self.settings.frames_in(len(samples))
        energies = torch.empty(frames, self.settings.num_mel_bins)
        # Inference mode makes the many small operations cheaper. Callers report results that overflow.
        with torch.inference_mode(), np.errstate(all="ignore"):
            padded = torch.zeros(min(frames, _BLOCK_FRAMES), self._fft_size)
            for first in range(0, frames, _BLOCK_FRAMES):
                count = min(_BLOCK_FRAMES, frames - first)
                block = samples[first * hop : (first + count - 1) * hop + length]
                self._write_frames(self._dithered(block, position + first * hop), padded[:count, :length])
                self._write_energies(padded[:count], energies[first : first + count])
        return energies

    def _write_frames(self, samples: Tensor, frames: Tensor) -> None:
        """Each frame less its mean, pre-emphasised and windowed."""
        length, hop = self.settings.length_samples, self.settings.hop_samples
        raw = samples.unfold(0, length, hop)
        sums = raw.sum(dim=1, keepdim=True)
        # Pre-emphasis runs once over the samples instead of once a frame. It leaves 3% of a frame's mean.
        emphasised = torch.sub(samples[1:], samples[:-1], alpha=PREEMPHASIS).unfold(0, length - 1, hop)
        torch.sub(emphasised, sums, alpha=(1 - PREEMPHASIS) / length, out=frames[:, 1:])
        torch.sub(raw[:, :1], sums, alpha=1 / length, out=frames[:, :1])
        frames.mul_(self._window)

    def _write_energies(self, frames: Tensor, energies: Tensor) -> None:
        squares = torch.view_as_real(torch.fft.rfft(frames)).square_().numpy()
        powers = torch.from_numpy(squares[..., 0] + squares[..., 1])  # which numpy does faster than torch
        for (rows, weights), own in zip(self._bands, energies.split(_BINS_PER_BAND, dim=1), strict=True):
            torch.mm(powers[:, rows], weights, out=own)
        energies.clamp_(min=_FLOOR).log_()

    def _dithered(self, samples: Tensor, position: int) -> Tensor:
        if not self.settings.dither:
            return samples
        table, start = _dither_table(self.settings.dither_seed), position % _DITHER_PERIOD_SAMPLES
        noise = table[start : start + len(samples)]
        while len(noise) < len(samples):
            noise = torch.cat([noise, table[: len(samples) - len(noise)]])
        return torch.add(samples, noise, alpha=self.settings.dither / INT16_SCALE)
