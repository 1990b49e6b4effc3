"""The search that tunes decoding on dev."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

Settings = TypeVar("Settings", bound=Any)


def coordinate_search(
    start: Settings,
    candidates: Mapping[str, Sequence[Any]],
    cost: Callable[[Settings], float],
    least_gain: float,
    rounds: int = 2,
) -> Settings:
    """Change one field of a frozen dataclass at a time. A gain under `least_gain` is taken as dev's noise."""
    known_cost = functools.cache(cost)
    best = start
    for _ in range(rounds):
        for name, values in candidates.items():
            rival = min((replace(best, **{name: value}) for value in values), key=known_cost, default=best)
            if known_cost(rival) < known_cost(best) - least_gain:
                best = rival
    return best


def drawn_back(
    best: Settings,
    start: Settings,
    candidates: Mapping[str, Sequence[float]],
    costs: Callable[[Settings], np.ndarray],
) -> Settings:
    """Each field at the value nearest to its start that costs at most a standard error more than the best.

    `costs` gives one for each recording. A gain that they do not agree on seldom carries over to others.
    """
    for name, values in candidates.items():
        usual, tuned = getattr(start, name), getattr(best, name)
        between = (value for value in values if min(usual, tuned) <= value <= max(usual, tuned))
        for _, value in sorted((abs(value - usual), value) for value in between):
            rival = replace(best, **{name: value})
            losses = costs(rival) - costs(best)
            if len(losses) > 1 and losses.sum() <= losses.std(ddof=1) * len(losses) ** 0.5:
                best = rival
                break
    return best
