"""Tuning a diarization method's decisions for DER on dev."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from frametk.data.corpus import Recording
from frametk.detection.search import coordinate_search, drawn_back
from frametk.diarization.decoding import Decisions, SpeakerScores
from frametk.diarization.evidence import Evidence
from frametk.diarization.first_pass import SoloSpeech
from frametk.diarization.pipeline import Diarizer, Given
from frametk.diarization.settings import Score
from frametk.scoring.der import DiarizationErrors, diarization_errors
from frametk.timeline import Turn

_CANDIDATES: dict[str, Sequence[float]] = {
    "speech_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    "overlap_threshold": (0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9, 1.01),  # the last adds none
    "smoothing_seconds": (0.0, 0.12, 0.2, 0.36, 0.6),
}
_MERGE_GAPS_SECONDS = (0.0, 0.2, 0.36, 0.5, 0.75, 1.0, 1.5, 2.0)
_SOND_THRESHOLD_REACH = 1.35  # either way from its start, since each new first pass costs SOND a run
# A clip or two can favour a merge threshold that ruins other recordings. With less speech than this in dev,
# moving it by a factor of e from the usual one must save up to that many seconds of error.
_TRUSTED_SECONDS, _STRAYING_SECONDS = 300.0, 20.0
_LEAST_GAIN = 0.0005  # of the scored time


class DiarizationTuner:
    """For systems that are given the same inputs, and so share their first passes."""

    def __init__(
        self, dev: Sequence[tuple[Recording, Evidence, Given]], diarizer: Diarizer, protocol: Score
    ) -> None:
        self.dev = [(recording, given.applied(evidence), given) for recording, evidence, given in dev]
        self.diarizer, self.protocol = diarizer, protocol
        self._solo = [SoloSpeech(evidence, diarizer.first_pass) for _, evidence, _ in self.dev]
        # Most merge thresholds give a recording the same profiles, so what follows is kept by those.
        self._profiles: dict[tuple[int, float], np.ndarray] = {}
        self._scores: dict[Hashable, SpeakerScores] = {}
        self._errors: dict[Hashable, DiarizationErrors] = {}

    def _first_pass(self, index: int, decisions: Decisions) -> np.ndarray:
        if (key := (index, decisions.merge_threshold)) not in self._profiles:
            (_, evidence, given), diarizer = self.dev[index], replace(self.diarizer, decisions=decisions)
            self._profiles[key] = diarizer.profiles(evidence, given, self._solo[index])
        return self._profiles[key]

    def turns(self, index: int, decisions: Decisions) -> list[Turn]:
        """What the diarizer gives for that dev recording with these decisions."""
        (_, evidence, _), profiles = self.dev[index], self._first_pass(index, decisions)
        key = index, profiles.tobytes(), decisions.method == "sond" and decisions.sond_passes
        if key not in self._scores:
            self._scores[key] = replace(self.diarizer, decisions=decisions).scores(evidence, profiles)
        return self._scores[key].turns(evidence, decisions)

    def _errors_in(self, index: int, decisions: Decisions) -> DiarizationErrors:
        key = index, self._first_pass(index, decisions).tobytes(), replace(decisions, merge_threshold=0)
        if key not in self._errors:
            recording, rules = self.dev[index][0], (self.protocol.collar_seconds, self.protocol.skip_overlap)
            turns = self.turns(index, decisions)
            self._errors[key] = diarization_errors(recording.turns, turns, recording.regions, *rules)
        return self._errors[key]

    def tune(self, start: Decisions, most_merge_gap_seconds: float = 0.0) -> tuple[Decisions, float]:
        """The best decisions, and their DER as a fraction."""

        def errors(decisions: Decisions) -> list[DiarizationErrors]:
            return [self._errors_in(index, decisions) for index in range(len(self.dev))]

        def wrong_seconds(decisions: Decisions) -> np.ndarray:
            return np.array([own.wrong_seconds for own in errors(decisions)])

        scored_seconds = max(sum(own.scored_seconds for own in errors(start)), 1.0)

        def cost(decisions: Decisions) -> float:
            doubt = max(0.0, 1 - scored_seconds / _TRUSTED_SECONDS)
            strayed = abs(np.log(decisions.merge_threshold / self.diarizer.clusterer.threshold))
            return (wrong_seconds(decisions).sum() + doubt * _STRAYING_SECONDS * strayed) / scored_seconds

        counts_speakers = any(given.first_pass is None and not given.num_speakers for _, _, given in self.dev)
        reach = _SOND_THRESHOLD_REACH if start.method == "sond" else np.inf
        thresholds = [
            t
            for t in self.diarizer.clusterer.thresholds
            if counts_speakers and 1 / reach < t / start.merge_threshold < reach
        ]
        sond = self.diarizer.sond if start.method == "sond" else None
        gaps = {"merge_gap_seconds": [gap for gap in _MERGE_GAPS_SECONDS if gap <= most_merge_gap_seconds]}
        others = {} if sond and sond.decoding == "funasr" else _CANDIDATES | gaps  # FunASR's is not tuned
        best = coordinate_search(start, {"merge_threshold": thresholds, **others}, cost, _LEAST_GAIN)
        best = drawn_back(best, start, others, wrong_seconds)
        return best, float(wrong_seconds(best).sum()) / scored_seconds
