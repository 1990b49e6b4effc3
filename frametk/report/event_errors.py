"""The part of the page that tells the kinds of wrong event apart, and shows the worst place of each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median

import numpy as np

from frametk.report.close_ups import CloseUp, draw_close_up
from frametk.report.tables import Section, Table
from frametk.report.timelines import clock
from frametk.scoring.diagnosis import ERRORS, diagnose
from frametk.scoring.events import scored_events
from frametk.scoring.recordings import Annotations, Uem
from frametk.timeline import Turn

_MEANINGS = {  # each follows "events that"
    "merged": "share one detection with a neighbour",
    "split": "are detected in two or more pieces",
    "missed": "are not detected at all",
    "inserted": "are detected where there is none",
    "substituted": "are detected as another class",
    "mistimed": "start or end outside the tolerance",
}
_EXAMPLES = 4  # of each kind
_CONTEXT_EVENTS, _MOST_CONTEXT_SECONDS, _LONGEST_SECONDS = 4, 3.0, 120.0  # the context is on each side


class EventErrors:
    """Of one set."""

    def __init__(
        self,
        reference: Annotations,
        hypothesis: Annotations,
        uem: Uem | None,
        tolerance_seconds: float | None,
    ) -> None:
        sides = scored_events(reference, hypothesis, uem)
        self._diagnoses = {
            name: diagnose(true, found, tolerance_seconds) for name, (true, found) in sides.items()
        }
        self._errors: dict[str, dict[str, list[Turn]]] = {kind: {} for kind in ERRORS}  # then by recording
        lengths = defaultdict(list)
        for name, diagnosis in self._diagnoses.items():
            for event, kind in diagnosis.errors():
                self._errors[kind].setdefault(name, []).append(event)
            for event, _ in diagnosis.true:
                lengths[event.label].append(event.end - event.start)
        self._usual_seconds = {label: median(own) for label, own in lengths.items()}
        self._true_events = sum(map(len, lengths.values()))
        self.counts = {kind: sum(map(len, own.values())) for kind, own in self._errors.items()}
        self._ranked = sorted(ERRORS, key=lambda kind: -self.counts[kind])

    def finding(self) -> str:
        kind = self._ranked[0]
        if not self.counts[kind]:
            return "Every event is detected within the tolerance, and nothing else is."
        return (
            f"The commonest error is {kind} events, which {_MEANINGS[kind]}: {self.counts[kind]:,} of "
            f"{sum(self.counts.values()):,} errors, for {self._true_events:,} true events."
        )

    def table(self) -> Table:
        rows = []
        for kind in self._ranked:
            labels = Counter(event.label for own in self._errors[kind].values() for event in own)
            classes = ", ".join(f"{label} ({count:,})" for label, count in labels.most_common(3))
            rows.append([kind, f"{self.counts[kind]:,}", _MEANINGS[kind], classes])
        return Table(["error", "events", "they", "commonest classes"], rows, prose=True)

    def _event_seconds(self, event: Turn) -> float:
        return max(self._usual_seconds.get(event.label, event.end - event.start), 0.001)

    def _window(self, event: Turn) -> tuple[float, float]:
        context = min(_CONTEXT_EVENTS * self._event_seconds(event), _MOST_CONTEXT_SECONDS)
        start = max(0.0, event.start - context)
        return start, min(event.end + context, start + _LONGEST_SECONDS)

    def _close_ups(self, kind: str, audio: Mapping[str, Path]) -> list[CloseUp]:
        """The windows with most errors of the kind. No recording gives a second before each has given one."""
        places = []
        for name, events in self._errors[kind].items():
            starts, ends = np.transpose([self._window(event) for event in events])
            first, stop = np.searchsorted([event.start for event in events], [starts, ends])
            held = stop - first
            for rank in range(_EXAMPLES):
                if held[best := held.argmax()]:
                    places.append((rank, -held[best], name, events[best]))
                    held[(starts < ends[best]) & (ends > starts[best])] = 0
        close_ups = []
        for _, _, name, event in sorted(places)[:_EXAMPLES]:
            caption = f"{name} at {clock(event.start, 3)}: {event.label}"
            start, end = self._window(event)
            close_ups.append(
                draw_close_up(
                    self._diagnoses[name], start, end, caption, audio.get(name), self._event_seconds(event)
                )
            )
        return close_ups

    def section(self, audio: Mapping[str, Path]) -> Section:
        examples = [
            Section(
                f"Worst places: {kind} events",
                "",
                [],
                close_ups=self._close_ups(kind, audio),
                folded=rank > 0,
            )
            for rank, kind in enumerate(self._ranked)
            if self.counts[kind]
        ]
        return Section("What went wrong", "", [self.table()], finding=self.finding(), parts=examples)
