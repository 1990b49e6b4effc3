import numpy as np
import pytest
import soundfile
import soxr
from support import DATA, RATE, needs_data

from frametk.audio import audio_info, find_audio, read_audio
from frametk.data.copies import find_copies
from frametk.data.corpus import Recording


def bursts(seed):
    """Another seed gives another sound with the same loudness throughout."""
    loudness = np.repeat(np.random.default_rng(0).uniform(0, 1, 16) ** 3, RATE // 2)
    return np.random.default_rng(seed).normal(0, 0.1, len(loudness)) * loudness


def saved(path, samples, rate=RATE):
    soundfile.write(path, soxr.resample(samples, RATE, rate), rate)
    return Recording(path.name, path, [], audio_info(path).seconds)


def names(recordings):
    return sorted(sorted(each.id for each in pair) for pair in find_copies(recordings, 1))


@pytest.mark.parametrize(
    ("name", "rate", "gain", "delay"),
    [("b.mp3", RATE, 1, 0), ("b.mp3", 44100, 1, 1105), ("b.ogg", RATE, 1, 0), ("b.wav", 8000, -0.2, 0)],
)
def test_a_changed_copy_is_found(tmp_path, name, rate, gain, delay):
    copy = saved(tmp_path / name, np.pad(gain * bursts(1), (delay * RATE // rate, 0)), rate)
    other = saved(tmp_path / "other.wav", bursts(2)[::-1])
    assert names([saved(tmp_path / "a.wav", bursts(1)), other, copy]) == [["a.wav", name]]


def test_one_rhythm_one_tone_or_silence_makes_no_copy(tmp_path):
    tone = 0.5 * np.sin(np.arange(8 * RATE) / 3) * np.repeat(np.arange(8) % 2, RATE)
    sounds = [bursts(1), bursts(2), tone + bursts(3) / 10, tone + bursts(4) / 10, 0 * tone, 0 * tone]
    assert names([saved(tmp_path / f"{n}.wav", own) for n, own in enumerate(sounds)]) == []


@needs_data
def test_among_real_clips_of_one_length_only_the_copies_are_found(tmp_path):
    files = find_audio(DATA / "ami_excerpts")
    clips = [Recording(file.name, file, [], audio_info(file).seconds) for file in files]
    copies = [saved(tmp_path / f"{file.stem}.mp3", read_audio(file, RATE)) for file in files]
    assert names([*clips, *copies]) == sorted([file.name, f"{file.stem}.mp3"] for file in files)
