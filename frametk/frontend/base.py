"""What every front end declares, and the simplest one: the waveform."""

from typing import Any

import torch
from torch import Tensor, nn

from frametk.errors import UserError
from frametk.timeline import FrameGrid


class FrontEnd(nn.Module):
    """Maps samples to frames of `size` values. A subclass takes its YAML's keys, and writes `forward`.

    Frame j stands for the `length_samples` from `j * hop_samples` on, and only whole frames count. frametk adds
    CMVN, and cuts long or live audio into pieces. It runs on the CPU and is not trained; its weights are packed.
    """

    reach_samples = 0  # on each side of a frame's own, that the frame also depends on
    block_samples = 1 << 22  # of a long recording, that `forward` gets at once besides their context
    planes = 1  # equal parts of a frame, such as deltas, which 2-D convolutions take as channels
    stacked = 1  # neighbouring frames that a frame is made of, which SpecAugment masks alike
    is_log_spectrum = False  # so that augmentation can change its level and colour by adding to it
    takes_cmvn = True
    is_levelled = True  # or it hears a recording at the level at which it was made
    stored_as = "float32"  # in stage 3

    def __init__(self, sample_rate: int, size: int, hop_samples: int, length_samples: int) -> None:
        super().__init__()
        self.sample_rate, self.size = sample_rate, size
        self.hop_samples, self.length_samples = hop_samples, length_samples
        self.resolved: dict[str, Any] = {}  # arguments that it has looked up; stored over the YAML's

    @property
    def grid(self) -> FrameGrid:
        return FrameGrid(self.hop_samples / self.sample_rate, self.length_samples / 2 / self.sample_rate)

    def frames_in(self, samples: int) -> int:
        return max(0, 1 + (samples - self.length_samples) // self.hop_samples)

    def load_pretrained(self) -> None:
        """Load published weights, if there are any. A stored model has its own, so it is not asked to."""

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) with full scale at 1, enough for a frame at least, as (frames, size)."""
        raise NotImplementedError("it has no forward method")

    def extract(self, samples: Tensor, position: int) -> Tensor:
        """`forward`, checked, for any number of samples. They lie `position` samples into their recording."""
        name, shape = type(self).__name__, (self.frames_in(len(samples)), self.size)
        frames = self(samples.clone()).float() if shape[0] else torch.zeros(shape)
        if frames.shape != shape:
            raise UserError(
                f"{name} gives {tuple(frames.shape)} for {len(samples)} samples, but its hop_samples, "
                f"length_samples and size make {shape}. Give (frames, size), and pad nothing (center=False)."
            )
        if not frames.isfinite().all():
            raise UserError(f"{name} gives values that are NaN or infinite. Put a floor under any logarithm.")
        return frames

    def extract_batch(self, excerpts: Tensor) -> Tensor:
        """(excerpts, samples) as (excerpts, frames, size)."""
        return torch.stack([self.extract(samples, 0) for samples in excerpts])


class Waveform(FrontEnd):
    """Each sample is a frame, and there is no axis for its size."""

    takes_cmvn = False

    def __init__(self, sample_rate: int) -> None:
        super().__init__(sample_rate, size=1, hop_samples=1, length_samples=1)

    def extract(self, samples: Tensor, position: int) -> Tensor:
        return samples
