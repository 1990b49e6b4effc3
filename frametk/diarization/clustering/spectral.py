"""Spectral clustering of a graph of nearest neighbours, with the count from the largest eigengap."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.linalg import eigh
from scipy.sparse.csgraph import laplacian

from frametk.diarization.clustering.ahc import cut
from frametk.diarization.clustering.base import Clusterer, Segments, Size
from frametk.speaker.embedder import unit


@dataclass
class SpectralClusterer(Clusterer):
    """Each of n segments keeps its threshold * sqrt(n) nearest as neighbours, whatever the embedder."""

    threshold = 1.6
    thresholds = tuple(np.geomspace(0.4, 6.4, 13).round(2).tolist())

    least_neighbours: Size = 6
    most_speakers: Size = 20
    most_segments: Size = 1500

    def __call__(
        self, segments: Segments, threshold: float, min_speakers: int, max_speakers: int | None
    ) -> np.ndarray:
        sample = segments.sample(max(self.most_segments, min_speakers))
        size = len(sample)
        fewest = min(min_speakers, size)
        most = min(max_speakers or max(self.most_speakers, fewest), size)
        neighbours = min(size, max(self.least_neighbours, round(threshold * size**0.5)))
        cosines = sample.embeddings.astype(float) @ sample.embeddings.T
        graph = np.maximum(cosines, 0) * (cosines >= np.sort(cosines, axis=1)[:, [-neighbours]])
        values, vectors = eigh(
            laplacian(graph + graph.T, normed=True), subset_by_index=[0, min(most, size - 1)]
        )
        # A graph of k separate parts has k eigenvalues near 0, and then a gap.
        gaps = np.diff(values, append=values[-1])
        count = fewest + gaps[fewest - 1 : most].argmax()
        # Ward's linkage lowers the same sum of squares as the usual k-means, and needs no random start.
        return segments.labels_from(sample, cut(linkage(unit(vectors[:, :count]), "ward"), count))
