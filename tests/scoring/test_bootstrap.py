import numpy as np
import pytest
from scipy.stats import bootstrap, norm, t

from frametk.scoring.bootstrap import Ratio, bootstrap_interval, paired_difference, ratio_intervals


def recordings(count, seed=0):
    """Seconds wrong and seconds scored, with lengths and rates that vary as real recordings' do."""
    random = np.random.default_rng(seed)
    seconds = random.uniform(60, 600, count)
    return seconds * random.beta(4, 16, count), seconds


def scipy_interval(statistic, *samples):
    count = len(samples[0])
    level = 2 * norm.cdf(t.ppf(0.975, count - 1) * np.sqrt(count / (count - 1))) - 1
    found = bootstrap(
        samples, statistic, paired=True, method="percentile", confidence_level=level, random_state=1
    )
    return list(found.confidence_interval)


def pooled(wrong, seconds, axis=-1):
    return wrong.sum(axis) / seconds.sum(axis)


@pytest.mark.parametrize("count", [16, 700])  # the second takes several blocks of draws
def test_intervals_equal_scipys(count):
    wrong, seconds = recordings(count)
    expected = scipy_interval(pooled, wrong, seconds)
    interval = ratio_intervals({"der": Ratio.of(wrong, seconds)})["der"]
    assert interval == pytest.approx(expected, abs=0.04 * (expected[1] - expected[0]))
    general = bootstrap_interval(lambda times: times @ wrong / (times @ seconds), count)
    assert general == pytest.approx(interval)


def test_pairing_finds_a_gain_that_the_two_intervals_hide():
    wrong, seconds = recordings(16)
    better = wrong * np.random.default_rng(1).uniform(0.9, 1.0, 16)
    first, second = Ratio.of(wrong, seconds), Ratio.of(better, seconds)
    apart = ratio_intervals({"first": first, "second": second})
    assert apart["second"][1] > apart["first"][0]
    difference, interval = paired_difference(first, second)
    assert difference == pytest.approx(pooled(better - wrong, seconds))
    assert interval == pytest.approx(scipy_interval(pooled, better - wrong, seconds), abs=3e-4)
    assert interval[1] < 0


@pytest.mark.parametrize("count", [5, 16, 50])
def test_the_interval_holds_the_truth_about_as_often_as_it_claims(count):
    intervals = [ratio_intervals({"": Ratio.of(*recordings(count, seed))})[""] for seed in range(1000)]
    assert 0.9 < np.mean([low <= 0.2 <= high for low, high in intervals]) < 0.97


def test_a_macro_average_skips_the_classes_that_do_not_occur():
    ratio = Ratio(np.array([[1.0, 0.0], [3.0, 1.0]]), np.array([[4.0, 0.0], [4.0, 1.0]]))
    assert ratio.weighted(np.array([[1, 1], [2, 0]])).tolist() == [0.75, 0.25]


def test_what_cannot_be_resampled_has_no_interval():
    assert ratio_intervals({"one": Ratio.of([1], [2])}) == {"one": None}
    assert bootstrap_interval(np.sum, 1) is None
    silent = Ratio.of([1, 0], [0, 0])
    assert (silent.value, ratio_intervals({"silent": silent})) == (None, {"silent": None})
    assert paired_difference(silent, silent) == (None, None)
