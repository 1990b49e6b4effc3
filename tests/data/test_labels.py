import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, frontend_settings

from frametk.audio import write_audio
from frametk.data.frame_arrays import read_frame_array
from frametk.data.labels import at_times, fit_length, frame_activity
from frametk.data.settings import Labels
from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.powerset import PowerSet
from frametk.scoring.der import diarization_errors
from frametk.simulation.turn_taking import draw_turns
from frametk.timeline import FrameGrid, Turn, labels_of


def test_the_default_power_set_has_2517_classes_in_bitmask_order():
    coding = PowerSet(16, 4)
    assert len(coding) == 2517
    assert (coding.members @ (1 << np.arange(16))).tolist() == [
        m for m in range(1 << 16) if m.bit_count() <= 4
    ]


@given(st.integers(1, 21), st.integers(1, 4), st.integers(0, 99))
def test_power_set_round_trip_keeps_as_many_voices_as_fit(speakers, overlap, seed):
    coding, activity = PowerSet(speakers, overlap), np.random.default_rng(seed).random((50, speakers)) < 0.2
    decoded = coding.decode(coding.encode(activity))
    assert (decoded <= activity).all()
    assert (decoded.sum(axis=1) == np.minimum(activity.sum(axis=1), overlap)).all()


@pytest.mark.parametrize("method", ["centre", "majority"])
@pytest.mark.parametrize(("lfr_m", "lfr_n"), [(1, 1), (4, 2), (5, 3), (7, 6)])
@pytest.mark.parametrize("stride", [1, 2, 4, 8])
def test_the_reference_survives_label_building_and_decoding(method, lfr_m, lfr_n, stride):
    reference = draw_turns(np.random.default_rng(0), 120, speakers=4)
    extractor, speakers = FeatureExtractor(frontend_settings(lfr_m=lfr_m, lfr_n=lfr_n)), labels_of(reference)
    frames = -(-extractor.settings.frames_in(120 * RATE) // lfr_n)
    activity = frame_activity(reference, speakers, extractor.grid, frames, Labels(method, 0.032))
    grid, coding = extractor.grid.strided(stride), PowerSet(4, 4)
    classes = coding.encode(at_times(activity, extractor.grid, grid.centres(-(-frames // stride))))
    decoded = grid.turns(coding.decode(classes), speakers, 120)
    # Every error lies within half a frame of a boundary, and all of them come to little.
    assert (
        diarization_errors(reference, decoded, collar_seconds=grid.step_seconds / 2 + 0.002).percentages()[
            "der"
        ]
        < 0.15
    )
    assert diarization_errors(reference, decoded).percentages()["der"] < 20 * grid.step_seconds


def test_a_majority_must_be_strict_and_ignores_the_centre():
    grid = FrameGrid(0.1, 0.05)
    turns = [Turn(0.04, 0.06, "a"), Turn(0.1, 0.14, "a"), Turn(0.16, 0.2, "a")]
    assert frame_activity(turns, ["a"], grid, 2, Labels("centre", 0.1))[:, 0].tolist() == [True, False]
    assert frame_activity(turns, ["a"], grid, 2, Labels("majority", 0.1))[:, 0].tolist() == [False, True]


def test_lengths_may_differ_by_two_frames():
    assert fit_length(np.array([1, 2]), 4, "a").tolist() == [1, 2, 2, 2]
    with pytest.raises(UserError, match=r"2 frames of labels.*5 frames of features"):
        fit_length(np.array([1, 2]), 5, "a")


@pytest.mark.parametrize("one_hot", [False, True])
def test_ready_frame_arrays_give_back_the_same_frames(tmp_path, one_hot):
    write_audio(tmp_path / "a.wav", np.zeros(RATE), RATE)
    (tmp_path / "classes.txt").write_text("Background\ndog bark\ncat\n")
    classes, settings = np.random.default_rng(0).integers(3, size=100), frontend_settings()
    np.save(tmp_path / "a.npy", np.eye(3)[classes] if one_hot else classes)
    turns = read_frame_array(tmp_path / "a.npy", tmp_path / "a.wav", settings, None)
    assert (settings.grid.activity(turns, ["dog bark", "cat"], 98) @ [1, 2] == classes[:98]).all()


@pytest.mark.parametrize(
    "array", [np.full(98, 2), np.full(98, 0.5), np.zeros(125), np.array([{}] * 98), np.zeros((98, 3))]
)
def test_bad_frame_arrays_are_refused(tmp_path, array):
    write_audio(tmp_path / "a.wav", np.zeros(RATE), RATE)
    (tmp_path / "classes.txt").write_text("background\ndog\n")
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=r"a\.npy"):
        read_frame_array(tmp_path / "a.npy", tmp_path / "a.wav", frontend_settings(), None)
