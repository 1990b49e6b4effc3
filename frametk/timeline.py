"""Labelled stretches of time, and the one rule between seconds and frames."""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Span = tuple[float, float]

# In frames. Keeps a time that equals a frame's centre on the same side of it whatever the rounding.
_TOLERANCE = 1e-6


class Turn(NamedTuple):
    """A speaker's turn or a sound event, over the half-open interval [start, end) in seconds."""

    start: float
    end: float
    label: str


def labels_of(turns: Iterable[Turn]) -> list[str]:
    return sorted({turn.label for turn in turns})


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """The union of the spans: sorted, without empty ones, and with those that touch joined."""
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[1] > span[0]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def merge_turns(turns: Iterable[Turn]) -> list[Turn]:
    """Join each label's overlapping turns, so that nobody overlaps themselves."""
    spans: dict[str, list[Span]] = {}
    for turn in turns:
        spans.setdefault(turn.label, []).append((turn.start, turn.end))
    return sorted(Turn(*span, label) for label, own in spans.items() for span in merge_spans(own))


def clip_turns(turns: Iterable[Turn], spans: Sequence[Span]) -> Iterator[Turn]:
    """The parts of the turns that lie inside sorted, separate spans."""
    for start, end, label in turns:
        first = bisect.bisect_right(spans, start, key=lambda span: span[1])
        stop = bisect.bisect_left(spans, end, key=lambda span: span[0])
        yield from (Turn(max(start, low), min(end, high), label) for low, high in spans[first:stop])


def voice_counts(turns: Iterable[Turn]) -> Iterator[tuple[float, float, int]]:
    """The start, end and number of active labels of each stretch in which none starts or ends."""
    edges = sorted(edge for turn in merge_turns(turns) for edge in ((turn.start, 1), (turn.end, -1)))
    active, since = 0, 0.0
    for time, change in edges:
        yield since, time, active
        active, since = active + change, time


def spans_with_voices(turns: Iterable[Turn], at_least: int, at_most: float = math.inf) -> list[Span]:
    """Where the number of active labels lies in the given range, with `at_least` one or more."""
    counts = voice_counts(turns)
    return merge_spans((start, end) for start, end, active in counts if at_least <= active <= at_most)


def speech_and_overlap(turns: Sequence[Turn]) -> list[Turn]:
    """Speaker turns as events labelled `speech` and `overlap`."""
    named = ((1, "speech"), (2, "overlap"))
    return sorted(Turn(*span, label) for voices, label in named for span in spans_with_voices(turns, voices))


def total_seconds(spans: Iterable[Span | Turn]) -> float:
    return sum(span[1] - span[0] for span in spans)


def runs(mask: np.ndarray) -> np.ndarray:
    """(runs, 2) start and stop indices of the stretches where a boolean vector is true."""
    return np.flatnonzero(np.diff(mask.astype(bool), prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True)
class FrameGrid:
    """Frame i is centred at `first_centre_seconds + i * step_seconds`.

    A frame belongs to the intervals that hold its centre. Going back, frames meet halfway between
    their centres, and the first and last reach the ends of the recording.
    """

    step_seconds: float
    first_centre_seconds: float

    def strided(self, stride: int, offset: float = 0.0) -> "FrameGrid":
        """The grid of a layer whose output j is centred on input `j * stride + offset`."""
        return FrameGrid(self.step_seconds * stride, self.first_centre_seconds + offset * self.step_seconds)

    def frames_in(self, seconds: float) -> int:
        """A length of time as a number of frames, at least one."""
        return max(1, round(seconds / self.step_seconds))

    def frames_before(self, seconds: float) -> int:
        """How many frames are centred before this time."""
        return max(0, math.ceil((seconds - self.first_centre_seconds) / self.step_seconds - _TOLERANCE))

    def centres(self, frames: int) -> np.ndarray:
        return self.first_centre_seconds + self.step_seconds * np.arange(frames)

    def starts(self, indices: np.ndarray) -> np.ndarray:
        """The times at which these frames start."""
        halfway = self.first_centre_seconds + self.step_seconds * indices - self.step_seconds / 2
        return np.where(indices > 0, np.maximum(halfway, 0.0), 0.0)

    def edges(self, frames: int, duration_seconds: float) -> np.ndarray:
        """(frames + 1,) times at which the frames of a recording start and end."""
        return np.append(np.minimum(self.starts(np.arange(frames)), duration_seconds), duration_seconds)

    def nearest(self, seconds: np.ndarray, frames: int) -> np.ndarray:
        """For each time, the index of the nearest of `frames` frames."""
        position = (seconds - self.first_centre_seconds) / self.step_seconds
        return np.clip(np.floor(position + 0.5 + _TOLERANCE).astype(int), 0, frames - 1)

    def activity(self, turns: Iterable[Turn], labels: Sequence[str], frames: int) -> np.ndarray:
        """(frames, labels) booleans: which labels are active at each frame's centre."""
        columns = {label: column for column, label in enumerate(labels)}
        active = np.zeros((frames, len(labels)), dtype=bool)
        for turn in turns:
            active[self.frames_before(turn.start) : self.frames_before(turn.end), columns[turn.label]] = True
        return active

    def turns(self, activity: np.ndarray, labels: Sequence[str], duration_seconds: float) -> list[Turn]:
        """The turns of (frames, labels) booleans. None leaves the recording."""
        edges = self.edges(len(activity), duration_seconds)
        return sorted(
            Turn(float(edges[first]), float(edges[stop]), label)
            for column, label in enumerate(labels)
            for first, stop in runs(activity[:, column])
            if edges[stop] > edges[first]
        )
