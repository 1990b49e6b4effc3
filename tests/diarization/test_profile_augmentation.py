from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config_of

from frametk.diarization.sond.augment import Slots, augment_profiles

DEFAULT = config_of("demo").sond
OFF = replace(
    DEFAULT,
    profile_noise=0,
    profile_blend_probability=0,
    profile_split_probability=0,
    profile_merge_probability=0,
)


def augmented(seed, speakers, settings, most=16):
    rng = np.random.default_rng(seed)
    before = Slots(np.eye(32, dtype=np.float32)[:speakers], rng.random((40, speakers)) < 0.3)
    kept = Slots(before.profiles.copy(), before.activity.copy())
    after = augment_profiles(rng, before, settings, most)
    assert all(map(np.array_equal, before, kept))
    return before, after


@given(st.integers(0, 999), st.integers(1, 6))
def test_speech_is_never_lost_and_slots_never_run_out(seed, speakers):
    before, after = augmented(
        seed, speakers, replace(DEFAULT, profile_split_probability=0.7, profile_merge_probability=0.5), most=6
    )
    assert np.array_equal(before.activity.any(axis=1), after.activity.any(axis=1))
    assert len(after.profiles) == after.activity.shape[1] <= 6
    assert np.linalg.norm(after.profiles, axis=1) == pytest.approx(1, abs=1e-5)


def test_everything_can_be_switched_off():
    assert all(map(np.array_equal, *augmented(0, 4, OFF)))


def test_a_merged_profile_has_the_labels_of_both():
    before, after = augmented(0, 4, replace(OFF, profile_merge_probability=1))
    assert len(after.profiles) == 3
    assert np.array_equal(after.activity, before.activity @ (after.profiles[:, :4] > 0).T)


def test_a_split_profile_resembles_its_source_and_is_silent():
    before, after = augmented(0, 4, replace(OFF, profile_split_probability=1))
    assert np.array_equal(after.activity, np.pad(before.activity, ((0, 0), (0, 1))))
    assert 0.8 < after.profiles[4].max() < 0.99


def test_blending_takes_a_little_of_exactly_one_other():
    _, after = augmented(0, 4, replace(OFF, profile_blend_probability=1))
    others = after.profiles[:, :4] / after.profiles.diagonal()[:, None] - np.eye(4)
    assert np.count_nonzero(others, axis=1).tolist() == [1] * 4
    assert others.max() <= 0.2 / 0.8
