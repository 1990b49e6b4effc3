"""Giving the names of enrolled people to the speakers that diarization found."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from frametk.diarization.evidence import Evidence
from frametk.diarization.profiles import profiles_from
from frametk.speaker.embedder import unit
from frametk.speaker.gallery import Gallery
from frametk.timeline import Turn, labels_of

_STRANGERS_PASSED = 0.02  # the share of dev's pairs of different people that reach the threshold
_FEWEST_PAIRS = 10
_MOST_PROFILES = 2000


def _plain_profiles(evidence: Evidence, activity: np.ndarray) -> np.ndarray:
    """Without the recording's own whitening, so that they compare with those from other recordings."""
    return unit(profiles_from(evidence.embeddings, activity) @ np.linalg.inv(evidence.whitener))


def stranger_threshold(meetings: Sequence[tuple[Evidence, Sequence[Turn]]], otherwise: float) -> float:
    """The cosine that the profiles of two different people seldom reach."""
    profiles, people = [], []
    for evidence, turns in meetings:
        activity = evidence.activity(turns)
        profiles += list(_plain_profiles(evidence, activity))
        people += list(np.array(labels_of(turns))[activity.any(axis=0)])
    names, vectors = np.array(people[:_MOST_PROFILES]), np.array(profiles[:_MOST_PROFILES])
    different = np.triu(names[:, None] != names)
    if different.sum() < _FEWEST_PAIRS:
        return otherwise
    return float(np.quantile((vectors @ vectors.T)[different], 1 - _STRANGERS_PASSED))


def with_enrolled_names(
    names: Sequence[str], evidence: Evidence, activity: np.ndarray, enrolled: Gallery, threshold: float
) -> list[str]:
    """`names`, one for each column of `activity`, with an enrolled person's wherever that is who speaks."""
    columns = np.flatnonzero(activity.any(axis=0))
    margins = np.maximum(_plain_profiles(evidence, activity) @ enrolled.profiles.T - threshold, 0)
    # A stranger must not take a name such as speaker1 that somebody is enrolled under.
    renamed = [f"unknown_{name}" if name in enrolled.names else name for name in names]
    for row, person in zip(*linear_sum_assignment(margins, maximize=True), strict=True):
        if margins[row, person] > 0:
            renamed[columns[row]] = enrolled.names[person]
    return renamed
