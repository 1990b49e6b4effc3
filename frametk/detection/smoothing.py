"""Smoothing frame scores in time."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from frametk.timeline import FrameGrid


def smooth(values: np.ndarray, grid: FrameGrid, seconds: float) -> np.ndarray:
    """A centred moving average along the first axis, over at most that long."""
    reach = (int(seconds / grid.step_seconds + 1e-6) - 1) // 2
    return uniform_filter1d(values, 2 * reach + 1, axis=0, mode="nearest") if reach > 0 else values
