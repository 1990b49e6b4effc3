"""A bank of band-pass filters, each learning only its two cut-offs (Ravanelli and Bengio, 2018)."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

MIN_LOW_HERTZ = 50.0
MIN_BAND_HERTZ = 50.0
_CACHED_FRAMES = 6400  # whose windows and outputs fit a processor's cache


class FilterBank(nn.Module):
    """(batch, samples) to (batch, frames, filters). Frame j starts at sample j * stride - padding."""

    is_symmetric = False  # whether every filter reads the same backwards

    def __init__(self, length: int, stride: int, padding: int, dilation: int) -> None:
        super().__init__()
        if length % 2 == 0:
            raise ValueError(
                f"a filter needs an odd length, so that it has a centre tap, and {length} is even"
            )
        if min(stride, dilation) < 1:
            raise ValueError("a filter's stride and dilation must be at least 1")
        self.length, self.stride, self.padding, self.dilation = length, stride, padding, dilation
        self.span = (length - 1) * dilation + 1

    def taps(self) -> Tensor:
        """(filters, length)."""
        raise NotImplementedError

    def forward(self, samples: Tensor) -> Tensor:
        return self._filter(samples, self.taps())

    def _filter(self, samples: Tensor, taps: Tensor) -> Tensor:
        """One matrix product. Convolution kernels are slow with a single input channel."""
        if torch.is_autocast_enabled(samples.device.type):  # before the windows multiply the samples
            samples = samples.to(torch.get_autocast_dtype(samples.device.type))
        samples = functional.pad(samples, (self.padding, self.padding))
        windows = samples.unfold(1, self.span, self.stride)[..., :: self.dilation]
        if not self.is_symmetric:
            return functional.linear(windows.contiguous(), taps)
        # The two samples that share a tap are added first, which halves the work. Windows of the reversed
        # signal give the second ones, since reversing each window would take longer than the product.
        frames, middle = windows.shape[1], self.length // 2
        backwards = samples[:, : (frames - 1) * self.stride + self.span].flip(1)
        mirrored = backwards.unfold(1, self.span, self.stride)[..., : self.span // 2 + 1 : self.dilation]
        halves = torch.cat([taps[:, :middle], taps[:, middle, None] / 2], dim=1)
        return functional.linear(mirrored.flip(1).add_(windows[..., : middle + 1]), halves)

    def pooled(self, samples: Tensor, pooling: Callable[[Tensor], Tensor]) -> Tensor:
        """`pooling` of the outputs. A CPU takes a few rows at a time, so that they stay in its cache."""
        if not samples.is_cpu or torch.compiler.is_compiling():
            return pooling(self(samples))
        rows = max(1, _CACHED_FRAMES * self.stride // samples.shape[1])
        # In training the parts share their taps, so that the cut-offs' gradient is worked out once.
        filtered = functools.partial(self._filter, taps=self.taps()) if self.training else self
        return torch.cat([pooling(filtered(part)) for part in samples.split(rows)])


class FreeConv1d(FilterBank):
    """The baseline that learns every tap."""

    def __init__(
        self, filters: int, length: int, stride: int = 1, padding: int = 0, dilation: int = 1
    ) -> None:
        super().__init__(length, stride, padding, dilation)
        self.weight = nn.Parameter(torch.randn(filters, length) / length**0.5)

    def taps(self) -> Tensor:
        return self.weight


class SincConv1d(FilterBank):
    def __init__(
        self,
        sample_rate: int,
        filters: int = 80,
        length: int = 251,
        stride: int = 1,
        padding: int = 0,
        dilation: int = 1,
        low_hertz: float = 30.0,
        high_hertz: float | None = None,
        quadrature: bool = False,
    ) -> None:
        """The bands start on mel-spaced edges from `low_hertz` to `high_hertz`, or to 100 Hz below Nyquist.

        Each then lies 50 Hz higher and is 50 Hz wider, which are the least that it can be. Dilated taps see
        a lower sample rate, and the cut-offs stay true below its Nyquist frequency. `quadrature` adds each
        filter's odd twin, a quarter period out of phase, after the even ones.
        """
        super().__init__(length, stride, padding, dilation)
        self.tap_rate, self.quadrature = sample_rate / dilation, quadrature
        self.is_symmetric = not quadrature
        highest = self.tap_rate / 2 - MIN_LOW_HERTZ - MIN_BAND_HERTZ
        high_hertz = highest if high_hertz is None else high_hertz
        # At exactly zero, the absolute value would pass no gradient.
        if not 0 < low_hertz < high_hertz <= self.tap_rate / 2 or filters < 1:
            raise ValueError(
                f"there must be filters, with 0 < low_hertz < high_hertz <= {self.tap_rate / 2:g}"
            )
        first, last = np.log1p(np.array([low_hertz, min(high_hertz, highest)]) / 700)
        mels = np.linspace(first, last, filters + 1)
        self._start_khz = torch.tensor(0.7 * np.expm1(mels), dtype=torch.float32)
        # In kilohertz, so that steps of the size of a learning rate move them.
        self.low_khz = nn.Parameter(self._start_khz[:-1].clone())
        self.band_khz = nn.Parameter(self._start_khz.diff())

    def _cutoffs(self, low_khz: Tensor, band_khz: Tensor) -> tuple[Tensor, Tensor]:
        nyquist = self.tap_rate / 2
        low = (MIN_LOW_HERTZ + 1000 * low_khz.abs()).clamp(max=nyquist - MIN_BAND_HERTZ)
        return low, (low + MIN_BAND_HERTZ + 1000 * band_khz.abs()).clamp(max=nyquist)

    def cutoffs_hertz(self) -> tuple[Tensor, Tensor]:
        return self._cutoffs(self.low_khz, self.band_khz)

    def starting_cutoffs_hertz(self) -> tuple[Tensor, Tensor]:
        return self._cutoffs(self._start_khz[:-1], self._start_khz.diff())

    @torch.no_grad()
    def set_cutoffs_hertz(self, low: Tensor, high: Tensor) -> None:
        self.low_khz.copy_((low - MIN_LOW_HERTZ) / 1000)
        self.band_khz.copy_((high - low - MIN_BAND_HERTZ) / 1000)

    def taps_of(self, low_hertz: Tensor, high_hertz: Tensor) -> Tensor:
        """The difference of two ideal low-pass filters, with a centre tap of 1, under a Hamming window."""
        low, high = low_hertz[:, None], high_hertz[:, None]
        seconds = (torch.arange(self.length).to(low) - self.length // 2) / self.tap_rate
        # That difference is one low-pass filter of half the band's width, moved up to the band's centre.
        envelope, phase = torch.sinc((high - low) * seconds), torch.pi * (high + low) * seconds
        waves = [phase.cos(), phase.sin()] if self.quadrature else [phase.cos()]
        window = torch.hamming_window(self.length, periodic=False, dtype=low.dtype, device=low.device)
        return torch.cat([envelope * wave for wave in waves]) * window

    def taps(self) -> Tensor:
        return self.taps_of(*self.cutoffs_hertz())
