"""Continuous time, cut into the pieces within which nothing starts or ends."""

from collections.abc import Sequence

import numpy as np

from frametk.timeline import Span, Turn


def bounds_of(spans: Sequence[Span] | Sequence[Turn]) -> np.ndarray:
    """(2, spans) start and end times."""
    return np.array([[span[0] for span in spans], [span[1] for span in spans]], dtype=float)


class Pieces:
    """The pieces between the times of all the given (2, spans) arrays.

    `lengths` holds each one's length inside the regions. Without regions, all of time counts.
    """

    def __init__(self, bounds: Sequence[np.ndarray], regions: Sequence[Span] | None) -> None:
        region_bounds = bounds_of(regions or [])
        self.edges = np.unique(np.concatenate([*bounds, region_bounds], axis=None))
        self.lengths = np.diff(self.edges)
        if regions is not None:
            self.lengths *= self.depth(region_bounds) > 0

    def depth(self, bounds: np.ndarray) -> np.ndarray:
        """For each piece, how many of the spans cover it."""
        first, stop = np.searchsorted(self.edges, bounds)
        size = len(self.edges)
        return np.cumsum(np.bincount(first, minlength=size) - np.bincount(stop, minlength=size))[:-1]


class Speakers:
    """One side's speakers on the pieces. A speaker's overlapping turns count once."""

    def __init__(self, turns: Sequence[Turn], bounds: np.ndarray, pieces: Pieces) -> None:
        numbers: dict[str, int] = {}
        owners = np.array([numbers.setdefault(turn.label, len(numbers)) for turn in turns], dtype=int)
        self.names, self.count = list(numbers), len(numbers)
        self._pieces = pieces

        # With the speakers' timelines laid end to end, one pass joins the turns of them all.
        size = len(pieces.edges)
        first, stop = np.sort(np.searchsorted(pieces.edges, bounds) + owners * size, axis=1)
        is_break = np.ones(len(turns) + 1, dtype=bool)
        is_break[1:-1] = first[1:] > stop[:-1]
        self._owners, self._first = np.divmod(first[is_break[:-1]], size)
        self._stop = stop[is_break[1:]] % size
        self.voices = self._depth(slice(None))

    def _depth(self, turns: slice | np.ndarray) -> np.ndarray:
        return self._pieces.depth(self._pieces.edges[np.stack([self._first[turns], self._stop[turns]])])

    def activity(self, speaker: int) -> np.ndarray:
        """For each piece, whether the speaker speaks."""
        return self._depth(self._owners == speaker) > 0

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """For each speaker, the sum of the weights of the pieces where they speak."""
        elapsed = np.concatenate([[0.0], np.cumsum(weights)])
        return np.bincount(self._owners, elapsed[self._stop] - elapsed[self._first], minlength=self.count)

    def shared_totals(self, others: "Speakers", weights: np.ndarray) -> np.ndarray:
        """(speakers, other speakers): the sum of the weights of the pieces where both speak."""
        rows = [others.totals(weights * self.activity(own)) for own in range(self.count)]
        return np.array(rows).reshape(self.count, others.count)


class Comparison:
    """A recording's reference and hypothesis on the same pieces, which every diarization score shares."""

    def __init__(
        self,
        reference: Sequence[Turn],
        hypothesis: Sequence[Turn],
        regions: Sequence[Span] | None = None,
        collar_seconds: float = 0.0,
    ) -> None:
        reference_bounds, hypothesis_bounds = bounds_of(reference), bounds_of(hypothesis)
        collars = reference_bounds.ravel() + np.array([[-collar_seconds], [collar_seconds]])
        pieces = Pieces([reference_bounds, hypothesis_bounds, collars], regions)
        self.edges, self.seconds = pieces.edges, pieces.lengths
        self.in_collar = pieces.depth(collars) > 0
        self.reference_lines = pieces.depth(reference_bounds)
        self.reference = Speakers(reference, reference_bounds, pieces)
        self.hypothesis = Speakers(hypothesis, hypothesis_bounds, pieces)

    def scored_seconds(self, skip_overlap: bool) -> np.ndarray:
        """Each piece's length, or 0 where the DER leaves it out."""
        return np.where(self.in_collar | (skip_overlap & (self.reference_lines > 1)), 0.0, self.seconds)
