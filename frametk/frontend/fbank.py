"""Kaldi's log mel filter bank."""

import functools

import numpy as np
import torch
from torch import Tensor

from frametk.audio import INT16_SCALE
from frametk.errors import UserError
from frametk.settings import Frontend

PREEMPHASIS = 0.97
LOW_HERTZ = 20.0
_BLOCK_FRAMES = 512  # one block's frames and spectra stay in the processor's cache
_DITHER_PERIOD_SAMPLES = 1 << 20


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127.0 * np.log1p(np.asarray(hertz) / 700.0)


def mel_filters(bins: int, fft_size: int, sample_rate: int) -> Tensor:
    """(fft_size / 2 + 1, bins) weights of triangles that are evenly spaced in mel."""
    edges = np.linspace(_mel(LOW_HERTZ), _mel(sample_rate / 2), bins + 2)
    pitch = _mel(np.fft.rfftfreq(fft_size, 1 / sample_rate))[:, None]
    weights = np.minimum(pitch - edges[:-2], edges[2:] - pitch) / (edges[1] - edges[0])
    return torch.from_numpy(weights.clip(min=0)).float()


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

    def __init__(self, settings: Frontend) -> None:
        self.settings = settings
        if settings.hop_samples > settings.length_samples:
            raise UserError("frontend.frame_shift_seconds must not be above frontend.frame_length_seconds.")
        self._fft_size = 1 << (settings.length_samples - 1).bit_length()
        self._window = _window(settings.window, settings.length_samples)
        # Each row twice, for the squared real and imaginary parts as they lie side by side in memory.
        self._filters = mel_filters(
            settings.num_mel_bins, self._fft_size, settings.sample_rate
        ).repeat_interleave(2, dim=0)

    def __call__(self, samples: Tensor, position: int = 0) -> Tensor:
        """(samples,) with full scale at 1, `position` samples into a recording, as (frames, bins)."""
        length, hop = self.settings.length_samples, self.settings.hop_samples
        frames = self.settings.frames_in(len(samples))
        energies = torch.empty(frames, self.settings.num_mel_bins)
        padded = torch.zeros(min(frames, _BLOCK_FRAMES), self._fft_size)
        for first in range(0, frames, _BLOCK_FRAMES):
            count = min(_BLOCK_FRAMES, frames - first)
            block = self._scaled(
                samples[first * hop : (first + count - 1) * hop + length], position + first * hop
            )
            # Pre-emphasis runs once over the block instead of once a frame. It leaves 3% of a frame's
            # mean, and Kaldi takes a frame's first sample as its own predecessor.
            raw = block.unfold(0, length, hop)
            emphasised = torch.sub(block[1:], block[:-1], alpha=PREEMPHASIS).unfold(0, length - 1, hop)
            offset = raw.mean(dim=1, keepdim=True).mul_(1 - PREEMPHASIS)
            windowed = padded[:count, :length]
            torch.sub(emphasised, offset, out=windowed[:, 1:])
            windowed[:, :1] = raw[:, :1] * (1 - PREEMPHASIS) - offset
            windowed.mul_(self._window)
            squares = torch.view_as_real(torch.fft.rfft(padded[:count])).flatten(1).square_()
            torch.mm(squares, self._filters, out=energies[first : first + count])
        return energies.clamp_(min=torch.finfo(torch.float32).eps).log_()

    def _scaled(self, samples: Tensor, position: int) -> Tensor:
        scaled = samples * INT16_SCALE
        table, done = _dither_table(self.settings.dither_seed), 0
        while self.settings.dither and done < len(scaled):
            noise = table[(position + done) % len(table) :][: len(scaled) - done]
            scaled[done : done + len(noise)].add_(noise, alpha=self.settings.dither)
            done += len(noise)
        return scaled
