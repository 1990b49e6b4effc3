"""95% bootstrap intervals, which resample whole units such as recordings or speakers.

Errors within a unit depend on each other, so resampling frames or trials would give far too narrow an interval.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

Interval = list[float] | None  # low and high, as JSON holds them; None where there is nothing to resample

DRAWS = 2000
FEW_UNITS = 6  # with fewer, the resamples are too alike for an interval to be trusted
_COUNTS_AT_ONCE = 1 << 20


def _times_drawn(units: int, draws: int) -> Iterator[np.ndarray]:
    """Blocks of (draws, units): how often each unit is in each resample. The same on every call."""
    random, block = np.random.default_rng(0), max(1, _COUNTS_AT_ONCE // units)
    for first in range(0, draws, block):
        size = min(block, draws - first)
        drawn = random.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
        yield np.bincount(drawn.ravel(), minlength=size * units).reshape(size, units).astype(float)


def expanded_percentiles(values: np.ndarray, units: int) -> Interval:
    """The middle 95% of the resamples is too narrow for few units, so go out as far as a t interval would."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return None
    z, freedom = NormalDist().inv_cdf(0.975), units - 1
    # Student's quantile as a series, since importing scipy takes longer than scoring a corpus.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    tail = NormalDist().cdf(-t * (units / freedom) ** 0.5)
    return np.quantile(defined, [tail, 1 - tail]).tolist()


def bootstrap_interval(statistic: Callable[[np.ndarray], float], units: int, draws: int = DRAWS) -> Interval:
    """The interval of any statistic, which receives (units,) weights: how often each unit was drawn.

    It returns NaN for a resample on which it is undefined, and that one is left out.
    """
    if units < 2:
        return None
    values = [statistic(weights) for block in _times_drawn(units, draws) for weights in block]
    return expanded_percentiles(np.array(values), units)


@dataclass(frozen=True)
class Ratio:
    """A figure that is a sum over units divided by another, as DER, JER and F1 are.

    Both arrays are (units, classes), and may be sparse. With several classes, the figure is the mean over
    those that occur.
    """

    parts: np.ndarray
    wholes: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[float] | np.ndarray, wholes: Sequence[float] | np.ndarray) -> "Ratio":
        """From one number of each for every unit."""
        return cls(np.array(parts, float)[:, None], np.array(wholes, float)[:, None])

    @property
    def units(self) -> int:
        return self.parts.shape[0]

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The figure under each of (draws, units) weights, or NaN where there is nothing to divide by."""
        parts, wholes = weights @ self.parts, weights @ self.wholes
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(wholes > 0, parts / wholes, 0).sum(axis=1) / (wholes > 0).sum(axis=1)

    @property
    def value(self) -> float | None:
        value = self.weighted(np.ones((1, self.units)))[0]
        return None if np.isnan(value) else float(value)


def resampled(ratios: Sequence[Ratio]) -> np.ndarray:
    """(ratios, draws) values on the same resamples."""
    units = ratios[0].units
    if units < 2:
        return np.empty((len(ratios), 0))
    return np.hstack([[ratio.weighted(block) for ratio in ratios] for block in _times_drawn(units, DRAWS)])


def ratio_intervals(ratios: Mapping[str, Ratio]) -> dict[str, Interval]:
    draws = dict(zip(ratios, resampled(list(ratios.values())), strict=True))
    return {name: expanded_percentiles(draws[name], ratio.units) for name, ratio in ratios.items()}


def paired_difference(first: Ratio, second: Ratio) -> tuple[float | None, Interval]:
    """`second` minus `first`, and its interval. Row i of both must be the same unit."""
    if first.value is None or second.value is None:
        return None, None
    before, after = resampled([first, second])
    return second.value - first.value, expanded_percentiles(after - before, first.units)
