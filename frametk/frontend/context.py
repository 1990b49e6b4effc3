"""Features that look at neighbouring frames. Both repeat the first and last frames beyond the ends."""

import torch
from torch import Tensor

DELTA_REACH = 2  # frames on each side


def stack_frames(features: Tensor, lfr_m: int, lfr_n: int) -> Tensor:
    """Low frame rate: (frames, size) as (ceil(frames / n), m * size), stack j starting (m - 1) // 2 before jn."""
    if lfr_m == lfr_n == 1:
        return features
    index = torch.arange(0, len(features), lfr_n)[:, None] + torch.arange(lfr_m) - (lfr_m - 1) // 2
    return features[index.clamp(0, max(len(features) - 1, 0))].flatten(1)


def deltas(features: Tensor) -> Tensor:
    """The slope of a line fitted through each frame and its neighbours."""
    lags = torch.arange(-DELTA_REACH, DELTA_REACH + 1)
    index = (torch.arange(len(features))[:, None] + lags).clamp(0, max(len(features) - 1, 0))
    return (features[index] * (lags / lags.square().sum())[:, None]).sum(dim=1)
