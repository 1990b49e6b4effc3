"""The kinds of value that a setting can have, with their limits."""

import math
from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Between:
    low: float
    high: float = math.inf

    def problem(self, value: float) -> str | None:
        if self.low <= value <= self.high and math.isfinite(value):
            return None
        return f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"


class OneOf:
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def problem(self, value: str) -> str | None:
        return None if value in self.choices else "one of " + ", ".join(self.choices)


Count = Annotated[int, Between(1)]
Natural = Annotated[int, Between(0)]
Share = Annotated[float, Between(0, 1)]
NonNegative = Annotated[float, Between(0)]
Seconds = Annotated[float, Between(0.001, 36000)]
Speed = Annotated[float, Between(0.5, 2)]


@dataclass
class Range:
    """A value drawn uniformly."""

    low: float
    high: float
