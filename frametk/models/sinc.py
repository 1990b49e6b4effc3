"""A bank of band-pass filters, each learning only its two cut-offs (Ravanelli and Bengio, 2018)."""

import numpy as np
import torch
from torch import Tensor, nn

from frametk.errors import UserError

MIN_LOW_HERTZ = 50.0
MIN_BAND_HERTZ = 50.0


class SincConv1d(nn.Module):
    """(batch, samples) to (batch, frames, filters). Frame j covers `length` samples from j * stride - padding."""

    def __init__(
        self,
        sample_rate: int,
        filters: int = 80,
        length: int = 251,
        stride: int = 1,
        padding: int = 0,
        quadrature: bool = False,
    ) -> None:
        """`quadrature` adds each filter's odd twin, a quarter period out of phase, after the even ones."""
        super().__init__()
        if length % 2 == 0:
            raise UserError(
                f"A sinc filter needs an odd length, so that it has a centre tap; {length} is even."
            )
        self.sample_rate, self.length, self.stride, self.padding = sample_rate, length, stride, padding
        self.quadrature = quadrature
        lowest, highest = np.log1p(np.array([30, sample_rate / 2 - MIN_LOW_HERTZ - MIN_BAND_HERTZ]) / 700)
        edges_khz = torch.tensor(
            0.7 * np.expm1(np.linspace(lowest, highest, filters + 1)), dtype=torch.float32
        )
        # In kilohertz, so that steps of the size of a learning rate move them.
        self.low_khz = nn.Parameter(edges_khz[:-1].clone())
        self.band_khz = nn.Parameter(edges_khz.diff())

    def cutoffs_hertz(self) -> tuple[Tensor, Tensor]:
        nyquist = self.sample_rate / 2
        low = (MIN_LOW_HERTZ + 1000 * self.low_khz.abs()).clamp(max=nyquist - MIN_BAND_HERTZ)
        return low, (low + MIN_BAND_HERTZ + 1000 * self.band_khz.abs()).clamp(max=nyquist)

    @torch.no_grad()
    def set_cutoffs_hertz(self, low: Tensor, high: Tensor) -> None:
        self.low_khz.copy_((low - MIN_LOW_HERTZ) / 1000)
        self.band_khz.copy_((high - low - MIN_BAND_HERTZ) / 1000)

    def taps(self) -> Tensor:
        """(filters, length): the difference of two ideal low-pass filters, with a centre tap of 1, windowed."""
        low, high = (cutoff[:, None] for cutoff in self.cutoffs_hertz())
        seconds = (torch.arange(self.length).to(low) - self.length // 2) / self.sample_rate
        # That difference is one low-pass filter of half the band's width, moved up to the band's centre.
        envelope, phase = torch.sinc((high - low) * seconds), torch.pi * (high + low) * seconds
        ideal = (
            torch.cat([envelope * phase.cos(), envelope * phase.sin()])
            if self.quadrature
            else envelope * phase.cos()
        )
        return ideal * torch.hamming_window(self.length, periodic=False).to(low)

    def forward(self, samples: Tensor) -> Tensor:
        filtered = nn.functional.conv1d(
            samples[:, None], self.taps()[:, None], None, self.stride, self.padding
        )
        return filtered.transpose(1, 2)
