"""Local speakers: those whom a detector such as segmentation-3.0 tells apart within one of its windows.

They may join two people or split one, so they never decide who is in a recording. They show where the speaker
changes, and who the second voice of an overlap is, which an embedding of the mixture often does not.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from frametk.data.labels import at_times
from frametk.diarization.settings import Assignment
from frametk.models.windows import Window, overlap_add
from frametk.timeline import FrameGrid

# In frames: they keep a local speaker who is hardly heard from having a firm opinion.
_VOTE_PRIOR, _OVERLAP_PRIOR = 2.0, 5.0
_OVERLAPPED_VOTE, _LEAST_EXCLUDED_VOTE = 0.1, 0.05


@dataclass(frozen=True)
class LocalSpeakers:
    windows: list[Window]  # each holds (frames, local speakers) probabilities of speaking
    grid: FrameGrid

    def on(self, grid: FrameGrid, frames: int) -> "LocalSpeakers":
        """The same on the `frames` of another grid."""
        windows, centres = [], grid.centres(frames)
        for first, speaking in self.windows:
            own = self.grid.strided(1, first)
            start, stop = (grid.frames_before(time) for time in own.centres(len(speaking))[[0, -1]])
            windows.append(Window(start, at_times(speaking, own, centres[start:stop])))
        return LocalSpeakers(windows, grid)

    def changes(self, reach_seconds: float, frames: int) -> np.ndarray:
        """(frames,) probabilities that one speaker has stopped and another has started, within that reach."""
        reach = self.grid.frames_in(reach_seconds)

        def change(speaking: np.ndarray) -> np.ndarray:
            padded = np.pad(speaking, ((reach, reach), (0, 0)), "edge")
            rise = padded[2 * reach :] - padded[: -2 * reach]
            return np.minimum(rise.clip(min=0).sum(axis=1), (-rise).clip(min=0).sum(axis=1))[:, None]

        return overlap_add((Window(first, change(own)) for first, own in self.windows), frames)[:, 0]

    def votes(self, scores: np.ndarray, overlap: np.ndarray, settings: Assignment) -> np.ndarray:
        """(frames, speakers): who speaks, if each local speaker is whom `scores` name in their solo frames."""
        named = softmax(scores / settings.local_temperature, axis=1)
        named *= 1 - (1 - _OVERLAPPED_VOTE) * overlap[:, None]

        def shares(counts: np.ndarray) -> np.ndarray:
            return counts / (counts.sum(axis=1, keepdims=True) + _VOTE_PRIOR)

        def vote(first: int, speaking: np.ndarray) -> Window:
            counts = speaking.T @ named[first : first + len(speaking)]  # (local speakers, speakers)
            # Nobody overlaps themselves, so a local speaker is not whom another is that they talk over.
            together = speaking.T @ speaking / (speaking.sum(axis=0)[:, None] + _OVERLAP_PRIOR)
            np.fill_diagonal(together, 0)
            excluded = np.minimum(settings.local_exclusion * together, 1)[:, :, None] * shares(counts)
            counts *= np.prod(1 - (1 - _LEAST_EXCLUDED_VOTE) * excluded, axis=1)
            return Window(first, speaking @ shares(counts))

        votes = overlap_add((vote(*window) for window in self.windows), len(scores))
        return np.pad(votes, ((0, len(scores) - len(votes)), (0, 0)))
