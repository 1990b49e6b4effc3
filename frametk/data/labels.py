"""Frame labels: built on the front end's grid, then subsampled to a model's."""

from collections.abc import Sequence

import numpy as np

from frametk.data.settings import Labels
from frametk.errors import UserError
from frametk.timeline import FrameGrid, Turn

PADDING = -100  # the label of frames that take no part in a loss or a score
MAX_LENGTH_MISMATCH = 2
_VOTES_PER_FRAME = 10


def parted(turns: Sequence[Turn], least_gap_seconds: float) -> list[Turn]:
    """With a narrower gap between two turns of one label widened about its middle. Each keeps its middle third."""
    result, latest = sorted(turns), dict[str, int]()
    for index, (start, end, label) in enumerate(result):
        if (
            label in latest
            and 0 <= (gap := start - (before := result[latest[label]]).end) < least_gap_seconds
        ):
            cut = min((least_gap_seconds - gap) / 2, (end - start) / 3, (before.end - before.start) / 3)
            result[latest[label]], result[index] = (
                before._replace(end=before.end - cut),
                Turn(start + cut, end, label),
            )
        latest[label] = index
    return result


def frame_activity(
    turns: Sequence[Turn], labels: Sequence[str], grid: FrameGrid, frames: int, settings: Labels
) -> np.ndarray:
    """(frames, labels) booleans, by each frame's centre or by a strict majority of a window around it."""
    if settings.method == "centre" or frames == 0:
        return grid.activity(turns, labels, frames)
    # The window is sampled finely, with an odd count so that it is centred on the frame.
    fine_step = grid.step_seconds / _VOTES_PER_FRAME
    reach = int(settings.vote_seconds / fine_step / 2)
    fine = FrameGrid(fine_step, grid.first_centre_seconds - reach * fine_step)
    starts = np.arange(frames) * _VOTES_PER_FRAME
    activity = np.zeros((frames, len(labels)), dtype=bool)
    for column, label in enumerate(labels):
        votes = fine.activity((t for t in turns if t.label == label), [label], starts[-1] + 2 * reach + 1)
        counted = np.concatenate([[0], np.cumsum(votes)])
        activity[:, column] = counted[starts + 2 * reach + 1] - counted[starts] > reach
    return activity


def fit_length(labels: np.ndarray, frames: int, name: str) -> np.ndarray:
    """Labels cut or extended to the features' length, if the two nearly agree."""
    if abs(len(labels) - frames) > MAX_LENGTH_MISMATCH or (frames and not len(labels)):
        raise UserError(
            f"{name} has {len(labels)} frames of labels, but its audio gives {frames} frames of features. "
            "Make the labels with the same frame shift as the front end."
        )
    return labels[np.minimum(np.arange(frames), len(labels) - 1)]


def at_times(values: np.ndarray, grid: FrameGrid, seconds: np.ndarray) -> np.ndarray:
    """The rows of `values`, which lie on `grid`, that are nearest to the given times."""
    return values[grid.nearest(seconds, len(values))]
