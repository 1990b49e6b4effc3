"""The one sliding-window runner."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from frametk.frontend.signal import Rows


def window_starts(length: int, window: int, hop: int, stride: int = 1) -> list[int]:
    """Starts every `hop`, and one more on a multiple of `stride` if the end would be left uncovered."""
    starts = list(range(0, max(length - window, 0) + 1, hop))
    if starts[-1] + window < length:
        starts.append(-(-(length - window) // stride) * stride)
    return starts


@torch.inference_mode()
def run_windows(
    function: Callable[[Tensor], Tensor],
    inputs: Rows,
    window: int,
    hop: int,
    stride: int = 1,
    batch_size: int = 8,
) -> np.ndarray:
    """Apply a (batch, window, ...) -> (batch, frames, outputs) function along (length, ...) inputs.

    `function` gives a frame every `stride` inputs, and windows start on frames. Where they overlap,
    a frame counts more the further it is from its window's edge. Nothing is padded: a short window
    runs alone, so the batch size never changes a result.
    """
    hop = max(hop // stride, 1) * stride
    window = max(window, hop)
    starts = window_starts(len(inputs), window, hop, stride)
    whole = [start for start in starts if start + window <= len(inputs)]
    batches = [whole[first : first + batch_size] for first in range(0, len(whole), batch_size)]
    batches += [[start] for start in starts[len(whole) :]]

    weights = np.zeros((len(inputs) // stride + 1, 1), np.float32)
    sums, frames = None, 0
    for batch in batches:
        outputs = (
            function(torch.stack([inputs[start : start + window] for start in batch])).float().cpu().numpy()
        )
        count = outputs.shape[1]
        taper = np.minimum(np.arange(1, count + 1), np.arange(count, 0, -1), dtype=np.float32)[:, None]
        if sums is None:
            sums = np.zeros((len(weights), outputs.shape[2]), np.float32)
        for start, output in zip(batch, outputs, strict=True):
            frames = start // stride + count
            sums[start // stride : frames] += taper * output
            weights[start // stride : frames] += taper
    assert sums is not None
    sums[:frames] /= weights[:frames]
    return sums[:frames]
