"""Tuning each label's decoding rule on dev."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from frametk.detection.decoding import CurvePoint, EventDecoder, Rule, fixed_values
from frametk.detection.search import coordinate_search
from frametk.detection.settings import Detect
from frametk.detection.smoothing import smooth
from frametk.scoring.detection import DetectionCounts, mask_counts, span_counts
from frametk.scoring.events import event_counts
from frametk.timeline import FrameGrid, Turn

THRESHOLDS = (
    0.001,
    0.003,
    0.01,
    0.02,
    *np.arange(0.05, 0.96, 0.05).round(2).tolist(),
    0.98,
    0.99,
    0.997,
    0.999,
)
_PRIORS = (0.25, 0.5, 1.0, 2.0, 4.0)
_SMOOTHINGS_SECONDS = (0.0, 0.05, 0.07, 0.12, 0.2, 0.3, 0.45)
_GAPS_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8)
_DURATIONS_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
_CONFIDENCES = (0.0, 0.4, 0.5, 0.6, 0.7, 0.8)
_LEAST_GAIN = 0.002
_PAUSE_SECONDS = 10.0  # between recordings laid end to end; longer than any event's tolerance


@dataclass(frozen=True)
class Scored:
    """A recording's (frames, labels) probabilities beside its true events."""

    probabilities: np.ndarray
    reference: Sequence[Turn]
    seconds: float


class _LabelScorer:
    """Scores one label's rule, with the other labels' rules as they stand."""

    def __init__(
        self, decoder: EventDecoder, label: str, recordings: Sequence[Scored], grid: FrameGrid
    ) -> None:
        self.label, self.grid, self.recordings = label, grid, recordings
        column = decoder.labels.index(label)
        unsmoothed = replace(
            decoder, rules={**decoder.rules, label: replace(decoder.rules[label], smoothing_seconds=0)}
        )
        self.own, self.rivals = [], []
        for recording in recordings:
            values = unsmoothed.smoothed(recording.probabilities, grid)
            self.own.append(values[:, column].copy())
            values[:, column] = -1
            self.rivals.append(values.max(axis=1) if decoder.exclusive else -1)
        self.offsets = np.cumsum(
            [0, *(recording.seconds + _PAUSE_SECONDS for recording in recordings)]
        ).tolist()
        self.reference = self._end_to_end([[t for t in r.reference if t.label == label] for r in recordings])

    def _end_to_end(self, turns: Sequence[Sequence[Turn]]) -> list[Turn]:
        return [
            Turn(t.start + at, t.end + at, t.label)
            for own, at in zip(turns, self.offsets, strict=False)
            for t in own
        ]

    def detected(self, rule: Rule) -> list[Turn]:
        found = []
        for recording, own, rivals in zip(self.recordings, self.own, self.rivals, strict=True):
            smoothed = smooth(own, self.grid, rule.smoothing_seconds)
            found.append(
                [
                    e.turn
                    for e in rule.events(
                        smoothed, smoothed > rivals, self.label, self.grid, recording.seconds
                    )
                ]
            )
        return self._end_to_end(found)

    def time_counts(self, detected: Sequence[Turn]) -> DetectionCounts:
        return span_counts([turn[:2] for turn in self.reference], [turn[:2] for turn in detected])

    def curve(self, rule: Rule) -> list[CurvePoint]:
        rules = [replace(rule, threshold=threshold, min_confidence=0.0) for threshold in THRESHOLDS]
        return [
            CurvePoint(each.threshold, **self.time_counts(self.detected(each)).as_dict()) for each in rules
        ]


def threshold_curves(
    decoder: EventDecoder, recordings: Sequence[Scored], grid: FrameGrid
) -> dict[str, list[CurvePoint]]:
    """Each label's precision, recall and F1 by time, against its threshold. Empty for a label that is absent."""
    scorers = (_LabelScorer(decoder, label, recordings, grid) for label in decoder.rules)
    return {each.label: each.curve(decoder.rules[each.label]) if each.reference else [] for each in scorers}


def _tune_priors(
    decoder: EventDecoder, dev: Sequence[Scored], grid: FrameGrid, settings: Detect
) -> EventDecoder:
    """For the macro F1 of the choice between classes, on the frames that have a class."""
    truth = np.concatenate(
        [
            grid.activity(
                (t for t in r.reference if t.label in decoder.labels), decoder.labels, len(r.probabilities)
            )
            for r in dev
        ]
    )
    probabilities = np.concatenate([recording.probabilities for recording in dev])[truth.any(axis=1)]
    truth, rules = truth[truth.any(axis=1)], dict(decoder.rules)

    def cost(label: str, rule: Rule) -> float:
        winners = (
            probabilities * [(rule if name == label else rules[name]).prior for name in decoder.labels]
        ).argmax(axis=1)
        return -float(
            np.mean([mask_counts(truth[:, i], winners == i).f1 for i in range(len(decoder.labels))])
        )

    for label in rules:
        if label not in settings.priors:
            rules[label] = coordinate_search(
                rules[label], {"prior": _PRIORS}, functools.partial(cost, label), _LEAST_GAIN
            )
    return replace(decoder, rules=rules)


def _tune_rule(scorer: _LabelScorer, rule: Rule, tunable: set[str], event_weight: float) -> Rule:
    # Nothing may be coarser than the label's short events, or these would be lost.
    short_seconds = float(
        np.quantile([turn.end - turn.start for turn in scorer.reference], 0.02, method="lower")
    )
    candidates = {
        "threshold": [threshold for threshold in THRESHOLDS if 0.05 <= threshold <= 0.99],
        "smoothing_seconds": [seconds for seconds in _SMOOTHINGS_SECONDS if seconds <= short_seconds],
        "merge_gap_seconds": _GAPS_SECONDS,
        "min_duration_seconds": [
            s for s in _DURATIONS_SECONDS if s <= short_seconds - scorer.grid.step_seconds
        ],
        "min_confidence": _CONFIDENCES,
    }

    def cost(rule: Rule) -> float:
        detected = scorer.detected(rule)
        by_event = event_counts(scorer.reference, detected).f1 if event_weight else 0.0
        return -(1 - event_weight) * scorer.time_counts(detected).f1 - event_weight * by_event

    return coordinate_search(
        rule, {name: each for name, each in candidates.items() if name in tunable}, cost, _LEAST_GAIN
    )


def tune_events(
    decoder: EventDecoder,
    background: bool,
    dev: Sequence[Scored],
    grid: FrameGrid,
    settings: Detect,
    event_weight: float,
) -> EventDecoder:
    """Tune what `settings` leaves open, for frame F1 with `event_weight` of event F1 mixed in."""
    # Without a background class every frame needs a label, so nothing may reject one.
    fills_all = decoder.exclusive and not background
    start = replace(
        decoder, rules={label: Rule(threshold=0.0 if fills_all else 0.5) for label in decoder.rules}
    )
    decoder = start.overridden(replace(settings, target_recall=None, target_precision=None))
    if decoder.exclusive:
        decoder = _tune_priors(decoder, dev, grid, settings)
    for label, rule in decoder.rules.items():
        scorer = _LabelScorer(decoder, label, dev, grid)
        tunable = ({"smoothing_seconds"} if fills_all else set(vars(rule))) - set(
            fixed_values(settings, label)
        )
        if scorer.reference:
            decoder = replace(
                decoder, rules={**decoder.rules, label: _tune_rule(scorer, rule, tunable, event_weight)}
            )
    return replace(decoder, curves=threshold_curves(decoder, dev, grid)).overridden(settings)
