"""Speaker verification error."""

from typing import Any, NamedTuple

import numpy as np

from frametk.scoring.bootstrap import bootstrap_interval

TARGET_PRIOR = 0.01
_SCORE_BINS = 2000
_BOOTSTRAP_DRAWS = 1000
_CURVE_POINTS = 300


class ScoredTrials(NamedTuple):
    scores: np.ndarray
    speakers: np.ndarray  # (trials, 2): who is on each side, numbered from 0
    same_speaker: np.ndarray


def all_pairs(embeddings: np.ndarray, speakers: np.ndarray) -> ScoredTrials:
    """The cosine of every pair of (rows, size) unit vectors."""
    first, second = np.triu_indices(len(embeddings), k=1)
    numbers = np.unique(speakers, return_inverse=True)[1].astype(np.int32)
    sides = np.stack([numbers[first], numbers[second]], axis=1)
    return ScoredTrials((embeddings @ embeddings.T)[first, second], sides, sides[:, 0] == sides[:, 1])


class _Rates(NamedTuple):
    """From 0 to 1, as the threshold rises from below every score to above each distinct one."""

    misses: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, others: np.ndarray) -> "_Rates":
        """From the number of trials of each kind at each score, in ascending order."""
        with np.errstate(invalid="ignore"):  # a resample may lack one kind
            return cls(
                np.append(0, targets.cumsum() / targets.sum()),
                np.append(1, 1 - others.cumsum() / others.sum()),
            )

    def where_equal(self, values: np.ndarray) -> float:
        return float(np.interp(0, self.misses - self.false_alarms, values))

    def eer(self) -> float:
        return self.where_equal(self.misses)

    def min_dcf(self) -> float:
        """With both costs 1, over the cost of rejecting every trial."""
        return float((self.misses + self.false_alarms * (1 - TARGET_PRIOR) / TARGET_PRIOR).min())


def _rates(scores: np.ndarray, same_speaker: np.ndarray) -> tuple[np.ndarray, _Rates]:
    distinct, rank = np.unique(scores, return_inverse=True)
    counts = (np.bincount(rank[kind], minlength=len(distinct)) for kind in (same_speaker, ~same_speaker))
    return np.append(distinct, distinct[-1]), _Rates.of(*counts)


def equal_error_rate(scores: np.ndarray, same_speaker: np.ndarray) -> float:
    """The rate, from 0 to 1, at which misses and false alarms meet as the threshold rises."""
    return _rates(scores, same_speaker)[1].eer()


def _counts_by_speaker(trials: ScoredTrials) -> np.ndarray:
    """(speakers, 2 * bins): histograms of each speaker's target trials, and then of the others."""
    low, high = trials.scores.min(), trials.scores.max()
    bins = np.minimum((trials.scores - low) / (high - low + 1e-12) * _SCORE_BINS, _SCORE_BINS - 1).astype(int)
    bins += _SCORE_BINS * ~trials.same_speaker
    size = 2 * _SCORE_BINS * (int(trials.speakers.max()) + 1)
    first, second = (
        np.bincount(2 * _SCORE_BINS * side.astype(int) + bins, minlength=size) for side in trials.speakers.T
    )
    return (first + second).reshape(-1, 2 * _SCORE_BINS).astype(float)


def score_trials(trials: ScoredTrials) -> dict[str, Any]:
    """EER in percent and minDCF, with intervals by speaker, and the trade-off curve."""
    thresholds, rates = _rates(trials.scores, trials.same_speaker)
    counts = _counts_by_speaker(trials)

    def resampled(weights: np.ndarray) -> _Rates:
        return _Rates.of(*np.split(weights @ counts, 2))

    # Evenly on a log scale of each rate, as the curve is drawn.
    levels = np.geomspace(1e-5, 1, _CURVE_POINTS // 2)
    points = np.union1d(np.searchsorted(rates.misses, levels), np.searchsorted(-rates.false_alarms, -levels))
    points = points[points < len(rates.misses)]
    return {
        "speakers": len(counts),
        "trials": len(trials.scores),
        "target_trials": int(trials.same_speaker.sum()),
        "eer": 100 * rates.eer(),
        "eer_interval": bootstrap_interval(lambda w: 100 * resampled(w).eer(), len(counts), _BOOTSTRAP_DRAWS),
        "eer_threshold": rates.where_equal(thresholds),
        "min_dcf": rates.min_dcf(),
        "min_dcf_interval": bootstrap_interval(
            lambda w: resampled(w).min_dcf(), len(counts), _BOOTSTRAP_DRAWS
        ),
        "curve": {
            "misses": rates.misses[points].tolist(),
            "false_alarms": rates.false_alarms[points].tolist(),
        },
    }
