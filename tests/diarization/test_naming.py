"""Names for enrolled people and across recordings, and none for strangers."""

import itertools

import numpy as np
import pytest
from support import DATA, RATE, needs_data
from untrained import extractor_with, pack_speakers

import frametk
from frametk.audio import find_audio, read_audio
from frametk.diarization.naming import linked, speech_of, with_enrolled_names
from frametk.diarization.result import Diarization, Frames, Speaker
from frametk.formats.annotations import read_annotations
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import unit
from frametk.speaker.gallery import Gallery, Profile
from frametk.speaker.voiceprint import Spread, Strangers, Voiceprint
from frametk.timeline import FrameGrid, Turn

STRANGERS = Strangers(Spread(0.0, 0.1), Spread(0.0, 0.2))
*PEOPLE, LINE, SLOWER, FASTER = np.eye(43)


def voice(vector, line=0.0, is_narrowband=False):
    """`line` is how much all who are recorded in this way have in common."""
    own, *cohort = unit(np.array([vector, SLOWER, FASTER]) + line * LINE)
    return Voiceprint(Profile(own, own, is_narrowband), np.array([cohort, cohort]))


def gallery(**voices):
    return Gallery.of({name: own.profile for name, own in voices.items()}, 43)


def recording(*voices):
    names = [f"speaker{number + 1}" for number in range(len(voices))]
    speakers = {
        name: Speaker(1, 1, 0, own.profile.full, own) for name, own in zip(names, voices, strict=True)
    }
    turns = [Turn(at, at + 1, name) for at, name in enumerate(names)]
    return Diarization(turns, len(turns), Frames(np.zeros(0), np.zeros(0), names), [1] * len(turns), speakers)


def labels(found):
    assert [turn.label for turn in found.turns] == list(found.speakers) == found.frames.labels
    return list(found.speakers)


def test_the_needed_cosine_rises_with_the_cohort_the_band_and_the_number_of_people():
    def needed(own, count=1):
        others = {f"p{at}": voice(PEOPLE[at]) for at in range(1, count)}
        return STRANGERS.compare(own, gallery(Ana=own, **others))[1, 0]

    assert needed(voice(PEOPLE[0])) == pytest.approx(np.tanh(0.2576), abs=1e-4)  # one normal value in 200
    assert needed(voice(PEOPLE[0]), 10) == pytest.approx(np.tanh(0.3291), abs=1e-4)  # one in 2,000
    assert needed(voice(PEOPLE[0], is_narrowband=True)) == pytest.approx(np.tanh(0.5152), abs=1e-4)
    assert needed(voice(PEOPLE[0], line=2)) == pytest.approx(np.tanh(np.arctanh(0.8) + 0.2576), abs=1e-4)


def test_a_shared_line_gives_no_name_unless_a_threshold_says_so():
    people = gallery(Ana=voice(PEOPLE[0], line=2))
    stranger = recording(voice(PEOPLE[1], line=2))
    found = with_enrolled_names(stranger, people, STRANGERS)
    assert labels(found) == ["speaker1"]
    assert found.speakers["speaker1"].enrolled == pytest.approx(("Ana", 0.8, 0.8755), abs=1e-3)
    assert labels(with_enrolled_names(stranger, people, STRANGERS, threshold=0.7)) == ["Ana"]


def test_a_name_goes_to_one_speaker_and_no_stranger_keeps_an_enrolled_one():
    people = gallery(Ana=voice(PEOPLE[1]), speaker1=voice(PEOPLE[5]))
    found = recording(voice(PEOPLE[0]), voice(PEOPLE[1] + PEOPLE[2]), voice(PEOPLE[1]))
    assert labels(with_enrolled_names(found, people, STRANGERS)) == ["unknown_speaker1", "speaker2", "Ana"]
    assert labels(with_enrolled_names(recording(), people, STRANGERS)) == []


def test_links_do_not_depend_on_the_order_and_keep_a_recordings_speakers_apart():
    a, b, c = PEOPLE[:3]
    calls = [
        recording(voice(a), voice(b)),
        recording(voice(b + a / 9), voice(c)),
        recording(voice(a), voice(a + c / 2)),
    ]
    for order in itertools.permutations(range(3)):
        groups = {}
        for at, found in zip(order, linked([calls[at] for at in order], STRANGERS), strict=True):
            for place, name in enumerate(labels(found)):
                groups.setdefault(name, set()).add((at, place))
        assert sorted(map(sorted, groups.values())) == [[(0, 0), (2, 0)], [(0, 1), (1, 0)], [(1, 1), (2, 1)]]


def test_enrolled_names_outlast_linking_which_shows_its_score():
    people = gallery(Ana=voice(PEOPLE[0]))
    calls = [recording(*(voice(PEOPLE[at]) for at in own)) for own in ((0, 1), (2, 1, 0))]
    first, second = linked([with_enrolled_names(own, people, STRANGERS) for own in calls], STRANGERS)
    assert (labels(first), labels(second)) == (["Ana", "speaker1"], ["speaker2", "speaker1", "Ana"])
    assert second.speakers["speaker1"].linked.score == 1 and second.speakers["speaker2"].linked is None


def test_a_speaker_who_is_two_people_is_known_by_both_and_not_by_the_longest_turn():
    """The first talks for 20 s at a stretch. The second talks for 3 s in every 4, and for 30 s in all."""
    second = np.tile([2, 2, 2, 0], 10)
    seconds = np.concatenate([np.ones(20), [0], second]).astype(np.float32)
    signal = Signal(seconds.repeat(RATE) / 4, extractor_with())
    speech = speech_of(signal, RATE, FrameGrid(0.1, 0.05), seconds.repeat(10) > 0)
    assert np.bincount((4 * speech).astype(int)).tolist() == [0, 8 * RATE, 12 * RATE]


def test_what_was_measured_is_packed(tmp_path):
    model = frametk.load(pack_speakers(tmp_path, measured=STRANGERS)).speaker_model()
    assert model.strangers == STRANGERS != Strangers.usual(model.embedder)


@needs_data
def test_one_party_of_a_call_is_not_heard_in_another_call():
    model, folder = frametk.load("builtin", jobs=1), DATA / "conversations/dev"
    turns = read_annotations(folder, "speakers")["call_MUL1423"]
    call, other = (read_audio(file, RATE) for file in find_audio(folder))
    side = [call[round(t.start * RATE) : round(t.end * RATE)] for t in turns if t.label.endswith("A")]
    people = model.enroll({"Ana": np.concatenate(side[::2])}, RATE)
    assert people.narrowband.all()
    assert model.identify(np.concatenate(side[1::2]), RATE, among=people).name == "Ana"
    assert "Ana" not in model.diarize(other, RATE, enrolled=people, num_speakers=2).speakers


@needs_data
def test_noise_a_tone_and_a_stranger_get_a_name_only_in_a_closed_set():
    model = frametk.load("builtin", jobs=1)
    known, stranger = (find_audio(DATA / "LibriSpeech/dev" / own) for own in ("1088", "163"))
    people = model.enroll({"Ana": known[0]})
    assert model.identify(known[1], among=people).name == "Ana"
    noise, tone = 0.1 * np.random.default_rng(0).normal(size=2 * RATE), 0.3 * np.sin(np.arange(2 * RATE) / 6)
    for sound in (noise, tone, read_audio(stranger[0], RATE)):
        assert model.identify(sound, RATE, among=people).name is None
        assert model.identify(sound, RATE, among=people, threshold=-1).name == "Ana"
