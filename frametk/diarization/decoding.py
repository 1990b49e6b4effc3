"""From each speaker's score in each frame to turns."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from scipy.special import expit

from frametk.detection.smoothing import smooth
from frametk.diarization.evidence import Evidence
from frametk.diarization.settings import Assignment
from frametk.diarization.wccn import BLOCK_FRAMES
from frametk.speaker.embedder import unit
from frametk.timeline import Turn, runs
from frametk.values import Between, Share

Method = Literal["clustering", "clustering_osd", "sond"]
_LEAD_SCALE = 0.1  # a lead in similarity of this much makes a speaker e times as likely as the next


@dataclass(frozen=True)
class Decisions:
    """The decoding hyperparameters. Stage 8 tunes the thresholds, the smoothing and the bridging on dev."""

    method: Method = "sond"
    sond_passes: Annotated[int, Between(1, 1000)] = 2
    merge_threshold: Annotated[float, Between(0, 1e6)] = 0.152  # the clusterer's
    speech_threshold: Share = 0.5
    overlap_threshold: Annotated[float, Between(0, 2)] = 0.5  # above 1 there is no overlap
    smoothing_seconds: Annotated[float, Between(0, 60)] = 0.0
    # A speaker's pauses up to the first length are bridged, and then turns under the second are dropped.
    merge_gap_seconds: Annotated[float, Between(0, 60)] = 0.0
    min_duration_seconds: Annotated[float, Between(0, 60)] = 0.0
    # The plain cosine that 2% of dev's pairs of people reach, for programs that compare embeddings themselves.
    enrolled_threshold: Annotated[float, Between(-2, 2)] = 0.5


def similarities(evidence: Evidence, profiles: np.ndarray, settings: Assignment) -> np.ndarray:
    """(frames, speakers) scores without SOND: how like each profile the speech around a frame is."""
    scores = np.empty((len(evidence.voices), len(profiles)), np.float32)
    reach = evidence.grid.frames_in(settings.window_seconds)
    for first in range(0, len(scores), BLOCK_FRAMES):
        heard = slice(max(first - reach, 0), first + BLOCK_FRAMES + reach)
        speech = evidence.embeddings[heard] * evidence.voices[heard, :1]
        stretches = smooth(speech, evidence.grid, settings.window_seconds)[first - heard.start :]
        scores[first : first + BLOCK_FRAMES] = unit(stretches[:BLOCK_FRAMES]) @ profiles.T
    if settings.ridge:
        # Two voices give about a sum of their profiles. A profile that only resembles one gets no weight in it.
        likeness = profiles @ profiles.T + settings.ridge * np.eye(len(profiles), dtype=np.float32)
        scores = scores @ np.linalg.inv(likeness) * (1 + settings.ridge)
    if evidence.local_speakers and len(profiles) > 1:
        scores += settings.local_weight * evidence.local_speakers.votes(
            scores, evidence.voices[:, 1], settings
        )
    return scores


@dataclass(frozen=True)
class SpeakerScores:
    speakers: np.ndarray  # (frames, speakers): who is likeliest to be speaking
    voices: np.ndarray  # (frames, k): the probabilities of at least 1, 2, ... k voices
    given_speech: np.ndarray | None = None  # (frames,) booleans, which no smoothing or bridging overrules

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
        speech = (
            voices[:, 0] >= decisions.speech_threshold if self.given_speech is None else self.given_speech
        )
        counts = speech * (1 + (further > decisions.overlap_threshold).sum(axis=1))
        activity, step = order.argsort(axis=1) < counts[:, None], evidence.grid.step_seconds
        for own in activity.T if decisions.merge_gap_seconds or decisions.min_duration_seconds else ():
            gaps = runs(own).ravel()[1:-1].reshape(-1, 2)
            for first, stop in gaps[np.diff(gaps)[:, 0] * step <= decisions.merge_gap_seconds]:
                own[first:stop] = True
            for first, stop in runs(own):
                own[first:stop] = (stop - first) * step >= decisions.min_duration_seconds
        return activity if self.given_speech is None else activity & speech[:, None]

    def confidence(self, activity: np.ndarray, are_probabilities: bool) -> np.ndarray:
        """(frames, speakers) from 0 to 1, where they are active. SOND's probabilities are that already.

        Otherwise: the probability of that many voices, times that of the speaker against the closest silent one.
        """
        if are_probabilities:
            return self.speakers
        ranks = np.where(activity, -self.speakers, np.inf).argsort(axis=1).argsort(axis=1)
        heard = np.take_along_axis(self.voices, np.minimum(ranks, self.voices.shape[1] - 1), axis=1)
        rival = self.speakers.max(axis=1, keepdims=True, where=~activity, initial=-np.inf)
        return heard * expit((self.speakers - rival) / _LEAD_SCALE)

    @staticmethod
    def names(activity: np.ndarray) -> list[str]:
        """Speakers are numbered in the order in which they first speak."""
        first_frames = np.vstack([activity, np.ones(activity.shape[1], bool)]).argmax(axis=0)
        return [f"speaker{rank + 1}" for rank in first_frames.argsort(kind="stable").argsort()]

    def turns(self, evidence: Evidence, decisions: Decisions) -> list[Turn]:
        activity = self.activity(evidence, decisions)
        return evidence.grid.turns(activity, self.names(activity), evidence.seconds)


def one_at_a_time(activity: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(frames, speakers) `activity`, with each overlap given whole to its speaker of the highest mean score."""
    alone, changes = activity.copy(), np.flatnonzero((activity[1:] != activity[:-1]).any(axis=1)) + 1
    for first, stop in itertools.pairwise([0, *changes, len(activity)]):
        if activity[first : first + 1].sum() > 1:
            best = np.where(activity[first], scores[first:stop].mean(axis=0), -np.inf).argmax()
            alone[first:stop] = np.arange(activity.shape[1]) == best
    return alone
