"""A set's errors, grouped in the ways that tell what to improve."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from frametk.scoring.der import DiarizationErrors
from frametk.scoring.error_map import ErrorMap, Outcome

_VOICES = ("0", "1", "2", "3 or more")
_TURN_SECONDS = (0.5, 1, 2, 5, 10)
_DISTANCE_SECONDS = (0.1, 0.25, 0.5, 1)
STRETCH_SECONDS = 8.0
_CONTEXT_SECONDS = 1.0  # of a stretch, on each side of the errors that it was chosen for


def _ranges(limits: Sequence[float]) -> list[str]:
    inner = [f"{low:g} to {high:g} s" for low, high in pairwise(limits)]
    return [f"under {limits[0]:g} s", *inner, f"{limits[-1]:g} s or more"]


def _columns(errors: ErrorMap) -> list[np.ndarray]:
    """In the order of the fields of DiarizationErrors, as the columns below are."""
    return [errors.voices, errors.miss, errors.false_alarm, errors.confusion]


def _by_voices(errors: ErrorMap) -> np.ndarray:
    groups = np.minimum(errors.voices, len(_VOICES) - 1)
    return np.transpose([np.bincount(groups, own * errors.seconds, len(_VOICES)) for own in _columns(errors)])


def _by_turn_length(errors: ErrorMap) -> np.ndarray:
    """A speaker's turns that touch or overlap are one. False alarms belong to no turn."""
    table = np.zeros((len(_TURN_SECONDS) + 1, 4))
    for track in filter(None, (true for true, _ in errors.rows)):
        seconds = track.ends - track.starts
        turns = np.cumsum(track.starts > np.append(-np.inf, track.ends[:-1])) - 1
        groups = np.digitize(np.bincount(turns, seconds).round(6), _TURN_SECONDS)[turns]
        np.add.at(table[:, 0], groups, seconds * (track.outcomes != Outcome.UNSCORED))
        np.add.at(table[:, 1], groups, seconds * (track.outcomes == Outcome.MISS))
        np.add.at(table[:, 3], groups, seconds * (track.outcomes == Outcome.CONFUSION))
    return table


def _by_distance(errors: ErrorMap) -> np.ndarray:
    """From the nearest start or end of any reference turn."""
    boundaries = errors.boundaries
    halfway = (boundaries[1:] + boundaries[:-1]) / 2
    reach = np.array(_DISTANCE_SECONDS)[:, None]
    starts = np.maximum(boundaries - reach, np.append(-np.inf, halfway))
    ends = np.minimum(boundaries + reach, np.append(halfway, np.inf))
    columns = []
    for own in _columns(errors):
        within = (errors.elapsed(own, ends) - errors.elapsed(own, starts)).sum(axis=1)
        columns.append(np.diff(within, prepend=0, append=own @ errors.seconds))
    return np.transpose(columns)


def _rows(names: Sequence[str], tables: Sequence[np.ndarray]) -> dict[str, dict[str, float]]:
    total = np.sum(tables, axis=0).round(6).clip(min=0).tolist()
    return {name: asdict(DiarizationErrors(*row)) for name, row in zip(names, total, strict=True)}


def totals(errors: ErrorMap) -> DiarizationErrors:
    return DiarizationErrors(*(round(float(own @ errors.seconds), 6) for own in _columns(errors)))


def break_down(maps: Collection[ErrorMap]) -> dict[str, Any]:
    """Seconds of speaker time, as one object that JSON can hold."""
    causes: Counter[str] = Counter()
    for errors in maps:
        causes.update({cause: float(voices @ errors.seconds) for cause, voices in errors.causes.items()})
    return {
        "total": asdict(sum(map(totals, maps), DiarizationErrors())),
        "by_cause": {cause: round(seconds, 6) for cause, seconds in causes.items()},
        "by_voices": _rows(_VOICES, [_by_voices(errors) for errors in maps]),
        "by_turn_length": _rows(_ranges(_TURN_SECONDS), [_by_turn_length(errors) for errors in maps]),
        "by_distance": _rows(_ranges(_DISTANCE_SECONDS), [_by_distance(errors) for errors in maps]),
    }


@dataclass(frozen=True)
class Stretch:
    recording: str
    start: float
    end: float
    wrong_seconds: float  # of the cause that it shows


def _worst_in(recording: str, errors: ErrorMap, cause: str, count: int) -> list[Stretch]:
    """Worst first, and with their errors apart from each other."""
    voices = errors.causes[cause]
    pieces = np.flatnonzero(voices * errors.seconds > 1e-6)
    starts, ends = errors.edges[pieces], errors.edges[pieces + 1]
    core = STRETCH_SECONDS - 2 * _CONTEXT_SECONDS
    wrong = errors.elapsed(voices, starts + core) - errors.elapsed(voices, starts)
    stretches: list[Stretch] = []
    while len(stretches) < count and wrong.any():
        first = starts[wrong.argmax()]
        last = min(first + core, ends[starts < first + core][-1])
        start = max(0.0, float(first + last - STRETCH_SECONDS) / 2)
        before, after = errors.elapsed(voices, np.array([start, start + STRETCH_SECONDS]))
        stretches.append(Stretch(recording, start, start + STRETCH_SECONDS, float(after - before)))
        wrong[(starts + core > start) & (starts < start + STRETCH_SECONDS)] = 0
    return stretches


def worst_stretches(maps: Mapping[str, ErrorMap], cause: str, count: int) -> list[Stretch]:
    """The stretches with most error of one cause. No recording gives a second before each has given one."""
    ranked = [
        (rank, stretch)
        for recording, errors in maps.items()
        for rank, stretch in enumerate(_worst_in(recording, errors, cause, count))
    ]
    ranked.sort(key=lambda entry: (entry[0], -entry[1].wrong_seconds))
    return sorted((stretch for _, stretch in ranked[:count]), key=lambda stretch: -stretch.wrong_seconds)
