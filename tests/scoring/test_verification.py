import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from frametk.scoring.identification import score_identification
from frametk.scoring.verification import ScoredTrials, all_pairs, equal_error_rate, score_trials


@given(st.integers(0, 999), st.sampled_from([1, 6]))
def test_eer_and_min_dcf_agree_with_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    same = np.arange(300) < 60
    scores = (rng.normal(size=300) + 2 * same).round(decimals)  # with one decimal, many tie
    false_alarms, hits, _ = roc_curve(same, scores, drop_intermediate=False)
    along = np.arange(len(hits))
    crossing = brentq(lambda place: np.interp(place, along, 1 - hits - false_alarms), 0, along[-1])
    found = score_trials(ScoredTrials(scores, np.zeros((300, 2), int), same))
    assert found["eer"] == pytest.approx(100 * np.interp(crossing, along, false_alarms), abs=1e-6)
    assert found["min_dcf"] == pytest.approx((0.01 * (1 - hits) + 0.99 * false_alarms).min() / 0.01)


def test_perfect_and_constant_scores():
    same = np.array([True, True, False, False])
    assert [equal_error_rate(scores, same) for scores in (same * 1.0, np.zeros(4), -1.0 * same)] == [
        0,
        0.5,
        1,
    ]


def test_all_pairs_and_an_interval_around_the_eer():
    rng = np.random.default_rng(0)
    speakers = np.arange(10).repeat(8)
    trials = all_pairs(rng.normal(size=(10, 16))[speakers] + rng.normal(size=(80, 16)), speakers)
    found = score_trials(trials)
    assert (found["trials"], found["target_trials"], found["speakers"]) == (80 * 79 // 2, 10 * 28, 10)
    assert 0 < found["eer_interval"][0] < found["eer"] < found["eer_interval"][1] < 50
    misses = np.mean(trials.scores[trials.same_speaker] <= found["eer_threshold"])
    assert 100 * misses == pytest.approx(found["eer"], abs=0.5)


def test_identification_errors_are_pooled():
    rows = [("a", "a", 10, 1), ("a", "b", 5, 4), ("b", "b", 20, 0), ("c", "c", 15, 5)]
    found = score_identification(
        [dict(zip(("speaker", "named", "chunks", "wrong_chunks"), row, strict=True)) for row in rows]
    )
    assert (found["utterance_error"], found["chunk_error"], found["confusions"]) == (25, 20, [["a", "b", 1]])
