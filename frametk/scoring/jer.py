"""Jaccard error rate, as dscore defines it: every reference speaker weighs the same, with no collar."""

import numpy as np

from frametk.scoring.assignment import best_pairs
from frametk.scoring.pieces import Comparison

_FRAMES_PER_SECOND = 100


def jaccard_errors(comparison: Comparison) -> list[float]:
    """For each reference speaker who is heard, 1 - intersection / union with their best system speaker.

    A speaker without a partner scores 1. The JER is the mean over the speakers of all recordings.
    """
    reference, hypothesis = comparison.reference, comparison.hypothesis
    # dscore looks at every hundredth of a second, so each piece weighs as many of those as it holds.
    frames = np.diff(np.ceil(comparison.edges * _FRAMES_PER_SECOND - 1e-6)) * (comparison.seconds > 0)
    spoken = reference.totals(frames)
    heard = spoken > 0
    shared = reference.shared_totals(hypothesis, frames)[heard]
    jaccard = shared / (spoken[heard, None] + hypothesis.totals(frames) - shared)
    speakers, partners = best_pairs(jaccard)
    errors = np.ones(len(jaccard))
    errors[speakers] -= jaccard[speakers, partners]
    return errors.tolist()
