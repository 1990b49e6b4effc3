"""VBx: variational Bayes in a hidden Markov model (HMM) whose states are speakers.

Numbers in brackets are equations of Landini, Profant, Diez and Burget (2022), "Bayesian HMM clustering of
x-vector sequences (VBx) in speaker diarization".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage

from frametk.diarization.clustering.ahc import cut
from frametk.diarization.clustering.base import Clusterer, Segments, Size
from frametk.values import Between, Count, Seconds

_LEAST_GAIN = 0.01  # of the ELBO in an iteration
_TINY = 1e-100


class Estimate(NamedTuple):
    posteriors: np.ndarray  # (segments, speakers)
    priors: np.ndarray  # (speakers,); those of spare speakers fall to 0
    elbo: float  # the lower bound on the log-likelihood, without a term that depends only on the embeddings


def forward_backward(log_likelihoods: np.ndarray, priors: np.ndarray, loop_probability: float) -> Estimate:
    """The HMM stays with a speaker, or else draws one from the priors, so a step takes linear time in speakers."""
    peaks = log_likelihoods.max(axis=1, keepdims=True)
    emitted = np.maximum(np.exp(log_likelihoods - peaks), _TINY)
    forward, backward, scales = np.empty_like(emitted), np.ones_like(emitted), np.empty(len(emitted))
    expected, entering = priors, (1 - loop_probability) * priors
    for t, own in enumerate(emitted):
        scales[t] = expected @ own
        forward[t] = expected * own / scales[t]
        expected = loop_probability * forward[t] + entering
    emitted /= scales[:, None]
    for t in range(len(emitted) - 1, 0, -1):
        ahead = emitted[t] * backward[t]
        backward[t - 1] = loop_probability * ahead + entering @ ahead
    posteriors = forward * backward
    draws = np.maximum(posteriors[0] + entering * (emitted * backward)[1:].sum(axis=0), _TINY)  # (24)
    return Estimate(posteriors, draws / draws.sum(), np.log(scales).sum() + peaks.sum())


def estimates(
    x: np.ndarray, phi: np.ndarray, posteriors: np.ndarray, fa: float, fb: float, loop_probability: float
) -> Iterator[Estimate]:
    """One for each iteration. `x` is (segments, size), of variance 1 within a speaker and `phi` between them."""
    rho, priors = x * np.sqrt(phi), np.full(posteriors.shape[1], 1 / posteriors.shape[1])  # (18)
    while True:
        variances = 1 / (1 + fa / fb * posteriors.sum(axis=0)[:, None] * phi)  # (17)
        means = fa / fb * variances * (posteriors.T @ rho)  # (16)
        log_likelihoods = fa * (rho @ means.T - (variances + means**2) @ phi / 2)  # (23)
        posteriors, priors, total = forward_backward(log_likelihoods, priors, loop_probability)
        yield Estimate(
            posteriors, priors, total + fb / 2 * (np.log(variances) - variances - means**2 + 1).sum()
        )


@dataclass
class VbxClusterer(Clusterer):
    """The threshold is Fb, the cost of a speaker. The PLDA comes from the recording, whatever the embedder."""

    threshold = 1.75
    thresholds = tuple(np.geomspace(0.275, 4.4, 13).round(2).tolist())

    fa: Annotated[float, Between(1e-3, 1000)] = 0.3
    loop_probability: Annotated[float, Between(0, 0.9999)] = 0.4
    long_seconds: Seconds = 150.0
    iterations: Count = 30
    seconds_per_first_cluster: Seconds = 5.0
    most_speakers: Size = 25
    most_segments: Size = 3000

    def __call__(
        self, segments: Segments, threshold: float, min_speakers: int, max_speakers: int | None
    ) -> np.ndarray:
        sample = segments.sample(max(self.most_segments, min_speakers))
        tree = linkage(sample.embeddings, "ward")
        count = min(round(segments.seconds.sum() / self.seconds_per_first_cluster), self.most_speakers)
        count = max(count, 2 * min_speakers, max_speakers or 0)
        # VBx only ever drops speakers. If it ends outside the bounds, it starts again from the nearer one.
        for _ in range(2):
            start = segments.labels_from(sample, cut(tree, min(count, len(sample))))
            labels = self._refined(segments, start, threshold)
            found = len(np.unique(labels))
            count = min(max(found, min_speakers), max_speakers or len(segments))
            if count == found:
                return labels
        return start

    def _refined(self, segments: Segments, labels: np.ndarray, fb: float) -> np.ndarray:
        # A spherical PLDA: neighbours show the variance within a speaker, and the rest of the unit length is between.
        within = np.clip(np.median(segments.neighbour_distances()), 1e-6, 0.95)
        size = segments.embeddings.shape[1]
        x, phi = segments.embeddings * np.sqrt(size / within), np.full(size, 1 / within - 1)
        # Hours would otherwise give enough evidence to split a voice by what it says.
        fb = max(fb, 1e-6) * max(1, segments.seconds.sum() / self.long_seconds)
        start, before = np.eye(labels.max() + 1)[labels], -np.inf
        for estimate in islice(estimates(x, phi, start, self.fa, fb, self.loop_probability), self.iterations):
            if estimate.elbo - before < _LEAST_GAIN:
                break
            before = estimate.elbo
        return estimate.posteriors.argmax(axis=1)
