"""The whole front end: fbank, log-mel or MFCC, then LFR, then CMVN."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.errors import UserError
from frametk.files import read_json, write_json
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.context import DELTA_REACH, deltas, stack_frames
from frametk.frontend.fbank import Fbank
from frametk.frontend.settings import Frontend

_DECIBELS_PER_NEPER = 10 / math.log(10)
_LIFTER = 22


def _cepstral_matrix(bins: int, coefficients: int) -> Tensor:
    """(bins, coefficients): the orthonormal DCT with Kaldi's lifter."""
    order = np.arange(coefficients)
    matrix = np.cos(np.pi / bins * (np.arange(bins)[:, None] + 0.5) * order) * np.sqrt(
        (2 - (order == 0)) / bins
    )
    return torch.from_numpy(matrix * (1 + _LIFTER / 2 * np.sin(np.pi * order / _LIFTER))).float()


class FeatureExtractor:
    def __init__(self, settings: Frontend, cmvn: Cmvn | None = None) -> None:
        self.settings, self.cmvn = settings, cmvn
        self.sample_rate = settings.sample_rate
        self.fbank = Fbank(settings)
        # A stack of an even number of frames is centred between two of them.
        self.grid = settings.grid.strided(settings.lfr_n, offset=0.0 if settings.lfr_m % 2 else 0.5)
        is_mfcc = settings.kind == "mfcc"
        if is_mfcc and settings.num_ceps > settings.num_mel_bins:
            raise UserError("frontend.num_ceps must not be above frontend.num_mel_bins.")
        self._cepstra = _cepstral_matrix(settings.num_mel_bins, settings.num_ceps)
        self.frame_size = 3 * settings.num_ceps if is_mfcc else settings.num_mel_bins
        self.size = settings.lfr_m * self.frame_size
        self.reach_frames = settings.lfr_m // 2 + (2 * DELTA_REACH if is_mfcc else 0)  # of fbank, each side
        if cmvn and cmvn.size != self.size:
            raise UserError(
                f"The CMVN statistics are for {cmvn.size} features, but the front end gives {self.size}. "
                "Leave cmvn_file out, or match frontend.num_mel_bins and frontend.lfr_m to it."
            )

    def from_fbank(self, features: Tensor) -> Tensor:
        """The unnormalised features of consecutive fbank frames."""
        if self.settings.kind == "logmel":
            features = features * _DECIBELS_PER_NEPER
        elif self.settings.kind == "mfcc":
            cepstra = features @ self._cepstra
            slopes = deltas(cepstra)
            features = torch.cat([cepstra, slopes, deltas(slopes)], dim=1)
        return stack_frames(features, self.settings.lfr_m, self.settings.lfr_n)

    def unnormalised(self, samples: np.ndarray) -> Tensor:
        return self.from_fbank(self.fbank(torch.as_tensor(samples, dtype=torch.float32)))

    def normalise(self, features: Tensor) -> Tensor:
        return self.cmvn(features) if self.cmvn else features

    def __call__(self, samples: np.ndarray) -> Tensor:
        """(samples,) as (frames, size)."""
        return self.normalise(self.unnormalised(samples))

    def batch(self, excerpts: np.ndarray) -> Tensor:
        """(excerpts, samples) as (excerpts, frames, size). Laid end to end, short ones take half the time."""
        count, samples = excerpts.shape
        hop, frames = self.settings.hop_samples, self.settings.frames_in(samples)
        joined = np.pad(excerpts, ((0, 0), (0, -samples % hop))).ravel()
        energies = self.fbank(torch.as_tensor(joined, dtype=torch.float32))
        firsts = range(0, len(joined) // hop, len(joined) // hop // count)
        return self.normalise(torch.stack([self.from_fbank(energies[at : at + frames]) for at in firsts]))

    def save(self, folder: Path) -> None:
        assert self.cmvn
        write_json(folder / "frontend.json", dataclasses.asdict(self.settings))
        self.cmvn.save(folder / "cmvn.txt")

    @classmethod
    def load(cls, folder: Path) -> "FeatureExtractor":
        return cls(Frontend(**read_json(folder / "frontend.json")), Cmvn.load(folder / "cmvn.txt"))
