import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from strategies import turns_on_a_grid
from support import RATE, frontend_settings

from frametk.audio import read_audio
from frametk.errors import UserError
from frametk.timeline import FrameGrid, Turn, spans_with_voices, total_seconds

turns = st.lists(turns_on_a_grid(100, (0, 300), (0, 100), "abc"), max_size=8)


def test_a_kaldi_frame_is_centred_at_12_5_ms_plus_10_ms_a_frame():
    assert frontend_settings().grid.centres(3) == pytest.approx([0.0125, 0.0225, 0.0325])


def test_an_interval_holds_a_centre_on_its_start_but_not_on_its_end():
    active = FrameGrid(0.01, 0.0125).activity([Turn(0.0725, 0.0925, "a")], ["a"], 12)
    assert np.flatnonzero(active).tolist() == [6, 7]


@given(turns)
def test_activity_equals_asking_each_centre(turns):
    grid = FrameGrid(0.04, 0.0125)
    expected = [
        [any(t.start <= c < t.end and t.label == label for t in turns) for label in "abc"]
        for c in grid.centres(110)
    ]
    assert grid.activity(turns, "abc", 110).tolist() == expected


@given(st.lists(st.booleans(), min_size=1, max_size=50))
def test_frames_survive_the_trip_through_seconds(frames):
    grid, activity = FrameGrid(0.04, 0.0125), np.array(frames)[:, None]
    seconds = grid.centres(len(frames))[-1] + 0.0125
    found = grid.turns(activity, ["a"], seconds)
    assert (grid.activity(found, ["a"], len(frames)) == activity).all()
    assert all(0 <= turn.start < turn.end <= seconds for turn in found)


@given(turns, st.integers(1, 3))
def test_voice_counts_equal_counting_on_a_fine_grid(turns, voices):
    counts = FrameGrid(0.01, 0.005).activity(turns, "abc", 400).sum(axis=1)
    assert total_seconds(spans_with_voices(turns, voices)) == pytest.approx((counts >= voices).sum() / 100)


@pytest.mark.parametrize(
    ("rate", "channels", "name"), [(8000, 1, "a.wav"), (44100, 2, "a.flac"), (48000, 2, "a.MP3")]
)
def test_audio_keeps_its_times_at_any_rate(tmp_path, rate, channels, name):
    samples = np.zeros((30 * rate, channels))
    samples[25 * rate, -1] = 0.9
    soundfile.write(tmp_path / name, samples, rate)
    read = read_audio(tmp_path / name, RATE)
    assert len(read) == pytest.approx(30 * RATE, abs=2)
    assert np.abs(read).argmax() == pytest.approx(25 * RATE, abs=2)


def test_samples_that_are_not_numbers_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.array([0, np.nan]), RATE, "FLOAT")
    with pytest.raises(UserError, match=r"a\.wav.*NaN"):
        read_audio(tmp_path / "a.wav", RATE)
