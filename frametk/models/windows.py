"""The one sliding-window runner."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from frametk.frontend.signal import Rows
from frametk.models.threads import in_parallel, job_count


class Window(NamedTuple):
    first_frame: int
    outputs: np.ndarray  # (frames, outputs)


def window_starts(length: int, window: int, hop: int, stride: int = 1) -> list[int]:
    """Starts every `hop`, and one more on a multiple of `stride` if the end would be left uncovered."""
    starts = list(range(0, max(length - window, 0) + 1, hop))
    if starts[-1] + window < length:
        starts.append(-(-(length - window) // stride) * stride)
    return starts


def each_window(
    function: Callable[[Tensor], Tensor],
    inputs: Rows,
    window: int,
    hop: int,
    stride: int = 1,
    batch_size: int = 8,
) -> Iterator[Window]:
    """Apply a (batch, window, ...) -> (batch, frames, outputs) function along (length, ...) inputs.

    `function` gives a frame every `stride` inputs, and windows start on frames. Nothing is padded: a short
    window runs alone, so the batch size never changes a result.
    """
    hop = max(hop // stride, 1) * stride
    window = max(window, hop)
    starts = window_starts(len(inputs), window, hop, stride)
    whole = [start for start in starts if start + window <= len(inputs)]
    rounds = -(-len(whole) // (batch_size * job_count()))  # in each of which every thread gets a batch
    batches = [batch.tolist() for batch in np.array_split(whole, max(rounds, 1) * job_count()) if len(batch)]
    batches += [[start] for start in starts[len(whole) :]]
    stacked = (torch.stack([inputs[start : start + window] for start in batch]) for batch in batches)
    results = in_parallel(lambda batch: function(batch).float().cpu().numpy(), stacked)
    for batch, outputs in zip(batches, results, strict=True):
        yield from (Window(start // stride, output) for start, output in zip(batch, outputs, strict=True))


def overlap_add(windows: Iterable[Window], most_frames: int) -> np.ndarray:
    """(frames, outputs): the mean of the windows, in which a frame counts more the further it is from an edge."""
    weights = np.zeros((most_frames, 1), np.float32)
    sums, frames = None, 0
    for first, outputs in windows:
        count = len(outputs)
        taper = np.minimum(np.arange(1, count + 1), np.arange(count, 0, -1), dtype=np.float32)[:, None]
        if sums is None:
            sums = np.zeros((most_frames, outputs.shape[1]), np.float32)
        frames = first + count
        sums[first:frames] += taper * outputs
        weights[first:frames] += taper
    assert sums is not None
    sums[:frames] /= np.maximum(weights[:frames], 1)
    return sums[:frames]


def run_windows(
    function: Callable[[Tensor], Tensor],
    inputs: Rows,
    window: int,
    hop: int,
    stride: int = 1,
    batch_size: int = 8,
) -> np.ndarray:
    """(frames, outputs) for the whole of the inputs."""
    windows = each_window(function, inputs, window, hop, stride, batch_size)
    return overlap_add(windows, len(inputs) // stride + 1)
