"""Precision, recall and F1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from frametk.scoring.bootstrap import Ratio
from frametk.scoring.pieces import Pieces, bounds_of
from frametk.timeline import Span


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part else 0.0


@dataclass(frozen=True)
class DetectionCounts:
    """Seconds, frames or events, which add up over recordings. A rate with nothing to count is 0."""

    hits: float = 0.0
    false_alarms: float = 0.0
    misses: float = 0.0

    def __add__(self, other: "DetectionCounts") -> "DetectionCounts":
        return DetectionCounts(
            self.hits + other.hits, self.false_alarms + other.false_alarms, self.misses + other.misses
        )

    @property
    def precision(self) -> float:
        return _share(self.hits, self.false_alarms)

    @property
    def recall(self) -> float:
        return _share(self.hits, self.misses)

    @property
    def f1(self) -> float:
        return _share(2 * self.hits, self.false_alarms + self.misses)

    def as_list(self) -> list[float]:
        return [round(count, 6) for count in (self.hits, self.false_alarms, self.misses)]

    def as_dict(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1}


def f1_ratio(counts: Iterable[Sequence[float]]) -> Ratio:
    """From each recording's hits, false alarms and misses."""
    hits, false_alarms, misses = np.array(list(counts), float).T
    return Ratio.of(2 * hits, 2 * hits + false_alarms + misses)


def rate_ratios(counts: Sequence[Sequence[float]]) -> dict[str, Ratio]:
    """F1, precision and recall, from the same."""
    hits, false_alarms, misses = np.array(counts, float).T
    precision, recall = Ratio.of(hits, hits + false_alarms), Ratio.of(hits, hits + misses)
    return {"f1": f1_ratio(counts), "precision": precision, "recall": recall}


def mask_counts(
    reference: np.ndarray, hypothesis: np.ndarray, weights: np.ndarray | None = None
) -> DetectionCounts:
    """Compare two boolean vectors, each of whose entries counts for its weight, or for 1."""
    weights = np.ones(len(reference)) if weights is None else weights
    return DetectionCounts(
        hits=float(weights[reference & hypothesis].sum()),
        false_alarms=float(weights[~reference & hypothesis].sum()),
        misses=float(weights[reference & ~hypothesis].sum()),
    )


def span_counts(
    reference: Sequence[Span], hypothesis: Sequence[Span], regions: Sequence[Span] | None = None
) -> DetectionCounts:
    """In seconds, inside the regions if any are given. Spans may overlap."""
    reference_bounds, hypothesis_bounds = bounds_of(reference), bounds_of(hypothesis)
    pieces = Pieces([reference_bounds, hypothesis_bounds], regions)
    return mask_counts(
        pieces.depth(reference_bounds) > 0, pieces.depth(hypothesis_bounds) > 0, pieces.lengths
    )
