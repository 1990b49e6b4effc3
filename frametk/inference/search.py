"""The search that tunes decoding on dev."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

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
