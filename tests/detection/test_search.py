from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from frametk.detection.search import drawn_back


@dataclass(frozen=True)
class Knob:
    value: float


def chosen(costs, best=0.2):
    return drawn_back(Knob(best), Knob(0.5), {"value": list(costs)}, lambda k: np.array(costs[k.value])).value


@pytest.mark.parametrize(
    ("costs", "value"),
    [
        ({0.2: [1, 1, 1], 0.3: [2, 2, 2], 0.5: [3, 3, 3]}, 0.2),  # every recording gains
        ({0.2: [1, 9, 9], 0.3: [6, 7, 7], 0.5: [12, 5, 5]}, 0.5),  # one gains, and the others lose
        ({0.2: [1, 5, 3], 0.3: [3, 4, 3], 0.5: [9, 9, 9]}, 0.3),  # they agree on part of the way
        ({0.2: [1, 1], 0.5: [5, 5], 0.6: [1, 1]}, 0.2),  # never past the start
        ({0.2: [1], 0.5: [2]}, 0.2),  # one recording has no standard error
    ],
)
def test_a_value_moves_only_as_far_as_the_recordings_agree(costs, value):
    assert chosen(costs) == value


@given(st.integers(2, 20), st.integers(0, 1000))
def test_the_rule_is_a_paired_t_of_one(recordings, seed):
    tuned, usual = np.random.default_rng(seed).normal([[10], [10.5]], size=(2, recordings))
    assert chosen({0.2: tuned, 0.5: usual}) == (0.2 if ttest_rel(usual, tuned).statistic > 1 else 0.5)
