"""From a recording's evidence to speaker turns: clustering, then the overlap detector or SOND."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from frametk.detection.smoothing import smooth
from frametk.diarization.clustering.centroid import cluster_speakers
from frametk.diarization.evidence import Evidence
from frametk.diarization.profiles import profiles_from
from frametk.diarization.sond.model import SondModel
from frametk.timeline import Turn
from frametk.values import Between, Count, Share

Method = Literal["clustering", "clustering_osd", "sond"]
_COMPARED_SECONDS = 0.7  # around a frame, when clustering gives it a speaker


@dataclass(frozen=True)
class Decisions:
    """The settings that stage 8 tunes for DER."""

    method: Method = "sond"
    sond_passes: Count = 2
    merge_threshold: Annotated[float, Between(0, 4)] = 0.152
    speech_threshold: Share = 0.5
    overlap_threshold: Annotated[float, Between(0, 2)] = 0.5  # above 1 there is no overlap
    smoothing_seconds: Annotated[float, Between(0, 60)] = 0.0
    enrolled_threshold: Annotated[float, Between(-2, 2)] = 0.5  # the cosine from which a speaker is enrolled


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
        order = (-speakers).argsort(axis=1, kind="stable")
        further = voices[:, 1:] * (decisions.method != "clustering")
        if decisions.method == "sond":
            # A further speaker saves a miss if they speak, and costs a false alarm if there are fewer voices.
            likeliest = np.take_along_axis(speakers, order[:, 1 : voices.shape[1]], axis=1)
            further = (further[:, : likeliest.shape[1]] + likeliest) / 2
        counts = (voices[:, 0] >= decisions.speech_threshold) * (
            1 + (further > decisions.overlap_threshold).sum(axis=1)
        )
        return order.argsort(axis=1) < counts[:, None]

    @staticmethod
    def names(activity: np.ndarray) -> list[str]:
        """Speakers are numbered in the order in which they first speak."""
        first_frames = np.vstack([activity, np.ones(activity.shape[1], bool)]).argmax(axis=0)
        return [f"speaker{rank + 1}" for rank in first_frames.argsort(kind="stable").argsort()]

    def turns(self, evidence: Evidence, decisions: Decisions) -> list[Turn]:
        activity = self.activity(evidence, decisions)
        return evidence.grid.turns(activity, self.names(activity), evidence.seconds)


def _cosines(evidence: Evidence, profiles: np.ndarray) -> np.ndarray:
    """(frames, speakers), of the speech around each frame. In place, since hours of embeddings are large."""
    stretches = evidence.embeddings * evidence.voices[:, :1]
    smooth(stretches, evidence.grid, _COMPARED_SECONDS, out=stretches)
    return stretches @ profiles.T / np.sqrt(np.vecdot(stretches, stretches) + 1e-18)[:, None]


def score_speakers(
    evidence: Evidence, profiles: np.ndarray, sond: SondModel, decisions: Decisions
) -> SpeakerScores:
    if decisions.method != "sond" or not len(profiles):
        return SpeakerScores(_cosines(evidence, profiles), evidence.voices)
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
