"""The built-in front ends: fbank, log-mel or MFCC, and then LFR.

Deltas and LFR repeat the first and last frames beyond the ends.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frametk.errors import UserError
from frametk.frontend.base import FrontEnd
from frametk.frontend.fbank import Fbank
from frametk.frontend.settings import FbankSettings
from frametk.timeline import FrameGrid

DELTA_REACH = 2  # frames on each side
_DECIBELS_PER_NEPER = 10 / math.log(10)
_LIFTER = 22


def _neighbours(features: Tensor, lags: Tensor, step: int = 1) -> Tensor:
    """(..., frames, size) as (..., ceil(frames / step), lags, size)."""
    frames = features.shape[-2]
    return features[..., (torch.arange(0, frames, step)[:, None] + lags).clamp(0, max(frames - 1, 0)), :]


def stack_frames(features: Tensor, lfr_m: int, lfr_n: int) -> Tensor:
    """Low frame rate: (..., frames, size) as (..., ceil(frames / n), m * size).

    Stack j starts (m - 1) // 2 frames before frame jn.
    """
    if lfr_m == lfr_n == 1:
        return features
    return _neighbours(features, torch.arange(lfr_m) - (lfr_m - 1) // 2, lfr_n).flatten(-2)


def deltas(features: Tensor) -> Tensor:
    """The slope of a line fitted through each frame and its neighbours."""
    lags = torch.arange(-DELTA_REACH, DELTA_REACH + 1)
    return (_neighbours(features, lags) * (lags / lags.square().sum())[:, None]).sum(dim=-2)


def _cepstral_matrix(bins: int, coefficients: int) -> Tensor:
    """(bins, coefficients): the orthonormal DCT with Kaldi's lifter."""
    order = np.arange(coefficients)
    matrix = np.cos(np.pi / bins * (np.arange(bins)[:, None] + 0.5) * order) * np.sqrt(
        (2 - (order == 0)) / bins
    )
    return torch.from_numpy(matrix * (1 + _LIFTER / 2 * np.sin(np.pi * order / _LIFTER))).float()


class Spectral(FrontEnd):
    stored_as = "float16"  # which is enough for logarithms
    block_samples = 1 << 18  # which stay in the processor's cache, and are enough to share out among threads

    def __init__(self, settings: FbankSettings) -> None:
        is_mfcc, stacked, hop = settings.kind == "mfcc", settings.lfr_m, settings.hop_samples
        if is_mfcc and settings.num_ceps > settings.num_mel_bins:
            raise UserError("frontend.num_ceps must not be above frontend.num_mel_bins.")
        planes, bins = (3 * stacked, settings.num_ceps) if is_mfcc else (stacked, settings.num_mel_bins)
        super().__init__(settings.sample_rate, planes * bins, hop * settings.lfr_n, settings.length_samples)
        self.planes, self.stacked, self.is_log_spectrum = planes, stacked, not is_mfcc
        self.reach_samples = hop * (stacked // 2 + 2 * DELTA_REACH * is_mfcc)
        self.reach_samples += 0 if settings.snip_edges else settings.length_samples // 2 + 1
        self.is_levelled = settings.levelled
        self._settings, self._fbank = settings, Fbank(settings)
        self._cepstra = _cepstral_matrix(settings.num_mel_bins, settings.num_ceps)

    @property
    def grid(self) -> FrameGrid:
        """A stack of an even number of frames is centred between two of them."""
        return self._settings.grid.strided(self._settings.lfr_n, offset=0.0 if self.stacked % 2 else 0.5)

    def _unsnipped_frames(self, samples: int) -> int:
        return max(0, samples + self._settings.hop_samples // 2) // self._settings.hop_samples

    def frames_in(self, samples: int) -> int:
        if self._settings.snip_edges:
            return super().frames_in(samples)
        return -(-self._unsnipped_frames(samples) // self._settings.lfr_n)

    def _mirrored(self, samples: Tensor) -> Tensor:
        """(..., samples) with what the first and last frames need beyond the ends, if they are not snipped."""
        settings, frames = self._settings, self._unsnipped_frames(samples.shape[-1])
        if settings.snip_edges or not frames:
            return samples
        ends = [(0, 0)] * (samples.ndim - 1) + [(settings.lead_samples, settings.length_samples)]
        padded = torch.from_numpy(np.pad(samples.numpy(), ends, "symmetric"))
        return padded[..., : (frames - 1) * settings.hop_samples + settings.length_samples]

    def _from_fbank(self, features: Tensor) -> Tensor:
        if self._settings.kind == "logmel":
            features = features * _DECIBELS_PER_NEPER
        elif self._settings.kind == "mfcc":
            cepstra = features @ self._cepstra
            slopes = deltas(cepstra)
            features = torch.cat([cepstra, slopes, deltas(slopes)], dim=-1)
        return stack_frames(features, self.stacked, self._settings.lfr_n)

    def extract(self, samples: Tensor, position: int) -> Tensor:
        return self._from_fbank(self._fbank(self._mirrored(samples), position))

    def extract_batch(self, excerpts: Tensor) -> Tensor:
        """Laid end to end, short ones take half the time."""
        excerpts = self._mirrored(excerpts)
        hop, frames = self._settings.hop_samples, self._settings.frames_in(excerpts.shape[1])
        if spare := -excerpts.shape[1] % hop:
            excerpts = functional.pad(excerpts, (0, spare))
        energies = self._fbank(excerpts.flatten())
        return self._from_fbank(energies.unfold(0, frames, excerpts.shape[1] // hop).mT)
