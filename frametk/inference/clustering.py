"""The first pass: who is in a recording, found by clustering the stretches where one person talks."""

import itertools

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from frametk.inference.embedder import unit
from frametk.inference.evidence import Evidence, one_voice
from frametk.timeline import runs

MERGE_THRESHOLDS = np.geomspace(0.0125, 0.4, 26).round(3).tolist()
_PIECE_SECONDS = 1.0
_SHORTEST_PIECE_SECONDS = 0.24
_SECONDS_PER_FIRST_CLUSTER = 3.0
_MOST_PIECES_LINKED = 2000  # linkage takes quadratic time and memory
_LEAST_SPEAKER_SECONDS = 1.0
_SURELY_HEARD, _HIDDEN_SHARE = 0.7, 0.04  # a probability, and a share of the speech
# These three were fitted on dev meetings of 30 to 180 s, with a trained and a pretrained embedder.
_UNSURE_SECONDS, _UNSURE_POWER, _ALTERNATION_WEIGHT = 11.0, 0.8, 0.5
# In a long recording, sizes count as if the largest cluster had this much, so that thresholds tuned on minutes
# hold for hours. No cluster is surer than one with the second.
_LARGEST_SECONDS, _SURE_SECONDS = 100.0, 60.0


class _Pieces:
    """Stretches of about a second with one voice, in time order."""

    def __init__(self, evidence: Evidence) -> None:
        shortest, size = (evidence.grid.frames_in(s) for s in (_SHORTEST_PIECE_SECONDS, _PIECE_SECONDS))
        stretches = [(a, b) for a, b in runs(one_voice(evidence.voices)) if b - a >= shortest]
        if not stretches:  # a very short or very crowded recording
            stretches = runs(evidence.voices[:, 0] > 0.2).tolist()
        edges = [np.linspace(a, b, max(1, round((b - a) / size)) + 1).astype(int) for a, b in stretches]
        spans = np.array([span for own in edges for span in itertools.pairwise(own)], int).reshape(-1, 2)
        self.seconds = (spans[:, 1] - spans[:, 0]) * evidence.grid.step_seconds
        self.runs_on = spans[:-1, 1] == spans[1:, 0]  # into the next piece, without a pause or an overlap
        means = [evidence.embeddings[first:stop].mean(axis=0) for first, stop in spans]
        self.means = np.reshape(means, (len(spans), len(evidence.whitener)))
        # Whitening differs between recordings, and one threshold must serve them all.
        self.directions = unit(self.means @ np.linalg.inv(evidence.whitener))

    def summarise(self, vectors: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector and the seconds of each cluster. `clusters` must use every number from 0."""
        weights = (clusters == np.arange(clusters.max() + 1)[:, None]) * self.seconds
        return weights @ vectors / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)

    def assign(self, centres: np.ndarray) -> np.ndarray:
        return _renumbered((self.directions @ unit(centres).T).argmax(axis=1))

    def separations(self, clusters: np.ndarray) -> np.ndarray:
        """(clusters, clusters) squared distances, discounted by the signs that two are one person.

        The mean of a small cluster strays further. And speech that keeps running from one cluster into
        another without a break is one voice.
        """
        centres, seconds = self.summarise(self.directions, clusters)
        unsure = _UNSURE_SECONDS / np.minimum(
            seconds * min(1, _LARGEST_SECONDS / seconds.max()), _SURE_SECONDS
        )
        switches = np.zeros((len(centres), len(centres)))
        np.add.at(switches, (clusters[:-1], clusters[1:]), self.runs_on)
        alternation = (switches + switches.T) / (np.minimum.outer(seconds, seconds) + 2)
        discount = (1 + np.add.outer(unsure, unsure)) ** _UNSURE_POWER * np.exp(
            _ALTERNATION_WEIGHT * alternation
        )
        return squareform(pdist(centres, "sqeuclidean")) / discount + np.diag(np.full(len(centres), np.inf))


def _renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]


def _too_many_clusters(pieces: _Pieces, at_least: int) -> np.ndarray:
    seconds = pieces.seconds.sum()
    count = max(2 * at_least, int(min(seconds / _SECONDS_PER_FIRST_CLUSTER, 24 + seconds / 100, 64)))
    sample = pieces.directions[:: -(-len(pieces.seconds) // _MOST_PIECES_LINKED)]
    clusters = _renumbered(fcluster(linkage(sample, "ward"), count, "maxclust"))
    if len(sample) == len(pieces.seconds):
        return clusters
    return pieces.assign(
        np.array([sample[clusters == cluster].mean(axis=0) for cluster in range(clusters.max() + 1)])
    )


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
    """(speakers, size) unit profiles. From too many clusters, the closest two merge until all are apart."""
    pieces, fewest = _Pieces(evidence), num_speakers or 1
    if len(pieces.seconds) < 2:
        return unit(pieces.means).astype(np.float32)
    most = num_speakers or max_speakers or np.inf

    def settled(clusters: np.ndarray, least_seconds: float = 0.0) -> np.ndarray:
        for _ in range(2):
            centres, seconds = pieces.summarise(pieces.directions, clusters)
            moved = pieces.assign(centres[seconds >= min(least_seconds, seconds.max())])
            clusters = moved if moved.max() + 1 >= fewest else clusters
        return clusters

    clusters = settled(_too_many_clusters(pieces, fewest))
    while clusters.max() + 1 > fewest:
        apart = pieces.separations(clusters)
        if apart.min() > merge_threshold and len(apart) <= most:
            break
        kept, merged = np.unravel_index(apart.argmin(), apart.shape)
        clusters = settled(_renumbered(np.where(clusters == merged, kept, clusters)))
    profiles, _ = pieces.summarise(pieces.means, settled(clusters, _LEAST_SPEAKER_SECONDS))
    return _with_hidden_speakers(evidence, unit(profiles), most).astype(np.float32)
