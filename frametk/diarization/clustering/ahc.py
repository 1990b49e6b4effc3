"""Agglomerative hierarchical clustering (AHC) on cosine distances."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from frametk.diarization.clustering.base import Clusterer, Segments, Size
from frametk.values import NonNegative


def cut(tree: np.ndarray, count: int) -> np.ndarray:
    """(points,) labels from 0, of exactly `count` clusters even where merges tie."""
    merges = np.arange(1.0, len(tree) + 1)
    return fcluster(tree, len(tree) + 1 - count, "monocrit", monocrit=merges) - 1


def _large_clusters(tree: np.ndarray, seconds: np.ndarray, least_seconds: float) -> np.ndarray:
    """(points,): how many clusters have that much speech after 0, 1, ... merges."""
    pairs, sizes = tree[:, :2].astype(int), seconds.tolist()
    for a, b in pairs:
        sizes.append(sizes[a] + sizes[b])
    large = np.greater_equal(sizes, least_seconds).astype(int)
    return np.cumsum([large[: len(seconds)].sum(), *(large[len(seconds) :] - large[pairs].sum(axis=1))])


@dataclass
class AhcClusterer(Clusterer):
    """The threshold is a multiple of the mean distance between neighbouring segments, whatever the embedder."""

    threshold = 1.1
    thresholds = tuple(np.linspace(0.7, 1.8, 23).round(2).tolist())

    method: Literal["average", "complete", "weighted"] = "average"
    unit_distance: NonNegative | None = None
    least_speaker_seconds: NonNegative = 6.0
    most_segments: Size = 3000

    def __call__(
        self, segments: Segments, threshold: float, min_speakers: int, max_speakers: int | None
    ) -> np.ndarray:
        sample = segments.sample(max(self.most_segments, min_speakers))
        fewest, most = min(min_speakers, len(sample)), max_speakers or len(sample)
        tree = linkage(pdist(sample.embeddings, "sqeuclidean") / 2, self.method)  # the cosine distance
        merges = (
            tree[:, 2] <= threshold * (self.unit_distance or segments.neighbour_distances().mean())
        ).sum()
        # The nearest cut whose count is within the bounds. Small clusters count only if no cut is otherwise.
        for least_seconds in (self.least_speaker_seconds, 0.0):
            counts = _large_clusters(tree, sample.seconds, least_seconds)
            if len(allowed := np.flatnonzero((fewest <= counts) & (counts <= most))):
                break
        merges = allowed[np.abs(allowed - merges).argmin()]
        labels = cut(tree, len(sample) - merges)
        largest = np.argsort(-np.bincount(labels, sample.seconds), kind="stable")[: counts[merges]]
        return segments.labels_from(sample, np.where(np.isin(labels, largest), labels, -1))
