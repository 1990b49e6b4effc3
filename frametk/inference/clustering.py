"""The first pass: who is in a recording, found by clustering the stretches where one person talks."""

import itertools

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from frametk.inference.embedder import unit
from frametk.inference.evidence import Evidence, one_voice
from frametk.timeline import runs

MERGE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.25, 1.5, 2.0, 3.0, 5.0)
_PIECE_SECONDS = 1.0
_SHORTEST_PIECE_SECONDS = 0.24
_SECONDS_PER_FIRST_CLUSTER = 4.0
_MOST_PIECES_LINKED = 2000  # linkage takes quadratic time and memory
_SCATTER_ALLOWANCE = 2.5  # neighbouring pieces are not independent, so a mean is this much less sure
_LEAST_SPEAKER_SECONDS = 2.0


class _Pieces:
    """Stretches of about a second with one voice, in time order."""

    def __init__(self, evidence: Evidence) -> None:
        shortest, size = (evidence.grid.frames_in(s) for s in (_SHORTEST_PIECE_SECONDS, _PIECE_SECONDS))
        stretches = [(a, b) for a, b in runs(one_voice(evidence.voices)) if b - a >= shortest]
        stretches = (
            stretches or runs(evidence.voices[:, 0] > 0.2).tolist()
        )  # a very short or very crowded recording
        edges = [np.linspace(a, b, max(1, round((b - a) / size)) + 1).astype(int) for a, b in stretches]
        self.frames = [evidence.embeddings[a:b] for own in edges for a, b in itertools.pairwise(own)]
        self.seconds = np.array([len(frames) for frames in self.frames]) * evidence.grid.step_seconds
        self.means = np.array([frames.mean(axis=0) for frames in self.frames])
        self.directions = unit(self.means) if self.frames else self.means

    def scatter(self) -> float:
        """The squared distance by which a second of speech strays from its speaker's mean, in this recording."""
        steps = np.square(np.diff(self.directions, axis=0)).sum(axis=1) / (
            1 / self.seconds[1:] + 1 / self.seconds[:-1]
        )
        # Some neighbours are two people, so the lower steps are the ones to go by.
        return max(float(np.quantile(steps, 0.35)), 1e-6)

    def summarise(self, vectors: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector and the seconds of each cluster. `clusters` must use every number from 0."""
        weights = (clusters == np.arange(clusters.max() + 1)[:, None]) * self.seconds
        return weights @ vectors / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)

    def assign(self, centres: np.ndarray) -> np.ndarray:
        return _renumbered((self.directions @ unit(centres).T).argmax(axis=1))


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]


def _too_many_clusters(pieces: _Pieces, at_least: int) -> np.ndarray:
    seconds = pieces.seconds.sum()
    count = max(2 * at_least, int(min(seconds / _SECONDS_PER_FIRST_CLUSTER, 24 + seconds / 60, 100)))
    sample = pieces.directions[:: -(-len(pieces.seconds) // _MOST_PIECES_LINKED)]
    clusters = _renumbered(fcluster(linkage(sample, "ward"), count, "maxclust"))
    if len(sample) == len(pieces.seconds):
        return clusters
    return pieces.assign(
        np.array([sample[clusters == cluster].mean(axis=0) for cluster in range(clusters.max() + 1)])
    )


def cluster_speakers(
    evidence: Evidence,
    merge_threshold: float,
    num_speakers: int | None = None,
    max_speakers: int | None = None,
) -> np.ndarray:
    """(speakers, size) unit profiles.

    Starting from too many clusters, the closest two merge until all are clearly apart. Distance is
    measured against the recording's own scatter. A fixed cosine would not do: a room draws all its
    voices together, and noise spreads each of them out.
    """
    pieces, fewest = _Pieces(evidence), num_speakers or 1
    if len(pieces.seconds) < 2:
        return pieces.directions.reshape(-1, evidence.embeddings.shape[1])
    most, scatter = num_speakers or max_speakers or np.inf, pieces.scatter()

    def settled(clusters: np.ndarray, least_seconds: float = 0.0) -> np.ndarray:
        for _ in range(2):
            centres, seconds = pieces.summarise(pieces.directions, clusters)
            moved = pieces.assign(centres[seconds >= min(least_seconds, seconds.max())])
            clusters = moved if moved.max() + 1 >= fewest else clusters
        return clusters

    clusters = settled(_too_many_clusters(pieces, fewest))
    while clusters.max() + 1 > fewest:
        centres, seconds = pieces.summarise(pieces.directions, clusters)
        allowed = scatter * (merge_threshold + _SCATTER_ALLOWANCE * (1 / seconds[:, None] + 1 / seconds))
        apart = squareform(pdist(centres, "sqeuclidean")) / allowed + np.diag(np.full(len(centres), np.inf))
        if apart.min() > 1 and len(centres) <= most:
            break
        kept, merged = np.unravel_index(apart.argmin(), apart.shape)
        clusters = settled(_renumbered(np.where(clusters == merged, kept, clusters)))
    profiles, _ = pieces.summarise(pieces.means, settled(clusters, _LEAST_SPEAKER_SECONDS))
    return unit(profiles).astype(np.float32)
