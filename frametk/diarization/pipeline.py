"""The one diarization pipeline, for training, tuning, scoring, the command and the Python API.

audio -> speech and overlap -> embeddings -> clusterer -> [SOND] -> turns
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from frametk.data.labels import at_times
from frametk.detection.classifier import Classifier
from frametk.diarization.clustering.base import Clusterer, build_clusterer
from frametk.diarization.decoding import Decisions, SpeakerScores, similarities
from frametk.diarization.evidence import Evidence, one_voice, speech_segments, with_speech
from frametk.diarization.first_pass import SoloSpeech
from frametk.diarization.local_speakers import LocalSpeakers
from frametk.diarization.profiles import profiles_from
from frametk.diarization.settings import Analysis, Assignment, FirstPass
from frametk.diarization.sond.model import SondModel
from frametk.diarization.wccn import whiten, whitener
from frametk.errors import UserError
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import Embedder
from frametk.timeline import FrameGrid, Turn


def checked_count(speakers: int | None) -> int | None:
    if speakers is not None and not (isinstance(speakers, int | np.integer) and speakers >= 1):
        raise UserError(f"A number of speakers must be a whole number from 1; got {speakers!r}.")
    return speakers


@dataclass(frozen=True)
class Given:
    """What the user, the reference or another system says about a recording."""

    speech: Sequence[Turn] | None = None
    first_pass: Sequence[Turn] | None = None
    num_speakers: int | None = None
    max_speakers: int | None = None

    def applied(self, evidence: Evidence) -> Evidence:
        return evidence if self.speech is None else evidence.with_speech(self.speech)


@dataclass
class SecondDetector:
    """Two detectors that learned from different audio err in different places, so their mean errs less."""

    detector: Classifier
    weights: list[float]  # of each of its probabilities, from 0 to 1

    def mixed_into(self, first: np.ndarray, grid: FrameGrid, signal: Signal) -> np.ndarray:
        if not len(own := self.detector(signal)):
            return first
        return first + np.array(self.weights, np.float32) * (
            at_times(own, self.detector.grid, grid.centres(len(first))) - first
        )


@dataclass
class Diarizer:
    """Any part can be swapped with `dataclasses.replace`. A packed model holds them all."""

    detector: Classifier  # gives the probabilities of at least 1, 2, ... voices
    embedder: Embedder
    clusterer: Clusterer = field(default_factory=lambda: build_clusterer({"_target_": "centroid"}))
    sond: SondModel | None = None
    decisions: Decisions = field(default_factory=Decisions)
    analysis: Analysis = field(default_factory=Analysis)
    first_pass: FirstPass = field(default_factory=FirstPass)
    assignment: Assignment = field(default_factory=Assignment)
    second_detector: SecondDetector | None = None

    def analyse(self, signal: Signal, speech: Sequence[Turn] | None = None) -> tuple[Evidence, np.ndarray]:
        """The slow half, which runs the networks. Also the detector's probabilities, on its own grid."""
        heard_grid, grid, local = self.detector.grid, self.embedder.grid, None
        if self.analysis.local_speakers:
            heard, windows = self.detector.with_local_speakers(signal)
            local = LocalSpeakers(windows, heard_grid) if windows else None
        else:
            heard = self.detector(signal)
        voices = self.second_detector.mixed_into(heard, heard_grid, signal) if self.second_detector else heard
        wanted = voices if speech is None else with_speech(voices, heard_grid, speech)
        embeddings = self.embedder(signal, speech_segments(wanted, heard_grid, local, self.analysis))
        embeddings = embeddings[: None if len(heard) else 0]
        voices = at_times(voices, heard_grid, grid.centres(len(embeddings)))
        matrix = whitener(embeddings, one_voice(voices, self.analysis), grid, self.analysis)
        evidence = Evidence(
            whiten(embeddings, matrix) if self.analysis.wccn else embeddings,
            voices,
            grid,
            signal.seconds,
            matrix,
            local_speakers=local and local.on(grid, len(voices)),
            settings=self.analysis,
        )
        return self.sond.with_encoded(evidence, signal, self.embedder) if self.sond else evidence, heard

    def profiles(self, evidence: Evidence, given: Given, solo: SoloSpeech | None = None) -> np.ndarray:
        """(speakers, size) unit vectors. `solo` spares making the evidence's segments again."""
        if given.first_pass is not None:
            return profiles_from(evidence.embeddings, evidence.activity(given.first_pass))
        bounds = given.num_speakers or 1, given.num_speakers or given.max_speakers
        solo = solo or SoloSpeech(evidence, self.first_pass)
        return solo.profiles(self.clusterer, self.decisions.merge_threshold, *bounds)

    def scores(self, evidence: Evidence, profiles: np.ndarray) -> SpeakerScores:
        speech = evidence.given_speech
        if not (self.sond and self.decisions.method == "sond" and len(profiles)):
            return SpeakerScores(similarities(evidence, profiles, self.assignment), evidence.voices, speech)
        if self.sond.decoding == "funasr":
            speech = None  # it keeps within the speech by itself, and may give some of that to nobody
        scores = SpeakerScores(*self.sond(evidence, profiles), speech)
        for _ in range(self.decisions.sond_passes - 1):
            profiles = profiles_from(evidence.embeddings, scores.activity(evidence, Decisions()))
            if len(profiles):
                scores = SpeakerScores(*self.sond(evidence, profiles), speech)
        return scores

    def decode(self, evidence: Evidence, given: Given) -> SpeakerScores:
        """The quick half: the first pass, and then each frame's speakers."""
        evidence = given.applied(evidence)
        return self.scores(evidence, self.profiles(evidence, given))

    def turns(self, evidence: Evidence, given: Given) -> list[Turn]:
        return self.decode(evidence, given).turns(evidence, self.decisions)
