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
        return Tracker({label: self}, grid).accept({label: (smoothed, allowed)}, seconds)


class _Stretch(NamedTuple):
    """Frames from `first` to before `stop`. The totals are the sums of a label's probabilities up to those two."""

    first: int
    stop: int
    start: float
    end: float
    first_total: float
    stop_total: float
    label: str


class Tracker:
    """Applies rules to frames that come in blocks. Of an event that may go on, it keeps only the two ends.

    Its labels never share a frame, and their events never overlap: a gap is merged only if no other label's
    event lies in it. A flicker that its own rule would drop does not count.
    """

    def __init__(self, rules: Mapping[str, Rule], grid: FrameGrid) -> None:
        self.rules, self._grid = rules, grid
        self._frames, self._totals = 0, dict.fromkeys(rules, 0.0)  # so far
        self._open: dict[str, _Stretch] = {}  # in the order of their ends

    def accept(
        self, block: Mapping[str, tuple[np.ndarray, np.ndarray | bool]], seconds: float | None
    ) -> list[Event]:
        """The events that are over, given each label's (frames,) smoothed probabilities and allowed frames.

        With the last block comes the recording's length in `seconds`.
        """
        found = []
        for label, rule in self.rules.items():
            smoothed, allowed = block[label]
            own = runs((smoothed >= rule.threshold) & allowed)
            sums = self._totals[label] + np.append(0, np.cumsum(smoothed, dtype=np.float64))
            self._totals[label], frames = sums[-1], self._frames + own
            rows = zip(frames.tolist(), self._grid.starts(frames).tolist(), sums[own].tolist(), strict=True)
            found += [_Stretch._make((*ends, *times, *totals, label)) for ends, times, totals in rows]
        self._frames += len(smoothed)

        events = []
        for run in sorted(found):
            events += self._over(run.first, run.label, seconds)
            if before := self._open.pop(run.label, None):
                run = run._replace(first=before.first, start=before.start, first_total=before.first_total)
            self._open[run.label] = run
        return events + self._over(self._frames if seconds is None else np.inf, None, seconds)

    def _over(self, frame: float, label: str | None, seconds: float | None) -> list[Event]:
        """The open events that cannot go on if the next run starts at `frame`, with this label or any."""
        stretches, step, over = list(self._open.values()), self._grid.step_seconds, []
        last = stretches[-1] if len(stretches) > 1 else None
        parts = last and (last.stop < frame or label not in (None, last.label)) and self._event(last, seconds)
        for own in stretches:
            is_far = (frame - own.stop) * step > self.rules[own.label].merge_gap_seconds + _SLACK_SECONDS
            if is_far or (parts and own is not last):
                over.append(self._event(self._open.pop(own.label), seconds))
        return list(filter(None, over))

    def _event(self, own: _Stretch, seconds: float | None) -> Event | None:
        """None if it is too short or too faint."""
        rule, start, end = self.rules[own.label], own.start, own.end
        if seconds is not None:
            start, end = min(start, seconds), min(end, seconds) if own.stop < self._frames else seconds
        confidence = (own.stop_total - own.first_total) / (own.stop - own.first)
        is_long = end - start >= max(rule.min_duration_seconds - _SLACK_SECONDS, _SLACK_SECONDS)
        return (
            Event(start, end, own.label, confidence)
            if is_long and confidence >= rule.min_confidence
            else None
        )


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
        return sorted(self.follow(self.trackers(grid), self.smoothed(probabilities, grid), seconds))

    def trackers(self, grid: FrameGrid) -> list[Tracker]:
        groups = [self.rules] if self.exclusive else [{label: rule} for label, rule in self.rules.items()]
        return [Tracker(rules, grid) for rules in groups]

    def follow(self, trackers: Sequence[Tracker], smoothed: np.ndarray, seconds: float | None) -> list[Event]:
        """Give the trackers the next (frames, labels) smoothed probabilities."""
        winners = smoothed.argmax(axis=1)
        block = {
            label: (smoothed[:, column], winners == column if self.exclusive else True)
            for column, label in enumerate(self.labels)
        }
        return [event for tracker in trackers for event in tracker.accept(block, seconds)]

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
        if label not in self.curves:
            raise UserError(
                f"This model has no dev curves in which to find a target {wanted}. Give a threshold."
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
