"""Agglomerative clustering (AHC) of centroids, with distances that allow for how little speech a cluster has."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from frametk.diarization.clustering.base import Clusterer, Segments
from frametk.diarization.clustering.turn_taking import TurnTaking
from frametk.speaker.embedder import unit
from frametk.values import Between, Seconds, Share

Number = Annotated[int, Between(1, 100_000)]
Exponent = Annotated[float, Between(0, 10)]


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]


class _Points(NamedTuple):
    """Some of a recording's segments."""

    indices: np.ndarray  # among all of them
    embeddings: np.ndarray
    seconds: np.ndarray
    runs_on: np.ndarray  # into the next segment, without a pause or an overlap
    blocks: np.ndarray  # numbers from 0

    def centroids(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean embedding and the seconds of each cluster. `clusters` must use every number from 0."""
        members = clusters == np.arange(clusters.max() + 1)[:, None]
        weights = members * self.seconds.astype(self.embeddings.dtype)
        return weights @ self.embeddings / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)

    def nearest(self, centroids: np.ndarray) -> np.ndarray:
        return _renumbered((self.embeddings @ unit(centroids).T).argmax(axis=1))


@dataclass
class CentroidClusterer(Clusterer):
    """Starts from too many clusters, and merges the closest two until all are further apart than the threshold."""

    threshold = 0.152
    thresholds = tuple(np.geomspace(0.0125, 0.4, 26).round(3).tolist())

    # The start: Ward's linkage, cut to a cluster for every few seconds.
    seconds_per_first_cluster: Seconds = 3.0
    most_first_clusters: Number = 25
    most_linked_segments: Number = 2000  # linkage takes quadratic time and memory
    least_speaker_seconds: Seconds = 1.0  # a smaller cluster is dissolved at the end

    # The mean of little speech strays from its speaker, so a squared distance is divided by
    # (1 + unsure_seconds / a + unsure_seconds / b) ** unsure_power, for clusters of a and b seconds.
    unsure_seconds: Seconds = 11.0
    unsure_power: Exponent = 0.8
    sure_seconds: Seconds = 60.0  # a and b count as at most this
    largest_seconds: Seconds = 100.0  # sizes are scaled to this, so that thresholds hold for hours
    alternation_weight: Exponent = 0.5  # speech that keeps running from one cluster into another is one voice
    conversation_weight: Exponent = 0.0  # clusters that keep taking turns, at breaks, are two people
    succession_weight: Exponent = 0.0  # long ones that never take turns may be one person in two sittings

    # A short conversation gives a voice fewer chances to split, so its threshold falls with its length.
    short_seconds: Seconds = 100.0
    shortness_power: Exponent = 0.1
    conversation_overlap_share: Share = 0.05  # with less overlap, it may be a monologue

    # Hours clustered at once would split a voice by what it says, so blocks are clustered first.
    block_seconds: Seconds = 150.0  # of segments: about as much as the meetings that thresholds are tuned on
    crowd_speakers: Number = 7  # so many say little in a block each, and would merge there,
    crowd_threshold_share: Share = 0.8  # so the threshold is lowered to this share
    most_speakers: Number = 100  # unless the count is given
    repeat_share: Share = 0.25  # segments this much closer than neighbours usually are, are the same audio

    def __call__(
        self, segments: Segments, threshold: float, min_speakers: int, max_speakers: int | None
    ) -> np.ndarray:
        count, seconds = len(segments), segments.seconds
        runs_on = np.abs(segments.starts + seconds - np.roll(segments.starts, -1)) < 1e-6
        blocks = np.linspace(0, max(1, round(seconds.sum() / self.block_seconds)), count, False, dtype=int)
        points = _Points(np.arange(count), segments.embeddings, seconds, runs_on, blocks)
        is_long = blocks[-1] > 0
        if not is_long:
            points = self._block(points, 0)
        if segments.overlap_share >= self.conversation_overlap_share:
            threshold *= min(1, points.seconds.sum() / self.short_seconds) ** self.shortness_power

        start = self._linked_blocks(points, threshold) if is_long else None
        if start is not None and start.max() + 1 >= self.crowd_speakers:
            start = self._linked_blocks(points, self.crowd_threshold_share * threshold)
        if start is None or start.max() + 1 < min_speakers:
            start = self._too_many_clusters(points, min_speakers)
        labels = np.full(count, -1)
        labels[points.indices] = self._merged(points, start, threshold, min_speakers, max_speakers or np.inf)
        return labels

    def _block(self, points: _Points, block: int) -> _Points:
        """Without repeats: a jingle or a loop would otherwise pass for a well-known voice."""
        own = slice(*np.searchsorted(points.blocks, [block, block + 1]))
        distances = squareform(pdist(points.embeddings[own], "sqeuclidean"))
        is_repeat = np.tril(distances < self.repeat_share * np.median(distances.diagonal(1)), -1).any(axis=1)
        return _Points(*(field[own][~is_repeat] for field in points))

    def _distances(self, centroids: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(clusters, clusters), infinite on the diagonal."""
        unsure = self.unsure_seconds / np.minimum(seconds, self.sure_seconds)
        distances = squareform(pdist(centroids, "sqeuclidean"))
        distances /= (1 + np.add.outer(unsure, unsure)) ** self.unsure_power
        np.fill_diagonal(distances, np.inf)
        return distances

    def _separations(self, points: _Points, clusters: np.ndarray) -> np.ndarray:
        """The distances, allowing for the recording's length and for the order in which clusters are heard."""
        centroids, seconds = points.centroids(clusters)
        by_block = np.zeros((points.blocks[-1] + 1, len(centroids)))
        np.add.at(by_block, (points.blocks, clusters), points.seconds)
        # Somebody who has the floor once in hours still counts half of what they said in that block.
        scaled = seconds * min(1, self.largest_seconds / seconds.max())
        counted = np.maximum(scaled, by_block.max(axis=0) / 2)
        order = TurnTaking.of(clusters, points.runs_on, seconds)
        return self._distances(centroids, counted) / np.exp(
            self.alternation_weight * (order.run_ons / (order.seconds + 2))
            - self.conversation_weight * order.conversation()
            + self.succession_weight * order.succession()
        )

    def _too_many_clusters(self, points: _Points, fewest: int) -> np.ndarray:
        if len(points.seconds) < 2:
            return np.zeros(len(points.seconds), int)
        count = int(min(points.seconds.sum() / self.seconds_per_first_cluster, self.most_first_clusters))
        sample = points.embeddings[:: -(-len(points.seconds) // self.most_linked_segments)]
        clusters = _renumbered(fcluster(linkage(sample, "ward"), max(2 * fewest, count), "maxclust"))
        if len(sample) == len(points.seconds):
            return clusters
        return points.nearest(
            np.array([sample[clusters == each].mean(axis=0) for each in np.unique(clusters)])
        )

    @staticmethod
    def _settled(
        points: _Points, clusters: np.ndarray, fewest: int, least_seconds: float = 0.0
    ) -> np.ndarray:
        """After two rounds of k-means, unless those leave too few clusters."""
        for _ in range(2):
            centroids, seconds = points.centroids(clusters)
            moved = points.nearest(centroids[seconds >= min(least_seconds, seconds.max())])
            clusters = moved if moved.max() + 1 >= fewest else clusters
        return clusters

    def _merged(
        self, points: _Points, clusters: np.ndarray, threshold: float, fewest: int = 1, most: float = np.inf
    ) -> np.ndarray:
        clusters = self._settled(points, clusters, fewest)
        while clusters.max() + 1 > fewest:
            apart = self._separations(points, clusters)
            if apart.min() > threshold and len(apart) <= most:
                break
            kept, gone = np.unravel_index(apart.argmin(), apart.shape)
            clusters = self._settled(points, _renumbered(np.where(clusters == gone, kept, clusters)), fewest)
        return self._settled(points, clusters, fewest, self.least_speaker_seconds)

    def _linked_blocks(self, points: _Points, threshold: float) -> np.ndarray:
        """Each block's speakers, joined to those found before it."""
        centroids, seconds = points.embeddings[:0], points.seconds[:0]
        for number in range(points.blocks[-1] + 1):
            block = self._block(points, number)
            found, sizes = block.centroids(self._merged(block, self._too_many_clusters(block, 1), threshold))
            centroids, seconds = np.vstack([centroids, found]), np.append(seconds, sizes)
            while (apart := self._distances(centroids, seconds)).min() <= threshold or len(
                apart
            ) > self.most_speakers:
                kept, gone = pair = list(np.unravel_index(apart.argmin(), apart.shape))
                centroids[kept] = np.average(centroids[pair], 0, seconds[pair])
                seconds[kept] = seconds[pair].sum()
                centroids, seconds = np.delete(centroids, gone, axis=0), np.delete(seconds, gone)
        return points.nearest(centroids)
