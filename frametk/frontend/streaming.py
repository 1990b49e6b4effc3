"""The front end for audio that arrives in pieces."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from frametk.frontend.extractor import FeatureExtractor


class StreamingExtractor:
    """Gives the offline features for any chunking. A frame comes out once its right context has arrived."""

    def __init__(self, extractor: FeatureExtractor, position: int = 0) -> None:
        """`position` is that of the first sample, which the dither depends on."""
        self.extractor, self._position = extractor, position
        self._samples = torch.zeros(0)  # those of the frames to come, and their context
        self._given = 0  # of the frames in `_samples`

    def accept(self, samples: np.ndarray) -> Tensor:
        """The (frames, size) features that these samples complete."""
        return self.extractor.normalise(self.cut(samples)())

    def finish(self) -> Tensor:
        """The last frames, whose right context is the end of the stream."""
        return self.extractor.normalise(self.cut(np.zeros(0), is_last=True)())

    def cut(self, samples: np.ndarray, is_last: bool = False) -> Callable[[], Tensor]:
        """The work of making the unnormalised frames that these samples complete, which any thread may do."""
        front_end = self.extractor.front_end
        hop, reach = front_end.hop_samples, front_end.reach_samples
        held = torch.cat([self._samples, torch.as_tensor(samples, dtype=torch.float32)])
        stop = max(self._given, front_end.frames_in(len(held) - (0 if is_last else reach)))
        position, new = self._position, slice(self._given, stop)
        needed = held if stop > self._given else held[:0]
        spare = max(0, min(stop * hop - reach, len(held)) // hop)  # whole hops, so that frames stay aligned
        self._samples, self._given = held[spare * hop :], stop - spare
        self._position += spare * hop
        return lambda: self.extractor.unnormalised(needed, position)[new]
