"""From frame probabilities to timed events."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from frametk.detection.settings import Detect
from frametk.detection.smoothing import smooth
from frametk.errors import UserError
from frametk.progress import say
from frametk.timeline import FrameGrid, Turn, runs
from frametk.validation import checked
from frametk.values import Between, Share

_SLACK_SECONDS = 1e-6
Duration = Annotated[float, Between(0, 86400)]


class Event(NamedTuple):
    start: float
    end: float
    label: str
    confidence: float  # the mean probability

    @property
    def turn(self) -> Turn:
        return Turn(self.start, self.end, self.label)


class CurvePoint(NamedTuple):
    threshold: Share
    precision: Share
    recall: Share
    f1: Share


@dataclass(frozen=True)
class Rule:
    """How one label's probabilities become events, in the order of the fields."""

    prior: Annotated[float, Between(1e-30, 1e30)] = 1.0
    smoothing_seconds: Duration = 0.0
    threshold: Share = 0.5
    merge_gap_seconds: Duration = 0.0
    min_duration_seconds: Duration = 0.0
    min_confidence: Share = 0.0

    def events(
        self, smoothed: np.ndarray, allowed: np.ndarray | bool, label: str, grid: FrameGrid, seconds: float
    ) -> list[Event]:
        """The events in one label's (frames,) smoothed probabilities, within the `allowed` frames."""
        return Tracker(self, label, grid).accept(smoothed, allowed, seconds)


class Tracker:
    """Applies a rule to frames that come in blocks. Of an event that may go on, it keeps only the two ends."""

    def __init__(self, rule: Rule, label: str, grid: FrameGrid) -> None:
        self.rule, self.label, self._grid = rule, label, grid
        self._frames, self._total = 0, 0.0  # so far: the frames, and the sum of their probabilities
        # The same two at the first frame and the stop of that event, if there is one.
        self._open_frames, self._open_totals = np.zeros((0, 2), int), np.zeros((0, 2))

    def accept(self, smoothed: np.ndarray, allowed: np.ndarray | bool, seconds: float | None) -> list[Event]:
        """The events that are over. With the last block comes the recording's length in `seconds`."""
        rule, found = self.rule, runs((smoothed >= self.rule.threshold) & allowed)
        sums = self._total + np.append(0, np.cumsum(smoothed, dtype=np.float64))
        frames = np.concatenate([self._open_frames, self._frames + found])
        totals = np.concatenate([self._open_totals, sums[found]])
        self._frames, self._total = self._frames + len(smoothed), sums[-1]
        if not len(frames):
            return []

        next_firsts = np.append(frames[1:, 0], self._frames if seconds is None else np.inf)
        apart = (
            next_firsts - frames[:, 1]
        ) * self._grid.step_seconds > rule.merge_gap_seconds + _SLACK_SECONDS
        opens, closes = np.append(True, apart[:-1]), np.append(apart[:-1], True)
        frames, totals = (np.stack([both[opens, 0], both[closes, 1]], axis=1) for both in (frames, totals))
        over = len(frames) - (not apart[-1])
        self._open_frames, self._open_totals = frames[over:], totals[over:]
        frames, totals = frames[:over], totals[:over]

        times = self._grid.starts(frames)
        if seconds is not None:
            times = np.where(frames < self._frames, np.minimum(times, seconds), seconds)
        confidences = (np.diff(totals) / np.diff(frames))[:, 0]
        shortest = max(rule.min_duration_seconds - _SLACK_SECONDS, _SLACK_SECONDS)
        kept = (np.diff(times)[:, 0] >= shortest) & (confidences >= rule.min_confidence)
        rows = zip(times[kept].tolist(), confidences[kept].tolist(), strict=True)
        return [Event(start, end, self.label, confidence) for (start, end), confidence in rows]


@dataclass(frozen=True)
class EventDecoder:
    """With exclusive classes, the priors decide which class wins a frame, and its threshold whether it counts."""

    labels: Sequence[str]  # the columns of the probabilities
    rules: Mapping[str, Rule]  # for the labels to report
    exclusive: bool
    curves: Mapping[str, Sequence[CurvePoint]] = field(default_factory=dict)  # measured on dev

    def smoothed(self, probabilities: np.ndarray, grid: FrameGrid) -> np.ndarray:
        """(frames, labels) probabilities after the priors and the smoothing."""
        rules = [self.rules.get(label, Rule()) for label in self.labels]
        scaled = probabilities * np.array([rule.prior for rule in rules], np.float32)
        change = scaled - probabilities
        scaled /= np.maximum(1 + (change.sum(axis=1, keepdims=True) if self.exclusive else change), 1e-9)
        return np.stack(
            [smooth(scaled[:, i], grid, rule.smoothing_seconds) for i, rule in enumerate(rules)], axis=1
        )

    def __call__(self, probabilities: np.ndarray, grid: FrameGrid, seconds: float) -> list[Event]:
        trackers = [Tracker(rule, label, grid) for label, rule in self.rules.items()]
        return sorted(self.follow(trackers, self.smoothed(probabilities, grid), seconds))

    def follow(self, trackers: Sequence[Tracker], smoothed: np.ndarray, seconds: float | None) -> list[Event]:
        """Give each label's tracker its part of the next (frames, labels) smoothed probabilities."""
        winners, events = smoothed.argmax(axis=1), []
        for tracker in trackers:
            column = self.labels.index(tracker.label)
            events += tracker.accept(
                smoothed[:, column], winners == column if self.exclusive else True, seconds
            )
        return events

    def overridden(self, settings: Detect) -> "EventDecoder":
        """With the user's values in place of the tuned ones."""
        for label, prior in settings.priors.items():
            if label not in self.rules:
                raise UserError(
                    f"A prior is given for '{label}', but the labels are {', '.join(self.rules)}."
                )
            if not (isinstance(prior, int | float) and 0 < prior < np.inf):
                raise UserError(f"The prior of '{label}' is {prior}, but must be a number above 0.")
        rules = {}
        for label, rule in self.rules.items():
            if settings.target_recall is not None or settings.target_precision is not None:
                rule = replace(rule, threshold=self._meet_target(label, settings), min_confidence=0.0)
            rules[label] = checked(vars(rule) | fixed_values(settings, label), Rule, label)
        return replace(self, rules=rules)

    def _meet_target(self, label: str, settings: Detect) -> float:
        wanted, other = (
            ("recall", "precision") if settings.target_recall is not None else ("precision", "recall")
        )
        target, curve = getattr(settings, f"target_{wanted}"), self.curves[label]
        if not curve:
            say(f"Dev has no '{label}', so its threshold cannot be set for a target {wanted}.")
            return self.rules[label].threshold
        best = max(curve, key=lambda point: (min(getattr(point, wanted), target), getattr(point, other)))
        if getattr(best, wanted) < target:
            say(
                f"'{label}' reaches a {wanted} of only {getattr(best, wanted):.3f} on dev; using that threshold."
            )
        return best.threshold


def fixed_values(settings: Detect, label: str) -> dict[str, float]:
    """The fields of a label's rule that the user has set."""
    given: dict[str, Any] = vars(settings) | {"prior": settings.priors.get(label)}
    return {each.name: given[each.name] for each in dataclasses.fields(Rule) if given[each.name] is not None}
