"""The first pass: who is in a recording, found by clustering the stretches where one person talks."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from frametk.diarization.evidence import Evidence, one_voice
from frametk.speaker.embedder import unit
from frametk.timeline import runs

MERGE_THRESHOLDS = np.geomspace(0.0125, 0.4, 26).round(3).tolist()
_PIECE_SECONDS = 1.0
_SHORTEST_PIECE_SECONDS = 0.24
_SECONDS_PER_FIRST_CLUSTER, _FIRST_CLUSTERS = 3.0, 25
_BLOCK_SECONDS = 150.0  # of pieces: about as much as the meetings that thresholds are tuned on
_CROWD, _CROWDED_THRESHOLD_SHARE = 7, 0.8  # so many say little in a block each, and would merge there
_REPEAT_SHARE = 0.25  # of the usual distance between neighbouring pieces
_MOST_SPEAKERS = 100  # unless the count is given
_MOST_PIECES_LINKED = 2000  # linkage takes quadratic time and memory
_LEAST_SPEAKER_SECONDS = 1.0
_SURELY_HEARD, _HIDDEN_SHARE = 0.7, 0.04  # a probability, and a share of the speech
# These three were fitted on dev meetings of 30 to 180 s, with a trained and a pretrained embedder.
_UNSURE_SECONDS, _UNSURE_POWER, _ALTERNATION_WEIGHT = 11.0, 0.8, 0.5
# In a long recording, sizes count as if the largest cluster had this much, so that thresholds tuned on minutes
# hold for hours. No cluster is surer than one with the second.
_LARGEST_SECONDS, _SURE_SECONDS = 100.0, 60.0
# A short conversation gives a voice fewer chances to split, so the threshold falls with this power of its length.
_SHORT_SECONDS, _SHORTNESS_POWER, _CONVERSATION_OVERLAP_SHARE = 100.0, 0.1, 0.05


def _distances(centres: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(clusters, clusters), squared. They count for less between small clusters, whose means stray further."""
    unsure = _UNSURE_SECONDS / np.minimum(seconds, _SURE_SECONDS)
    distances = (
        squareform(pdist(centres, "sqeuclidean")) / (1 + np.add.outer(unsure, unsure)) ** _UNSURE_POWER
    )
    np.fill_diagonal(distances, np.inf)
    return distances


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]


class _Pieces(NamedTuple):
    """Stretches of about a second with one voice, in time order."""

    seconds: np.ndarray
    runs_on: np.ndarray  # into the next piece, without a pause or an overlap
    blocks: np.ndarray  # numbers from 0
    means: np.ndarray
    # Unwhitened: whitening differs between recordings, and one threshold serves them all.
    directions: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence) -> "_Pieces":
        shortest, size = (evidence.grid.frames_in(s) for s in (_SHORTEST_PIECE_SECONDS, _PIECE_SECONDS))
        stretches = [(a, b) for a, b in runs(one_voice(evidence.voices)) if b - a >= shortest]
        if not stretches:  # a very short or very crowded recording
            stretches = runs(evidence.voices[:, 0] > 0.2).tolist()
        edges = [np.linspace(a, b, max(1, round((b - a) / size)) + 1).astype(int) for a, b in stretches]
        spans = np.array([span for own in edges for span in itertools.pairwise(own)], int).reshape(-1, 2)
        seconds = (spans[:, 1] - spans[:, 0]) * evidence.grid.step_seconds
        pooled = [evidence.embeddings[first:stop].mean(axis=0) for first, stop in spans]
        means = np.reshape(pooled, (len(spans), len(evidence.whitener)))
        directions = unit(means @ np.linalg.inv(evidence.whitener))
        blocks = np.linspace(0, max(1, round(seconds.sum() / _BLOCK_SECONDS)), len(spans), False, dtype=int)
        return cls(seconds, spans[:, 1] == np.roll(spans[:, 0], -1), blocks, means, directions)

    def in_block(self, block: int) -> "_Pieces":
        """Without repeats: a jingle or a loop would otherwise pass for a well-known voice."""
        own = slice(*np.searchsorted(self.blocks, [block, block + 1]))
        distances = squareform(pdist(self.directions[own], "sqeuclidean"))
        is_repeat = np.tril(distances < _REPEAT_SHARE * np.median(distances.diagonal(1)), -1).any(axis=1)
        return _Pieces(*(field[own][~is_repeat] for field in self))

    def summarise(self, vectors: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector and the seconds of each cluster. `clusters` must use every number from 0."""
        weights = (clusters == np.arange(clusters.max() + 1)[:, None]) * self.seconds.astype(vectors.dtype)
        return weights @ vectors / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)

    def assign(self, centres: np.ndarray) -> np.ndarray:
        return _renumbered((self.directions @ unit(centres).T).argmax(axis=1))

    def settled(self, clusters: np.ndarray, fewest: int, least_seconds: float = 0.0) -> np.ndarray:
        """With each piece moved to the closest centre, unless that leaves too few clusters."""
        for _ in range(2):
            centres, seconds = self.summarise(self.directions, clusters)
            moved = self.assign(centres[seconds >= min(least_seconds, seconds.max())])
            clusters = moved if moved.max() + 1 >= fewest else clusters
        return clusters

    def separations(self, clusters: np.ndarray) -> np.ndarray:
        """Distances, discounted where speech keeps running from one cluster into another: that is one voice."""
        centres, seconds = self.summarise(self.directions, clusters)
        by_block = np.zeros((self.blocks[-1] + 1, len(centres)))
        np.add.at(by_block, (self.blocks, clusters), self.seconds)
        # Somebody who has the floor once in hours still counts half of what they did in that block.
        counted = np.maximum(seconds * min(1, _LARGEST_SECONDS / seconds.max()), by_block.max(axis=0) / 2)
        switches = np.zeros((len(centres), len(centres)))
        np.add.at(switches, (clusters[:-1], clusters[1:]), self.runs_on[:-1])
        alternation = (switches + switches.T) / (np.minimum.outer(seconds, seconds) + 2)
        return _distances(centres, counted) / np.exp(_ALTERNATION_WEIGHT * alternation)

    def too_many_clusters(self, fewest: int) -> np.ndarray:
        if len(self.seconds) < 2:
            return np.zeros(len(self.seconds), int)
        count = max(2 * fewest, int(min(self.seconds.sum() / _SECONDS_PER_FIRST_CLUSTER, _FIRST_CLUSTERS)))
        sample = self.directions[:: -(-len(self.seconds) // _MOST_PIECES_LINKED)]
        clusters = _renumbered(fcluster(linkage(sample, "ward"), count, "maxclust"))
        if len(sample) == len(self.seconds):
            return clusters
        return self.assign(np.array([sample[clusters == each].mean(axis=0) for each in np.unique(clusters)]))

    def merged(
        self, clusters: np.ndarray, threshold: float, fewest: int = 1, most: float = np.inf
    ) -> np.ndarray:
        """The closest two clusters merge, until all are apart."""
        clusters = self.settled(clusters, fewest)
        while clusters.max() + 1 > fewest:
            apart = self.separations(clusters)
            if apart.min() > threshold and len(apart) <= most:
                break
            kept, gone = np.unravel_index(apart.argmin(), apart.shape)
            clusters = self.settled(_renumbered(np.where(clusters == gone, kept, clusters)), fewest)
        return self.settled(clusters, fewest, _LEAST_SPEAKER_SECONDS)


def _linked_blocks(pieces: _Pieces, threshold: float) -> np.ndarray:
    """Each block's speakers, joined to those found before it.

    Clustering hours at once would split a voice by what it says, above all where the audio repeats.
    """
    centres, seconds = pieces.directions[:0], pieces.seconds[:0]
    for block in map(pieces.in_block, range(pieces.blocks[-1] + 1)):
        found, sizes = block.summarise(block.directions, block.merged(block.too_many_clusters(1), threshold))
        centres, seconds = np.vstack([centres, found]), np.append(seconds, sizes)
        while (apart := _distances(centres, seconds)).min() <= threshold or len(apart) > _MOST_SPEAKERS:
            kept, gone = pair = list(np.unravel_index(apart.argmin(), apart.shape))
            centres[kept], seconds[kept] = np.average(centres[pair], 0, seconds[pair]), seconds[pair].sum()
            centres, seconds = np.delete(centres, gone, axis=0), np.delete(seconds, gone)
    return pieces.assign(centres)


def _starting_clusters(pieces: _Pieces, threshold: float, fewest: int) -> np.ndarray:
    """Those that the last round of merging starts from."""
    if pieces.blocks[-1] > 0:
        clusters = _linked_blocks(pieces, threshold)
        if clusters.max() + 1 >= _CROWD:
            clusters = _linked_blocks(pieces, _CROWDED_THRESHOLD_SHARE * threshold)
        if clusters.max() + 1 >= fewest:
            return clusters
    return pieces.too_many_clusters(fewest)


def _with_hidden_speakers(evidence: Evidence, profiles: np.ndarray, most: float) -> np.ndarray:
    """If more voices sound at once than were found, somebody never talks alone.

    Their profile is what the others' leave unexplained of those frames.
    """
    heard = evidence.voices > _SURELY_HEARD
    while len(profiles) < min(most, heard.shape[1]):
        crowded = heard[:, len(profiles)]
        if crowded.sum() < max(
            evidence.grid.frames_in(_LEAST_SPEAKER_SECONDS), _HIDDEN_SHARE * heard[:, 0].sum()
        ):
            break
        mean = evidence.embeddings[crowded].mean(axis=0)
        profiles = np.vstack([profiles, unit(mean - np.linalg.lstsq(profiles.T, mean)[0] @ profiles)])
    return profiles


def cluster_speakers(
    evidence: Evidence,
    merge_threshold: float,
    num_speakers: int | None = None,
    max_speakers: int | None = None,
) -> np.ndarray:
    """(speakers, size) unit profiles."""
    pieces, fewest = _Pieces.of(evidence), num_speakers or 1
    if len(pieces.seconds) < 2:
        return unit(pieces.means).astype(np.float32)
    if pieces.blocks[-1] == 0:
        pieces = pieces.in_block(0)
    most = num_speakers or max_speakers or np.inf
    speech, overlap = evidence.voices[:, :2].sum(axis=0)
    if overlap >= _CONVERSATION_OVERLAP_SHARE * speech:
        merge_threshold *= min(1, pieces.seconds.sum() / _SHORT_SECONDS) ** _SHORTNESS_POWER
    clusters = _starting_clusters(pieces, merge_threshold, fewest)
    profiles, _ = pieces.summarise(pieces.means, pieces.merged(clusters, merge_threshold, fewest, most))
    return _with_hidden_speakers(evidence, unit(profiles), most).astype(np.float32)
