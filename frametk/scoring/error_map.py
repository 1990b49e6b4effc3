"""Which speaker is wrong when, and why: one recording's DER, taken apart without a remainder."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from frametk.scoring.assignment import best_pairs
from frametk.scoring.pieces import Comparison, Speakers, bounds_of
from frametk.scoring.recordings import Annotations, Regions
from frametk.timeline import Span, Turn


class Outcome(IntEnum):
    SILENT = 0
    UNSCORED = 1
    CORRECT = 2
    MISS = 3
    FALSE_ALARM = 4
    CONFUSION = 5


@dataclass(frozen=True)
class Track:
    """One speaker's speech, in the stretches that have one outcome."""

    name: str
    starts: np.ndarray
    ends: np.ndarray
    outcomes: np.ndarray


def _partners(comparison: Comparison, by_name: bool) -> dict[int, int]:
    """The system speaker of each reference speaker who has one."""
    reference, hypothesis = comparison.reference, comparison.hypothesis
    if by_name:
        numbers = {name: number for number, name in enumerate(hypothesis.names)}
        return {own: numbers[name] for own, name in enumerate(reference.names) if name in numbers}
    shared = reference.shared_totals(hypothesis, comparison.seconds)
    return {
        int(own): int(other) for own, other in zip(*best_pairs(shared), strict=True) if shared[own, other]
    }


class ErrorMap:
    """Arrays hold a value for each piece of time between `edges`. Errors are counted in voices.

    With `by_name`, labels are classes of event, and each is paired with its namesake.
    """

    def __init__(
        self,
        reference: Sequence[Turn],
        hypothesis: Sequence[Turn],
        regions: Sequence[Span] | None = None,
        collar_seconds: float = 0.0,
        skip_overlap: bool = False,
        by_name: bool = False,
    ) -> None:
        comparison = Comparison(reference, hypothesis, regions, collar_seconds)
        true, found = comparison.reference, comparison.hypothesis
        self.by_name, partners = by_name, _partners(comparison, by_name)
        self.edges, self.seconds = comparison.edges, comparison.scored_seconds(skip_overlap)
        self.boundaries = np.unique(bounds_of(reference))
        self.voices = true.voices

        matched = np.minimum(true.voices, found.voices)
        self.miss, self.false_alarm = true.voices - matched, found.voices - matched
        self.confusion = matched - sum(
            true.activity(own) & found.activity(its) for own, its in partners.items()
        )

        true_tracks, unfound = self._tracks(true, found, partners, Outcome.MISS)
        backwards = {its: own for own, its in partners.items()}
        found_tracks, spurious = self._tracks(found, true, backwards, Outcome.FALSE_ALARM)
        # A reference speaker and their partner. Either may be absent.
        self.rows: list[tuple[Track | None, Track | None]] = [
            (true_tracks[own], found_tracks[partners[own]] if own in partners else None)
            for own in sorted(true_tracks, key=true.names.__getitem__)
        ]
        self.rows += [(None, track) for its, track in found_tracks.items() if its not in backwards]

        # Where one side is silent, a speech detector answers for the first voice and overlap for the others.
        missed_speech, false_speech = (
            (matched == 0) & (self.miss > 0),
            (matched == 0) & (self.false_alarm > 0),
        )
        unpaired = np.maximum(unfound, spurious)
        self.causes: dict[str, np.ndarray] = (
            {"missed_event": self.miss, "false_event": self.false_alarm, "wrong_class": self.confusion}
            if by_name
            else {
                "missed_speech": missed_speech,
                "false_speech": false_speech,
                "missed_overlap": self.miss - missed_speech,
                "false_overlap": self.false_alarm - false_speech,
                "unpaired_speaker": unpaired,
                "wrong_speaker": self.confusion - unpaired,
            }
        )

    def _tracks(
        self, side: Speakers, others: Speakers, partners: dict[int, int], surplus: Outcome
    ) -> tuple[dict[int, Track], np.ndarray]:
        """One side's tracks, and how much of the confusion falls on its speakers without a partner.

        DER counts the confused voices in a piece but does not name them. Those without a partner come first.
        """
        tracks, left, unpaired = {}, self.confusion.copy(), np.zeros_like(self.confusion)
        for own in sorted(range(side.count), key=partners.__contains__):
            active = side.activity(own)
            wrong = active & ~others.activity(partners[own]) if own in partners else active
            confused = wrong & (left > 0)
            left -= confused
            unpaired += confused & (own not in partners)
            outcomes = np.select(
                [~active, self.seconds == 0, confused, wrong],
                [Outcome.SILENT, Outcome.UNSCORED, Outcome.CONFUSION, surplus],
                Outcome.CORRECT,
            )
            changes = np.flatnonzero(np.diff(outcomes, prepend=Outcome.SILENT, append=Outcome.SILENT))
            first, stop = changes[:-1], changes[1:]
            first, stop = first[active[first]], stop[active[first]]
            tracks[own] = Track(side.names[own], self.edges[first], self.edges[stop], outcomes[first])
        return tracks, unpaired

    def elapsed(self, voices: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The scored speaker time of `voices` before each of the times."""
        if not len(self.edges):
            return np.zeros(np.shape(times))
        return np.interp(times, self.edges, np.concatenate([[0.0], np.cumsum(voices * self.seconds)]))


def error_maps(
    reference: Annotations,
    hypothesis: Annotations,
    regions: Regions,
    collar_seconds: float = 0.0,
    skip_overlap: bool = False,
    by_name: bool = False,
) -> dict[str, ErrorMap]:
    return {
        name: ErrorMap(
            reference.get(name, []), hypothesis.get(name, []), spans, collar_seconds, skip_overlap, by_name
        )
        for name, spans in regions.items()
    }
