import numpy as np
import pytest
from support import RATE

from frametk.audio import write_audio
from frametk.data.corpus import Recording, Utterance
from frametk.data.voices import Voice
from frametk.speaker.embedder import unit
from frametk.speaker.same_channel import mean_eer, recorded_sessions, simulated_sessions
from frametk.timeline import Turn


def tone(hertz, seconds):
    return 0.1 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def pitches(pieces):
    return (np.abs(np.fft.rfft(pieces)).argmax(axis=1) * RATE / pieces.shape[1]).round(-1).tolist()


def test_a_recordings_pieces_are_solo_speech(tmp_path):
    samples = np.concatenate([tone(200, 4), tone(900, 2), tone(400, 2)])
    write_audio(tmp_path / "a.wav", samples, RATE)
    turns = [Turn(0, 6, "low"), Turn(4, 8, "high")]  # both talk from 4 to 6 s
    recordings = [Recording("a", tmp_path / "a.wav", own, 8.0) for own in (turns, turns[:1], [])]
    (session,) = recorded_sessions(recordings, RATE)  # the others have no pair of different people
    assert pitches(session.pieces) == [200, 200, 400] and session.speakers.tolist() == [0, 0, 1]


def test_the_voices_of_a_session_go_through_one_channel(tmp_path):
    voices = []
    for hertz in (200, 400, 600):
        write_audio(path := tmp_path / f"{hertz}.wav", tone(hertz, 3), RATE)
        voices.append(Voice(str(hertz), [Utterance("", "", path, 0, 3)], RATE))
    offsets = iter(range(10))
    sessions = simulated_sessions(np.random.default_rng(0), voices, lambda speech: speech + next(offsets))
    assert [set(own.pieces.mean(axis=1).round()) for own in sessions] == [{0}, {1}, {2}]
    for pieces, speakers in sessions:
        assert len(set(zip(pitches(np.diff(pieces)), speakers, strict=True))) == 3 and len(speakers) == 6


def test_an_embedder_that_knows_only_channels_is_at_chance():
    rng, speakers = np.random.default_rng(0), np.repeat([0, 1], 40)
    channels = [unit(rng.normal(size=16) + rng.normal(0, 0.1, (80, 16))) for _ in range(5)]
    assert mean_eer((own, speakers) for own in channels) == pytest.approx(50, abs=2)
    assert mean_eer([(np.eye(2)[speakers], speakers)]) == 0
