import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from frametk.scoring.assignment import best_pairs


@pytest.mark.parametrize("with_ties", [False, True])
def test_the_total_gain_equals_scipys(with_ties):
    random = np.random.default_rng(0)
    for shape in itertools.product([0, 1, 2, 3, 5, 8, 21], repeat=2):
        gain = random.integers(0, 3, shape).astype(float) if with_ties else random.normal(size=shape)
        rows, columns = best_pairs(gain)
        assert len(set(rows)) == len(set(columns)) == min(shape)
        assert gain[rows, columns].sum() == pytest.approx(
            gain[linear_sum_assignment(gain, maximize=True)].sum()
        )
