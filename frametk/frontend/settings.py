"""The schema of the `frontend` section."""

from dataclasses import dataclass
from typing import Annotated

from frametk.timeline import FrameGrid
from frametk.values import Between, Count, Natural, NonNegative, OneOf


@dataclass
class Frontend:
    kind: Annotated[str, OneOf("fbank", "logmel", "mfcc")]
    sample_rate: Annotated[int, Between(4000, 192000)]
    num_mel_bins: Annotated[int, Between(4, 512)]
    num_ceps: Count
    frame_length_seconds: Annotated[float, Between(0.002, 1)]
    frame_shift_seconds: Annotated[float, Between(0.001, 1)]
    window: Annotated[str, OneOf("hamming", "hanning", "povey", "rectangular")]
    dither: NonNegative
    dither_seed: Natural
    lfr_m: Annotated[int, Between(1, 100)]
    lfr_n: Annotated[int, Between(1, 100)]

    @property
    def length_samples(self) -> int:
        return int(self.frame_length_seconds * self.sample_rate + 1e-6)

    @property
    def hop_samples(self) -> int:
        return int(self.frame_shift_seconds * self.sample_rate + 1e-6)

    @property
    def grid(self) -> FrameGrid:
        """Of the analysis frames, before LFR."""
        return FrameGrid(self.hop_samples / self.sample_rate, self.length_samples / 2 / self.sample_rate)

    def frames_in(self, samples: int) -> int:
        """Whole frames only, as with Kaldi's `snip_edges`."""
        return max(0, 1 + (samples - self.length_samples) // self.hop_samples)
