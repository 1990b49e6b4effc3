"""Giving the speakers that diarization found the names of enrolled people, or one name across recordings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from frametk.diarization.evidence import Evidence
from frametk.diarization.profiles import profiles_from
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import unit
from frametk.speaker.gallery import Gallery
from frametk.speaker.voiceprint import ENOUGH_SECONDS, Strangers, Voiceprint
from frametk.timeline import FrameGrid, Turn, labels_of, runs

_STRANGERS_PASSED = 0.02  # the share of dev's pairs of different people that reach the threshold
_FEWEST_PAIRS = 10
_MOST_PROFILES = 2000


class Match(NamedTuple):
    """A speaker beside an enrolled person, or beside the speaker of another recording who is most like them."""

    name: str
    score: float  # a cosine
    needed: float  # for the name


def plain_profiles(evidence: Evidence, activity: np.ndarray) -> np.ndarray:
    """Without the recording's own whitening, so that they compare with those from other recordings."""
    return unit(profiles_from(evidence.embeddings, activity) @ np.linalg.inv(evidence.whitener))


def stranger_threshold(meetings: Sequence[tuple[Evidence, Sequence[Turn]]], otherwise: float) -> float:
    """The plain cosine that the profiles of two different people seldom reach."""
    profiles, people = [], []
    for evidence, turns in meetings:
        activity = evidence.activity(turns)
        profiles += list(plain_profiles(evidence, activity))
        people += list(np.array(labels_of(turns))[activity.any(axis=0)])
    names, vectors = np.array(people[:_MOST_PROFILES]), np.array(profiles[:_MOST_PROFILES])
    different = np.triu(names[:, None] != names)
    if different.sum() < _FEWEST_PAIRS:
        return otherwise
    return float(np.quantile((vectors @ vectors.T)[different], 1 - _STRANGERS_PASSED))


def speech_of(signal: Signal, rate: int, grid: FrameGrid, frames: np.ndarray) -> np.ndarray:
    """The samples of enough of the (frames,) booleans to know a voice by, from the longest stretches."""
    spans = np.rint(grid.edges(len(frames), signal.seconds)[runs(frames)] * rate).astype(int)
    waveform, pieces, wanted = signal.waveform(rate), [], round(ENOUGH_SECONDS * rate)
    for first, stop in sorted(spans.tolist(), key=lambda span: span[0] - span[1]):
        pieces.append(waveform[first : min(stop, first + wanted)].numpy())
        if not (wanted := wanted - len(pieces[-1])):
            break
    return np.concatenate(pieces)


def enrolled_matches(
    voices: Sequence[Voiceprint], enrolled: Gallery, strangers: Strangers, threshold: float | None
) -> list[tuple[Match, bool]]:
    """Each voice's person, and whether it gets their name. No two get the same."""
    compared = [strangers.compare(voice, enrolled, threshold) for voice in voices]
    cosines, needed = np.reshape(compared, (len(voices), 2, len(enrolled.names))).transpose(1, 0, 2)
    pairs = zip(*linear_sum_assignment(np.maximum(cosines - needed, 0), maximize=True), strict=True)
    named = {row: person for row, person in pairs if cosines[row, person] > needed[row, person]}
    people = [named.get(row, nearest) for row, nearest in enumerate((cosines - needed).argmax(axis=1))]
    return [
        (Match(enrolled.names[person], float(cosines[row, person]), float(needed[row, person])), row in named)
        for row, person in enumerate(people)
    ]


def linked(
    voices: Sequence[Voiceprint], recordings: Sequence[int], strangers: Strangers, threshold: float | None
) -> list[tuple[int, tuple[float, float] | None]]:
    """Each voice's group, whatever their order; and the cosine, and that needed, of its best link within it.

    Groups join by average linkage while they pass the rule for a name, and never hold two voices of one recording.
    """
    if len(voices) < 2:
        return [(0, None)] * len(voices)
    people = Gallery.of(
        {str(row): own.profile for row, own in enumerate(voices)}, len(voices[0].profile.full)
    )
    both = np.stack([strangers.compare(voice, people, threshold) for voice in voices], axis=1)
    cosines, needed = (both + both.transpose(0, 2, 1)) / 2
    excess = np.where(np.equal.outer(recordings, recordings), -1e12, cosines - needed)
    groups = fcluster(linkage(squareform(3 - excess, checks=False), "average"), 3, "distance")
    best = np.where(groups[:, None] == groups, excess, -np.inf).argmax(axis=1)
    return [
        (int(groups[row]), (float(cosines[row, other]), float(needed[row, other])) if other != row else None)
        for row, other in enumerate(best)
    ]
