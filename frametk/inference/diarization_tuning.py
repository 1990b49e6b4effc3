"""Tuning a diarization method's decisions for DER on dev."""

import functools
from collections.abc import Sequence

import numpy as np

from frametk.data.corpus import Recording
from frametk.inference.clustering import MERGE_THRESHOLDS, cluster_speakers
from frametk.inference.diarization import Decisions, SpeakerScores, score_speakers
from frametk.inference.evidence import Evidence
from frametk.inference.profiles import profiles_from
from frametk.inference.search import coordinate_search
from frametk.inference.sond import SondModel
from frametk.scoring.der import DiarizationErrors, diarization_errors
from frametk.settings import Score
from frametk.timeline import labels_of

_CANDIDATES: dict[str, Sequence[float]] = {
    "merge_threshold": MERGE_THRESHOLDS,
    "speech_threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    "overlap_threshold": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.01),  # the last adds no overlap at all
    "smoothing_seconds": (0.0, 0.12, 0.2, 0.36, 0.6),
}
_LEAST_GAIN = 0.0005  # of the scored time


def oracle_profiles(evidence: Evidence, recording: Recording) -> np.ndarray:
    activity = evidence.grid.activity(recording.turns, labels_of(recording.turns), len(evidence.embeddings))
    return profiles_from(evidence.embeddings, activity)


class DiarizationTuner:
    def __init__(self, dev: Sequence[tuple[Recording, Evidence]], sond: SondModel, protocol: Score) -> None:
        self.dev, self.sond, self.protocol = dev, sond, protocol
        self._clustered = functools.cache(lambda index, threshold: cluster_speakers(dev[index][1], threshold))

    def tune(self, start: Decisions, oracle: bool = False) -> Decisions:
        # Most thresholds give the same profiles for a recording, and these then need scoring only once.
        known: dict[tuple[int, bytes], SpeakerScores] = {}

        def cost(decisions: Decisions) -> float:
            total = DiarizationErrors()
            for index, (recording, evidence) in enumerate(self.dev):
                profiles = (
                    oracle_profiles(evidence, recording)
                    if oracle
                    else self._clustered(index, decisions.merge_threshold)
                )
                if (key := (index, profiles.tobytes())) not in known:
                    known[key] = score_speakers(evidence, profiles, self.sond, decisions)
                turns = known[key].turns(evidence, decisions)
                total += diarization_errors(
                    recording.turns, turns, None, self.protocol.collar_seconds, self.protocol.skip_overlap
                )
            wrong_seconds = total.miss_seconds + total.false_alarm_seconds + total.confusion_seconds
            return wrong_seconds / max(total.scored_seconds, 1.0)

        return coordinate_search(start, _CANDIDATES, cost, _LEAST_GAIN)
