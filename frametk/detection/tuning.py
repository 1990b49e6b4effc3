"""Tuning each label's decoding rule on dev."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from frametk.detection.decoding import CurvePoint, EventDecoder, Rule, fixed_values
from frametk.detection.search import coordinate_search
from frametk.detection.settings import Detect
from frametk.detection.smoothing import smooth
from frametk.scoring.detection import DetectionCounts, mask_counts, span_counts
from frametk.scoring.events import event_counts
from frametk.scoring.sequences import boundary_counts, boundary_tolerance, sequence_edits
from frametk.timeline import FrameGrid, Turn, labels_of

_MIDDLE_THRESHOLDS = np.arange(0.05, 0.96, 0.05).round(2).tolist()
THRESHOLDS = (0.001, 0.003, 0.01, 0.02, *_MIDDLE_THRESHOLDS, 0.98, 0.99, 0.997, 0.999)
_PRIORS = (0.25, 0.5, 1.0, 2.0, 4.0)
# These four hold with detect.tune_for=frames. For sequences, the events' lengths decide them.
_TOLERANCE_SECONDS = 0.2
_SMOOTHINGS_SECONDS = (0.0, 0.05, 0.07, 0.12, 0.2, 0.3, 0.45)
_GAPS_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8)
_DURATIONS_SECONDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
_CONFIDENCES = (0.0, 0.4, 0.5, 0.6, 0.7, 0.8)
_LEAST_GAIN = 0.002
_LENGTHS = 7  # candidates between 0 and the longest that the events allow
_PAUSE_SECONDS = 10.0  # between recordings laid end to end; longer than any event's tolerance


@dataclass(frozen=True)
class Scored:
    """A recording's (frames, labels) probabilities beside its true events."""

    probabilities: np.ndarray
    reference: Sequence[Turn]
    seconds: float


def _end_to_end(turns: Sequence[Sequence[Turn]], recordings: Sequence[Scored]) -> list[Turn]:
    offsets = accumulate((recording.seconds + _PAUSE_SECONDS for recording in recordings), initial=0.0)
    return [
        Turn(t.start + at, t.end + at, t.label) for own, at in zip(turns, offsets, strict=False) for t in own
    ]


def _time_counts(reference: Sequence[Turn], detected: Sequence[Turn], label: str) -> DetectionCounts:
    return span_counts(
        *([turn[:2] for turn in side if turn.label == label] for side in (reference, detected))
    )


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
        own = [[turn for turn in recording.reference if turn.label == label] for recording in recordings]
        self.reference = _end_to_end(own, recordings)

    def detected(self, rule: Rule) -> list[Turn]:
        found = []
        for recording, own, rivals in zip(self.recordings, self.own, self.rivals, strict=True):
            smoothed = smooth(own, self.grid, rule.smoothing_seconds)
            events = rule.events(smoothed, smoothed > rivals, self.label, self.grid, recording.seconds)
            found.append([event.turn for event in events])
        return _end_to_end(found, self.recordings)

    def curve(self, rule: Rule) -> list[CurvePoint]:
        rules = [replace(rule, threshold=threshold, min_confidence=0.0) for threshold in THRESHOLDS]
        counts = (_time_counts(self.reference, self.detected(each), self.label) for each in rules)
        return [CurvePoint(at, **own.as_dict()) for at, own in zip(THRESHOLDS, counts, strict=True)]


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


def _candidates(events: Sequence[Turn], grid: FrameGrid, follow_events: bool) -> dict[str, Sequence[float]]:
    """Nothing may be coarser than the short events, or these would be lost."""
    lengths, step = [turn.end - turn.start for turn in events], grid.step_seconds
    short, usual = np.quantile(lengths, [0.02, 0.5], method="lower").tolist()

    def up_to(seconds: float, fixed: Sequence[float]) -> list[float]:
        if not follow_events:
            return [each for each in fixed if each <= seconds]
        frames = np.geomspace(1, max(seconds / step, 0) + 1, _LENGTHS) - 1 + 1e-6
        return sorted({round(int(count) * step, 9) for count in frames})

    return {
        "threshold": [threshold for threshold in THRESHOLDS if 0.05 <= threshold <= 0.99],
        "smoothing_seconds": up_to(short, _SMOOTHINGS_SECONDS),
        "merge_gap_seconds": up_to(usual if follow_events else np.inf, _GAPS_SECONDS),
        "min_duration_seconds": up_to(short - step, _DURATIONS_SECONDS),
        "min_confidence": _CONFIDENCES,
    }


def _tune_rule(
    scorer: _LabelScorer, rule: Rule, tunable: set[str], event_weight: float, follow_events: bool
) -> Rule:
    def cost(rule: Rule) -> float:
        detected, tolerance_seconds = scorer.detected(rule), None if follow_events else _TOLERANCE_SECONDS
        by_event = event_counts(scorer.reference, detected, tolerance_seconds).f1 if event_weight else 0.0
        return (
            -(1 - event_weight) * _time_counts(scorer.reference, detected, scorer.label).f1
            - event_weight * by_event
        )

    candidates = _candidates(scorer.reference, scorer.grid, follow_events)
    return coordinate_search(
        rule, {name: each for name, each in candidates.items() if name in tunable}, cost, _LEAST_GAIN
    )


def _sequence_cost(decoder: EventDecoder, dev: Sequence[Scored], grid: FrameGrid) -> float:
    """The mean of the errors by frame (weighing as much as the rest), by event, by boundary and in sequence."""
    true = [recording.reference for recording in dev]
    found = [[event.turn for event in decoder(r.probabilities, grid, r.seconds)] for r in dev]
    reference, detected = _end_to_end(true, dev), _end_to_end(found, dev)
    frame_f1 = np.mean([_time_counts(reference, detected, label).f1 for label in labels_of(reference)])
    event_f1 = event_counts(reference, detected, None).f1
    boundary_f1 = boundary_counts(reference, detected, boundary_tolerance(reference)).f1
    error_rate = sum(map(sequence_edits, true, found)) / len(reference)
    return float(3 * (1 - frame_f1) + (1 - event_f1) + (1 - boundary_f1) + error_rate) / 6


def _tune_shared_rule(
    decoder: EventDecoder, candidates: Mapping[str, Sequence[float]], cost: Callable[[EventDecoder], float]
) -> EventDecoder:
    """One rule for all labels, but for their priors."""

    def with_rule(rule: Rule) -> EventDecoder:
        rules = {label: replace(rule, prior=own.prior) for label, own in decoder.rules.items()}
        return replace(decoder, rules=rules)

    start = next(iter(decoder.rules.values()))
    return with_rule(
        coordinate_search(start, candidates, lambda rule: cost(with_rule(rule)), _LEAST_GAIN / 4)
    )


def tune_events(
    decoder: EventDecoder,
    background: bool,
    dev: Sequence[Scored],
    grid: FrameGrid,
    settings: Detect,
    event_weight: float,
) -> EventDecoder:
    """Tune what `settings` leaves open: each label's rule, for frame F1 with `event_weight` of event F1 mixed in.

    Tuning for sequences starts from one rule for all labels, since their order and the boundaries that they share
    belong to no single one. It keeps that rule unless the labels' own do better as a whole.
    """
    # Without a background class every frame needs a label, so nothing may reject one.
    fills_all = decoder.exclusive and not background
    start = replace(
        decoder, rules={label: Rule(threshold=0.0 if fills_all else 0.5) for label in decoder.rules}
    )
    decoder = start.overridden(replace(settings, target_recall=None, target_precision=None))
    tunable = {"smoothing_seconds"} if fills_all else set(vars(Rule()))
    tunable -= set(fixed_values(settings, ""))
    if decoder.exclusive:
        decoder = _tune_priors(decoder, dev, grid, settings)
    events = [turn for recording in dev for turn in recording.reference]
    for_sequences = settings.tune_for == "sequences" and bool(events)
    cost = functools.partial(_sequence_cost, dev=dev, grid=grid)
    if for_sequences:
        candidates = {name: each for name, each in _candidates(events, grid, True).items() if name in tunable}
        decoder = _tune_shared_rule(decoder, candidates, cost)
    shared = decoder
    for label, rule in decoder.rules.items():
        scorer = _LabelScorer(decoder, label, dev, grid)
        if scorer.reference:
            tuned = _tune_rule(scorer, rule, tunable, event_weight, for_sequences)
            decoder = replace(decoder, rules={**decoder.rules, label: tuned})
    if for_sequences and cost(decoder) > cost(shared) - _LEAST_GAIN:
        decoder = shared
    return replace(decoder, curves=threshold_curves(decoder, dev, grid)).overridden(settings)
