"""Diarization error rate, by the rules of NIST's md-eval.pl."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frametk.scoring.assignment import best_pairs
from frametk.scoring.pieces import Comparison
from frametk.timeline import Span, Turn


@dataclass(frozen=True)
class DiarizationErrors:
    """Speaker time, which adds up over recordings. Two people speaking for a second make two seconds."""

    scored_seconds: float = 0.0
    miss_seconds: float = 0.0
    false_alarm_seconds: float = 0.0
    confusion_seconds: float = 0.0

    def __add__(self, other: "DiarizationErrors") -> "DiarizationErrors":
        return DiarizationErrors(
            self.scored_seconds + other.scored_seconds,
            self.miss_seconds + other.miss_seconds,
            self.false_alarm_seconds + other.false_alarm_seconds,
            self.confusion_seconds + other.confusion_seconds,
        )

    @property
    def wrong_seconds(self) -> float:
        return self.miss_seconds + self.false_alarm_seconds + self.confusion_seconds

    def percentages(self) -> dict[str, float]:
        """The errors as shares of the scored time. They are NaN where no reference speech is scored."""
        errors = {
            "miss": self.miss_seconds,
            "false_alarm": self.false_alarm_seconds,
            "confusion": self.confusion_seconds,
        }
        rates = {
            name: 100 * seconds / self.scored_seconds if self.scored_seconds else math.nan
            for name, seconds in {"der": sum(errors.values()), **errors}.items()
        }
        return {**rates, "scored_seconds": self.scored_seconds}


def compared_errors(comparison: Comparison, skip_overlap: bool = False) -> DiarizationErrors:
    reference, hypothesis = comparison.reference, comparison.hypothesis
    # Speakers are paired before collars and overlap are taken out.
    shared = reference.shared_totals(hypothesis, comparison.seconds)
    pairs = best_pairs(shared)
    seconds = comparison.scored_seconds(skip_overlap)
    if (seconds != comparison.seconds).any():
        shared = reference.shared_totals(hypothesis, seconds)

    def total(voices: np.ndarray) -> float:
        return round(float((seconds * voices).sum()), 6)  # the rounding leaves no dust where nothing is

    matched = np.minimum(reference.voices, hypothesis.voices)
    return DiarizationErrors(
        scored_seconds=total(reference.voices),
        miss_seconds=total(reference.voices - matched),
        false_alarm_seconds=total(hypothesis.voices - matched),
        confusion_seconds=max(0.0, round(float((seconds * matched).sum() - shared[pairs].sum()), 6)),
    )


def diarization_errors(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    regions: Sequence[Span] | None = None,
    collar_seconds: float = 0.0,
    skip_overlap: bool = False,
) -> DiarizationErrors:
    """One recording's errors inside the regions, or over all of it.

    The collar is left out on each side of every reference turn's start and end. `skip_overlap` leaves out
    the time where two or more reference turns are active.
    """
    return compared_errors(Comparison(reference, hypothesis, regions, collar_seconds), skip_overlap)
