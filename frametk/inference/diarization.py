"""From a recording's evidence to speaker turns: clustering, then the overlap detector or SOND."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from frametk.inference.clustering import cluster_speakers
from frametk.inference.embedder import unit
from frametk.inference.evidence import Evidence, smooth
from frametk.inference.profiles import profiles_from
from frametk.inference.sond import SondModel
from frametk.timeline import Turn

Method = Literal["clustering", "clustering_osd", "sond"]
_COMPARED_SECONDS = 0.7  # around a frame, when clustering gives it a speaker


@dataclass(frozen=True)
class Decisions:
    """The settings that stage 8 tunes for DER."""

    method: Method = "sond"
    sond_passes: int = 2
    merge_threshold: float = 0.152
    speech_threshold: float = 0.5
    overlap_threshold: float = 0.5
    smoothing_seconds: float = 0.0
    enrolled_threshold: float = 0.5  # the cosine from which a speaker is an enrolled person


@dataclass(frozen=True)
class Given:
    """What the user, the reference or another system says about a recording."""

    speech: Sequence[Turn] | None = None
    first_pass: Sequence[Turn] | None = None
    num_speakers: int | None = None
    max_speakers: int | None = None

    def applied(self, evidence: Evidence) -> Evidence:
        return evidence if self.speech is None else evidence.with_speech(self.speech)

    def profiles(self, evidence: Evidence, merge_threshold: float) -> np.ndarray:
        if self.first_pass is not None:
            return profiles_from(evidence.embeddings, evidence.activity(self.first_pass))
        return cluster_speakers(evidence, merge_threshold, self.num_speakers, self.max_speakers)


@dataclass(frozen=True)
class SpeakerScores:
    speakers: np.ndarray  # (frames, speakers): who is likeliest to be speaking
    voices: np.ndarray  # (frames, k): the probabilities of at least 1, 2, ... k voices

    def activity(self, evidence: Evidence, decisions: Decisions) -> np.ndarray:
        """(frames, speakers) booleans: count the voices, and give them to the likeliest speakers."""
        speakers, voices = (
            smooth(v, evidence.grid, decisions.smoothing_seconds) for v in (self.speakers, self.voices)
        )
        further = (
            0
            if decisions.method == "clustering"
            else (voices[:, 1:] >= decisions.overlap_threshold).sum(axis=1)
        )
        counts = (voices[:, 0] >= decisions.speech_threshold) * (1 + further)
        return (-speakers).argsort(axis=1, kind="stable").argsort(axis=1) < counts[:, None]

    @staticmethod
    def names(activity: np.ndarray) -> list[str]:
        """Speakers are numbered in the order in which they first speak."""
        first_frames = np.vstack([activity, np.ones(activity.shape[1], bool)]).argmax(axis=0)
        return [f"speaker{rank + 1}" for rank in first_frames.argsort(kind="stable").argsort()]

    def turns(self, evidence: Evidence, decisions: Decisions) -> list[Turn]:
        activity = self.activity(evidence, decisions)
        return evidence.grid.turns(activity, self.names(activity), evidence.seconds)


def score_speakers(
    evidence: Evidence, profiles: np.ndarray, sond: SondModel, decisions: Decisions
) -> SpeakerScores:
    if decisions.method != "sond" or not len(profiles):
        stretches = smooth(evidence.embeddings * evidence.voices[:, :1], evidence.grid, _COMPARED_SECONDS)
        return SpeakerScores(unit(stretches) @ profiles.T, evidence.voices)
    scores = SpeakerScores(*sond(evidence, profiles))
    for _ in range(decisions.sond_passes - 1):
        profiles = profiles_from(evidence.embeddings, scores.activity(evidence, Decisions()))
        if len(profiles):
            scores = SpeakerScores(*sond(evidence, profiles))
    return scores


def diarize(
    evidence: Evidence, sond: SondModel, decisions: Decisions, given: Given | None = None
) -> SpeakerScores:
    given = given or Given()
    evidence = given.applied(evidence)
    return score_speakers(evidence, given.profiles(evidence, decisions.merge_threshold), sond, decisions)
