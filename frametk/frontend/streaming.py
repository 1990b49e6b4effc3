"""The front end for audio that arrives in pieces."""

import numpy as np
import torch
from torch import Tensor

from frametk.frontend.extractor import FeatureExtractor


class StreamingExtractor:
    """Gives the offline features for any chunking. A frame comes out once its right context has arrived."""

    def __init__(self, extractor: FeatureExtractor, position: int = 0) -> None:
        """`position` is that of the first sample, which the dither depends on."""
        self.extractor = extractor
        self._samples = torch.zeros(0)  # not yet part of a whole frame
        self._position = position  # of `_samples` in the stream
        self._frames = torch.zeros(0, extractor.settings.num_mel_bins)  # fbank frames still needed as context
        self._dropped = 0  # fbank frames before `_frames`; a multiple of lfr_n, so that stacks stay aligned
        self._emitted = 0

    def accept(self, samples: np.ndarray) -> Tensor:
        """The (frames, size) features that these samples complete."""
        fbank = self.extractor.fbank
        self._samples = torch.cat([self._samples, torch.as_tensor(samples, dtype=torch.float32)])
        frames = fbank(self._samples, self._position)
        used = len(frames) * self.extractor.settings.hop_samples
        self._samples, self._position = self._samples[used:], self._position + used
        self._frames = torch.cat([self._frames, frames])
        return self._emit(self._dropped + len(self._frames) - self.extractor.reach_frames)

    def finish(self) -> Tensor:
        """The last frames, whose right context is the end of the stream."""
        return self._emit(self._dropped + len(self._frames))

    def _emit(self, before: int) -> Tensor:
        """The outputs not given yet that belong to fbank frames before this one."""
        step = self.extractor.settings.lfr_n
        first, stop = self._emitted, max(self._emitted, -(-before // step))
        skipped = self._dropped // step
        features = self.extractor.from_fbank(self._frames)[first - skipped : stop - skipped]
        self._emitted = stop
        needed_from = min(stop * step - self.extractor.reach_frames, self._dropped + len(self._frames))
        spare = max(0, needed_from // step * step - self._dropped)
        self._frames, self._dropped = self._frames[spare:], self._dropped + spare
        return self.extractor.normalise(features)
