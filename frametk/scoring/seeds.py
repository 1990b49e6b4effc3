"""The difference between two systems that were each trained with several seeds."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from frametk.scoring.bootstrap import Interval, Ratio, expanded_percentiles, resampled


def _seed_margin(groups: Sequence[np.ndarray], units: int) -> float:
    """Half of Welch's interval for a sum of means. Each group is (seeds, 1 + draws): the figure, then resampled."""
    seeds = np.array([len(own) for own in groups])
    variances = np.array([own[:, 0].var(ddof=1) for own in groups]) / seeds
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (seeds - 1)).sum()
    # A seed's luck with single recordings is in the bootstrap already, and must not count twice.
    luck = sum(np.nanmean((own[:, 1:] - own[:, :1]).var(axis=0, ddof=1)) / len(own) for own in groups)
    counted = stdtrit(units - 1, 0.975) ** 2 * luck * units / (units - 1)
    return max(0.0, stdtrit(freedom, 0.975) ** 2 * variances.sum() - counted) ** 0.5


def mean_difference(
    first: Sequence[Ratio], second: Sequence[Ratio], same_seeds: bool = False
) -> tuple[float | None, Interval]:
    """The mean of `second` minus that of `first`, with a 95% interval over both recordings and seeds.

    With `same_seeds` the two are paired in order, since runs with one seed can share their trained models.
    """
    ratios = [*first, *second]
    if None in (values := [ratio.value for ratio in ratios]):
        return None, None
    a, b = np.split(np.column_stack([np.array(values), resampled(ratios)]), [len(first)])
    difference, *draws = b.mean(axis=0) - a.mean(axis=0)
    if not (interval := expanded_percentiles(np.array(draws), ratios[0].units)):
        return float(difference), None
    groups = [own for own in ([b - a] if same_seeds else [a, b]) if len(own) > 1]
    if margin := _seed_margin(groups, ratios[0].units):
        interval = (difference + np.hypot(np.subtract(interval, difference), margin) * [-1, 1]).tolist()
    return float(difference), interval
