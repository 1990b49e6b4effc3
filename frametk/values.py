"""The kinds of value that a setting can have, with their limits, and the dotted names of nested settings."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


class _Limit:
    """In `Annotated`, makes pydantic refuse a value that has a `problem`."""

    def problem(self, value: Any) -> str | None:
        """What the value must be, if it is not."""
        raise NotImplementedError

    def _checked(self, value: Any) -> Any:
        if problem := self.problem(value):
            raise ValueError(problem)
        return value

    def __get_pydantic_core_schema__(self, hint: Any, schema_of: Callable[[Any], Any]) -> Any:
        from pydantic_core import core_schema  # here, so that scoring starts without pydantic

        return core_schema.no_info_after_validator_function(self._checked, schema_of(hint))


@dataclass(frozen=True)
class Between(_Limit):
    low: float
    high: float = math.inf

    def problem(self, value: float) -> str | None:
        if self.low <= value <= self.high and math.isfinite(value):
            return None
        return f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"


class OneOf(_Limit):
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

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"PLACE.low ({self.low:g}) must not be above PLACE.high ({self.high:g}).")
