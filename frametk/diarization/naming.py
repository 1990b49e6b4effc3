"""Giving the speakers that diarization found the names of enrolled people, or one name across recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from frametk.diarization.evidence import Evidence
from frametk.diarization.profiles import profiles_from
from frametk.diarization.result import Diarization, Match, Speaker
from frametk.errors import UserError
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import unit
from frametk.speaker.gallery import Gallery
from frametk.speaker.voiceprint import ENOUGH_SECONDS, Strangers, Voiceprint
from frametk.timeline import FrameGrid, Turn, labels_of, runs

_STRANGERS_PASSED = 0.02  # the share of dev's pairs of different people that reach the threshold
_FEWEST_PAIRS = 10
_MOST_PROFILES = 2000
_PARTS = 10
_NEVER = -1e12  # a score that no mean with others can make up for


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
    """The samples of enough of the (frames,) booleans to know a voice by: the longest stretches of each tenth.

    Diarization may have merged two people. The longest of all could all be the rarer one's, and give that name.
    """
    lengths, taken = np.diff(runs(frames))[:, 0], np.zeros(len(frames), bool)
    by_frame = np.stack([np.flatnonzero(frames), lengths.repeat(lengths)])
    for own, length in np.array_split(by_frame, _PARTS, axis=1):
        taken[own[np.argsort(-length, kind="stable")[: grid.frames_in(ENOUGH_SECONDS / _PARTS)]]] = True
    spans = np.rint(grid.edges(len(frames), signal.seconds)[runs(taken)] * rate).astype(int)
    waveform = signal.waveform(rate)
    return np.concatenate([waveform[first:stop].numpy() for first, stop in spans.tolist()])


def _voice(speaker: Speaker) -> Voiceprint:
    if not speaker.voiceprint:
        raise UserError("Only results of diarize(..., linkable=True) can be linked. Add that keyword.")
    return speaker.voiceprint


def _stranger(name: str, enrolled: Sequence[str]) -> str:
    """A stranger must not take a name such as speaker1 that somebody is enrolled under."""
    return _stranger(f"unknown_{name}", enrolled) if name in enrolled else name


def with_enrolled_names(
    found: Diarization, enrolled: Gallery, strangers: Strangers, threshold: float | None = None
) -> Diarization:
    """No two speakers get the same name."""
    labels, speakers = list(found.speakers), dict(found.speakers)
    compared = [strangers.compare(_voice(speakers[label]), enrolled, threshold) for label in labels]
    cosines, needed = np.reshape(compared, (len(labels), 2, len(enrolled.names))).transpose(1, 0, 2)
    pairs = zip(*linear_sum_assignment(np.maximum(cosines - needed, 0), maximize=True), strict=True)
    named = {row: person for row, person in pairs if cosines[row, person] > needed[row, person]}
    names = {label: _stranger(label, enrolled.names) for label in found.frames.labels}
    for row, label in enumerate(labels):
        person = named.get(row, (cosines - needed)[row].argmax())
        match = Match(enrolled.names[person], float(cosines[row, person]), float(needed[row, person]))
        speakers[label] = speakers[label]._replace(enrolled=match)
        names[label] = match.name if row in named else names[label]
    return replace(found, speakers=speakers, enrolled=enrolled.names).renamed(names)


def linked(
    results: Sequence[Diarization], strangers: Strangers, threshold: float | None = None
) -> list[Diarization]:
    """Speakers without an enrolled name, numbered across the recordings. Order decides the numbers alone.

    Groups join by average linkage while they pass the rule for a name, and never hold two speakers of one recording.
    """
    rows = [(at, name) for at, own in enumerate(results) for name in own.speakers if name not in own.enrolled]
    if len(rows) < 2:
        return list(results)
    voices, recordings = [_voice(results[at].speakers[name]) for at, name in rows], [at for at, _ in rows]
    people = Gallery.of({str(row): own.profile for row, own in enumerate(voices)}, voices[0].cohort.shape[2])
    both = np.stack([strangers.compare(voice, people, threshold) for voice in voices], axis=1)
    cosines, needed = (both + both.transpose(0, 2, 1)) / 2
    excess = np.where(np.equal.outer(recordings, recordings), _NEVER, cosines - needed)
    # Distances must not be negative, and an excess is at most 2.
    groups = fcluster(linkage(squareform(2 - excess, checks=False), "average"), 2, "distance")
    closest = np.where(groups[:, None] == groups, excess, -np.inf).argmax(axis=1)

    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups), start=1)}
    speakers = [dict(own.speakers) for own in results]
    names = [
        {name: f"silent_{name}" for name in own.frames.labels if name not in own.speakers} for own in results
    ]
    for row, ((at, old), other) in enumerate(zip(rows, closest, strict=True)):
        names[at][old] = name = _stranger(f"speaker{numbers[groups[row]]}", results[at].enrolled)
        match = Match(name, float(cosines[row, other]), float(needed[row, other]))
        speakers[at][old] = speakers[at][old]._replace(linked=match if other != row else None)
    return [replace(own, speakers=speakers[at]).renamed(names[at]) for at, own in enumerate(results)]
