"""What became of each true event, and what each detection stands for."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from frametk.scoring.events import matches
from frametk.timeline import Turn

ERRORS = ("merged", "split", "missed", "inserted", "substituted", "mistimed")
_NEAR_SECONDS = 0.2  # a detection that starts this near to an event of its class is that event, mistimed


class Judged(NamedTuple):
    event: Turn
    outcome: str  # "correct", or one of ERRORS


class Diagnosis(NamedTuple):
    """Of one recording, in time order."""

    true: list[Judged]
    found: list[Judged]

    def errors(self) -> list[Judged]:
        """Each error once: the true events that are not correct, and the detections that stand for none."""
        inserted = [own for own in self.found if own.outcome == "inserted"]
        return sorted([*(own for own in self.true if own.outcome != "correct"), *inserted])


def _shared(first: Turn, second: Turn) -> float:
    return min(first.end, second.end) - max(first.start, second.start)


def _covers(first: Turn, second: Turn) -> bool:
    """Whether half of the shorter one lies in the other."""
    return 2 * _shared(first, second) >= min(first.end - first.start, second.end - second.start)


class _Judge:
    """Events are known by their indices. `true` and `found` hold the outcomes so far, and the first stands."""

    def __init__(self, reference: Sequence[Turn], hypothesis: Sequence[Turn]) -> None:
        self.reference, self.hypothesis = reference, hypothesis
        self.true: dict[int, str] = {}
        self.found: dict[int, str] = {}
        self.stands_for: dict[int, int] = {}  # the true event of each mistimed detection

    def meeting(self, rows: Sequence[int], columns: Sequence[int]) -> Iterator[tuple[int, int]]:
        """The true and detected events that overlap: those of which one starts inside the other."""
        true, found = [self.reference[i] for i in rows], [self.hypothesis[j] for j in columns]
        for i, (start, end, _) in zip(rows, true, strict=True):
            yield from ((i, j) for j in columns[bisect_left(found, (start,)) : bisect_left(found, (end,))])
        for j, (start, end, _) in zip(columns, found, strict=True):
            first = bisect_right(true, start, key=lambda event: event.start)
            yield from ((i, j) for i in rows[first : bisect_left(true, (end,))])

    def give(self, outcome: str, i: int, j: int) -> None:
        self.true.setdefault(i, outcome)
        self.found.setdefault(j, outcome)

    def give_if_free(self, outcome: str, i: int, j: int) -> None:
        if i not in self.true and j not in self.found:
            self.give(outcome, i, j)
            if outcome == "mistimed":
                self.stands_for[j] = i

    def within_class(self, rows: list[int], columns: list[int], tolerance_seconds: float | None) -> None:
        spans = [self.reference[i][:2] for i in rows], [self.hypothesis[j][:2] for j in columns]
        hits = {rows[i]: columns[j] for i, j in matches(*spans, tolerance_seconds).items()}
        taken = set(hits.values())
        # Two hits that overlap each other are no merge and no split.
        pairs = [(i, j) for i, j in self.meeting(rows, columns) if i not in hits or j not in taken]
        links = [*hits.items(), *((i, j) for i, j in pairs if _covers(self.reference[i], self.hypothesis[j]))]
        pieces, held = Counter(i for i, _ in links), Counter(j for _, j in links)
        for i, j in links:
            if held[j] > 1:
                self.give("merged", i, j)
        for i, j in links:
            if pieces[i] > 1:
                self.give("split", i, j)
        for i, j in hits.items():
            self.give("correct", i, j)
        for i, j in [*links, *pairs]:
            self.give_if_free("mistimed", i, j)

    def across_classes(self) -> None:
        rows = [i for i in range(len(self.reference)) if i not in self.true]
        columns = [j for j in range(len(self.hypothesis)) if j not in self.found or j in self.stands_for]
        for i, j in self.meeting(rows, columns):
            if i not in self.true and _covers(self.reference[i], self.hypothesis[j]):
                if j not in self.stands_for:
                    self.give("substituted", i, j)
                elif _shared(self.reference[i], self.reference[own := self.stands_for[j]]) < 1e-6:
                    self.true[i] = self.true[own] = self.found[j] = "merged"  # it ran on over a neighbour

    def nearby(self, rows: list[int], columns: list[int]) -> None:
        starts = [self.hypothesis[j].start for j in columns]
        for i in (i for i in rows if i not in self.true):
            start = self.reference[i].start
            near = columns[
                bisect_left(starts, start - _NEAR_SECONDS) : bisect_right(starts, start + _NEAR_SECONDS)
            ]
            for _, j in sorted((abs(self.hypothesis[j].start - start), j) for j in near):
                self.give_if_free("mistimed", i, j)


def diagnose(
    reference: Sequence[Turn], hypothesis: Sequence[Turn], tolerance_seconds: float | None = None
) -> Diagnosis:
    """Of one recording's sorted events. docs/report.md gives the rules."""
    classes: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((reference, hypothesis)):
        for index, event in enumerate(events):
            classes[event.label][side].append(index)
    judge = _Judge(reference, hypothesis)
    for rows, columns in classes.values():
        judge.within_class(rows, columns, tolerance_seconds)
    judge.across_classes()
    for rows, columns in classes.values():
        judge.nearby(rows, columns)
    return Diagnosis(
        [Judged(event, judge.true.get(i, "missed")) for i, event in enumerate(reference)],
        [Judged(event, judge.found.get(j, "inserted")) for j, event in enumerate(hypothesis)],
    )
