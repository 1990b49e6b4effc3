"""FunASR's decoding: silence is cut out, overlapping chunks of the rest vote, and a median smooths the result."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.ndimage import binary_opening, median_filter
from torch import Tensor

from frametk.models.threads import in_parallel
from frametk.models.windows import Window, each_window, window_starts
from frametk.speaker.xvector import XVector
from frametk.timeline import FrameGrid

# FunASR takes the median of 83 frames of 10 ms. On labels that change every 80 ms, that of 11 is the same.
_MEDIAN_REACH_SECONDS = 0.41
_DROPPED_SECONDS = 0.1  # turns up to this long


def each_chunk(
    function: Callable[[Tensor], Tensor], encoder: XVector, features: Tensor, window: int, hop: int
) -> Iterator[Window]:
    """`function` of what the encoder makes of each chunk alone, (1, frames, size). Lengths are in those frames.

    Only the ends of a chunk's convolutions depend on where it is cut, so the rest is computed once for all.
    """
    stride, edge, device = encoder.stride, encoder.edge_frames, encoder.head.weight.device
    starts, end = window_starts(len(features), window * stride, hop * stride, hop * stride), 2 * edge * stride

    def moments(batch: Tensor) -> Tensor:
        return encoder.moments(batch.to(device))

    shared = torch.empty(len(features) // stride, encoder.head.in_features)
    if is_shared := len(starts) > 1 and window > 4 * edge:
        whole, size = features[: len(shared) * stride], window * stride
        for first, own in each_window(moments, whole, size, size - end, stride, batch_size=1):
            kept = edge if first else 0
            shared[first + kept : first + len(own)] = torch.from_numpy(own[kept:])

    def run(start: int) -> Window:
        chunk, first = features[start : start + window * stride], start // stride
        if is_shared and len(chunk) == window * stride:
            left, right = moments(torch.stack([chunk[:end], chunk[-end:]]))
            middle = shared[first + edge : first + window - edge].to(device)
            heard = torch.cat([left[:edge], middle, right[-edge:]])[None]
        else:
            heard = moments(chunk[None])
        return Window(first, function(encoder.windowed(heard))[0].cpu().numpy())

    return in_parallel(run, starts)


def voted(chunks: Iterator[Window], speech: np.ndarray, speakers: int, grid: FrameGrid) -> np.ndarray:
    """(frames, speakers) booleans, from each chunk's zeros and ones for the frames that are `speech`."""
    lead = np.zeros((speech.sum(), speakers))
    for first, own in chunks:
        lead[first : first + len(own)] += 2 * own - 1
    activity = np.zeros((len(speech), speakers), bool)
    width = 2 * grid.frames_in(_MEDIAN_REACH_SECONDS) + 1
    activity[speech] = median_filter(lead > 0, (width, 1), mode="constant")
    shortest = int(_DROPPED_SECONDS / grid.step_seconds + 1e-9) + 1
    return binary_opening(activity, np.ones((shortest, 1)))
