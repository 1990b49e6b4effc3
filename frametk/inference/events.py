"""From frame probabilities to timed events."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from frametk.errors import UserError
from frametk.inference.evidence import smooth
from frametk.inference.manifest import checked
from frametk.progress import say
from frametk.settings import Detect
from frametk.settings.values import Between, Share
from frametk.timeline import FrameGrid, Turn, runs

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
    threshold: float
    precision: float
    recall: float
    f1: float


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
        stretches = runs((smoothed >= self.threshold) & allowed)
        if not len(stretches):
            return []
        gaps = (stretches[1:, 0] - stretches[:-1, 1]) * grid.step_seconds
        apart = gaps > self.merge_gap_seconds + _SLACK_SECONDS
        firsts, stops = stretches[np.append(True, apart), 0], stretches[np.append(apart, True), 1]
        sums = np.append(0, np.cumsum(smoothed, dtype=np.float64))
        confidences = (sums[stops] - sums[firsts]) / (stops - firsts)
        edges = grid.edges(len(smoothed), seconds)
        durations = edges[stops] - edges[firsts]
        kept = (durations >= max(self.min_duration_seconds - _SLACK_SECONDS, _SLACK_SECONDS)) & (
            confidences >= self.min_confidence
        )
        columns = (edges[firsts[kept]].tolist(), edges[stops[kept]].tolist(), confidences[kept].tolist())
        return [Event(start, end, label, confidence) for start, end, confidence in zip(*columns, strict=True)]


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
        smoothed = self.smoothed(probabilities, grid)
        winners = smoothed.argmax(axis=1)
        events = []
        for label, rule in self.rules.items():
            column = self.labels.index(label)
            events += rule.events(
                smoothed[:, column], winners == column if self.exclusive else True, label, grid, seconds
            )
        return sorted(events)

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
