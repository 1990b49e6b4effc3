"""`pytest -s -m slow tests/scoring/test_seeds.py` prints the table of docs/scoring.md."""

import numpy as np
import pytest
from scipy.stats import ttest_ind, ttest_rel

from frametk.scoring.bootstrap import Ratio, paired_difference
from frametk.scoring.seeds import mean_difference

# The deviation of an error rate that is due to a system's seed, its fit to a recording, and the two together.
CAUSES = {"seeds": (2, 0.2, 0.2), "recordings": (0.05, 4, 0.2), "luck": (0.05, 0.2, 4), "all": (1, 3, 3)}


def trial(number, cause, seeds, recordings=16):
    """Two systems whose true difference is 1."""
    random, (seed, fit, luck) = np.random.default_rng(number), CAUSES[cause]
    seconds, hardness = random.uniform(60, 600, recordings), 100 * random.beta(4, 16, recordings)
    sides = [
        hardness
        + worse
        + random.normal(0, seed, (seeds, 1))
        + random.normal(0, fit, recordings)
        + random.normal(0, luck, (seeds, recordings))
        for worse in (0, 1)
    ]
    return [[Ratio.of(rates * seconds, seconds) for rates in side] for side in sides]


def coverage(intervals):
    return np.mean([low <= 1 <= high for _, (low, high) in intervals])


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize(
    ("seeds", "same_seeds", "trials"),
    [(3, False, 200)]
    + [pytest.param(n, same, 1000, marks=pytest.mark.slow) for n in (2, 3, 5) for same in (False, True)],
)
def test_the_interval_holds_the_truth_whatever_causes_the_spread(cause, seeds, same_seeds, trials):
    sides = [trial(number, cause, seeds) for number in range(trials)]
    held = coverage(mean_difference(*own, same_seeds) for own in sides)
    alone = coverage(paired_difference(a[0], b[0]) for a, b in sides)
    print(f"| {cause} | {seeds} seeds | paired: {same_seeds} | {held:.1%} | one seed: {alone:.1%} |")
    assert 0.92 <= held <= (1 if seeds == 2 else 0.995)
    assert alone < 0.3 or cause != "seeds"


@pytest.mark.parametrize(("same_seeds", "oracle"), [(False, ttest_ind), (True, ttest_rel)])
def test_with_like_recordings_it_is_the_t_interval(same_seeds, oracle):
    a, b = [10.0, 12, 17], [11.5, 13, 19]
    sides = ([Ratio.of([value] * 8, [1] * 8) for value in side] for side in (a, b))
    expected = oracle(b, a, **{} if same_seeds else {"equal_var": False}).confidence_interval()
    assert mean_difference(*sides, same_seeds) == (pytest.approx(1.5), pytest.approx(list(expected)))


def test_one_seed_a_side_gives_the_paired_bootstrap():
    (a,), (b,) = trial(0, "all", 1)
    assert mean_difference([a], [b]) == paired_difference(a, b)


def test_what_cannot_be_resampled_has_no_interval():
    assert mean_difference([Ratio.of([1], [2]), Ratio.of([2], [2])], [Ratio.of([2], [2])]) == (0.25, None)
    assert mean_difference([Ratio.of([1, 0], [0, 0])] * 2, [Ratio.of([1, 1], [2, 2])]) == (None, None)
