from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from support import DATA, RATE, config_of, needs_data

from frametk.audio import read_audio, rms, write_audio
from frametk.augment.line import low_passed, suppressed, telephone
from frametk.augment.waveform import record
from frametk.data.acoustics import MeasuredRoom, Noises, Room, Rooms
from frametk.data.corpus import Utterance
from frametk.data.lists import write_listed_audio
from frametk.data.pauses import speech_and_pauses, trim_pauses
from frametk.data.voices import Voice
from frametk.errors import UserError
from frametk.formats.annotations import read_annotations
from frametk.simulation.clatter import clatter
from frametk.simulation.meetings import Simulator
from frametk.simulation.turn_taking import draw_turns
from frametk.timeline import FrameGrid, Turn, merge_turns, spans_with_voices, total_seconds
from frametk.values import Range

PITCHES = {"a": 500, "b": 1500, "c": 3000}


def tone(hertz, seconds):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


@pytest.fixture
def simulator(tmp_path):
    voices = []
    for name, hertz in PITCHES.items():
        write_audio(tmp_path / f"{name}.wav", tone(hertz, 2), RATE)
        voices.append(Voice(name, [Utterance(name, name, tmp_path / f"{name}.wav", 0, 2)], RATE))
    dry = [f"simulate.acoustics.{effect}_probability=0" for effect in ("reverb", "noise", "low_pass")]
    return Simulator(
        voices,
        [],
        Noises([], RATE),
        Rooms([], RATE),
        config_of("demo", *dry).simulate,
        RATE,
        for_training=False,
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_says_what_is_in_the_audio(simulator, seed):
    samples, turns = simulator.meeting(np.random.default_rng(seed))
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, 160) * np.hanning(160)))[
        :, [h // 100 for h in PITCHES.values()]
    ]
    labelled = FrameGrid(0.01, 0.005).activity(turns, list(PITCHES), len(spectra))
    assert labelled.any()
    assert ((spectra > 0.1 * spectra.max()) != labelled).mean() < 0.005
    assert turns == merge_turns(turns)


def test_a_seed_gives_one_meeting(simulator):
    first, again, other = (simulator.meeting(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first[0], again[0])
    assert first[1] == again[1] != other[1]


def test_a_given_pattern_is_followed(simulator):
    pattern = [Turn(1, 10, "x"), Turn(8, 20, "y"), Turn(25, 30, "x")]
    _, turns = replace(simulator, patterns=[[pattern]]).meeting(np.random.default_rng(0))
    assert [turn[:2] for turn in turns] == [turn[:2] for turn in pattern]
    assert turns[0].label == turns[2].label != turns[1].label


@needs_data
def test_built_in_turn_taking_overlaps_about_as_much_as_ami():
    def overlap_share(meetings):
        speech, overlap = (
            sum(total_seconds(spans_with_voices(turns, n)) for turns in meetings) for n in (1, 2)
        )
        return overlap / speech

    real = read_annotations(
        DATA / "annotations/AMI-diarization-setup/only_words/rttms/train", "speakers"
    ).values()
    drawn = [draw_turns(np.random.default_rng(seed), 1000, 4) for seed in range(10)]
    assert overlap_share(drawn) == pytest.approx(overlap_share(real), abs=0.04)


def test_a_room_has_the_decay_and_the_direct_share_that_it_was_given():
    responses = np.array(
        [Room(0.5, 1.0, 3.0, np.ones(1)).response(np.random.default_rng(seed), RATE) for seed in range(20)]
    )
    energy = (responses**2).mean(axis=0)
    assert 10 * np.log10(energy[0] / energy[1:].sum()) == pytest.approx(3, abs=1.5)
    remaining_db = 10 * np.log10(np.cumsum(energy[::-1])[::-1])
    assert remaining_db[RATE // 10] - remaining_db[RATE // 10 + RATE // 4] == pytest.approx(30, abs=2)


def test_a_measured_room_delays_nothing_and_keeps_its_echo(tmp_path):
    response = np.zeros(RATE)
    response[[800, 2400]] = 0.4, 0.3
    for room in ("small", "large"):
        write_audio(tmp_path / room / "seat.wav", response, RATE)
    write_listed_audio(tmp_path / "rooms", sorted(tmp_path.glob("*/seat.wav")))
    rng, rooms, settings = (
        np.random.default_rng(0),
        Rooms.listed_in(tmp_path, RATE),
        config_of("demo").simulate,
    )
    assert {type(rooms.draw(rng, settings.acoustics)) for _ in range(20)} == {Room, MeasuredRoom}
    drawn = rooms.measured[1].response(rng, RATE)
    assert np.flatnonzero(drawn).tolist() == [16, 1616]
    assert drawn[[16, 1616]] == pytest.approx([0.8, 0.6], abs=1e-3)


def test_without_measured_rooms_no_random_number_is_spent(tmp_path):
    settings = config_of("demo").simulate.acoustics
    drawn = Rooms.listed_in(tmp_path, RATE).draw(np.random.default_rng(0), settings)
    assert drawn.rt60_seconds == Room.draw(np.random.default_rng(0), settings, RATE).rt60_seconds


def test_noise_and_level_are_as_set():
    settings = replace(
        config_of("demo").simulate.acoustics,
        noise_probability=1,
        low_pass_probability=None,
        snr_db=Range(10, 10),
        level_dbfs=Range(-40, -40),
    )
    speech = tone(500, 4)
    noise = record(
        np.random.default_rng(0), speech, rms(speech), Noises([], RATE), settings, RATE
    ) - speech * 0.01 / rms(speech)
    assert 20 * np.log10(rms(noise)) == pytest.approx(-50, abs=0.1)


def test_long_pauses_go_and_short_ones_stay():
    silence = np.zeros(RATE, np.float32)
    samples = np.concatenate(
        [silence, tone(500, 1), silence[:1600], tone(500, 1), silence, tone(500, 1), silence]
    )
    assert len(trim_pauses(samples, RATE, 32, 0.25)) == 3.1 * RATE
    assert len(trim_pauses(silence, RATE, 32, 0.25)) == 0


@pytest.mark.parametrize(
    ("for_training", "share", "heard"), [(True, 1, True), (True, 0, False), (False, 1, False)]
)
def test_only_training_meetings_have_clatter_and_it_gets_no_label(simulator, for_training, share, heard):
    settings = replace(simulator.settings, clatter_share=share, lively_share=0)
    simulator = replace(
        simulator, patterns=[[[Turn(0, 5, "x")]]], settings=settings, for_training=for_training
    )
    samples, turns = simulator.meeting(np.random.default_rng(0))
    assert [turn[:2] for turn in turns] == [(0, 5)]
    assert np.isfinite(samples).all()
    assert samples[6 * RATE :].any() == heard


@pytest.mark.parametrize("rate", [4000, 16000, 48000])
def test_clatter_comes_and_goes_at_any_sample_rate(rate):
    sounds = clatter(np.random.default_rng(1), 100 * rate, Noises([], rate), rate)
    levels = sounds.reshape(1000, -1).std(axis=1)
    assert 0.02 < np.mean(levels > 0.001) < 0.9


def test_a_voice_gives_its_samples_at_any_rate_and_names_a_damaged_file(tmp_path):
    path = tmp_path / "a.wav"
    write_audio(path, tone(500, 1), RATE)
    utterances, whole = [Utterance("a", "a", path, 0, 1)], read_audio(path, RATE)
    assert np.array_equal(Voice("a", utterances, RATE).read(RATE - 10, 30), np.roll(whole, 10)[:30])
    halved = Voice("a", utterances, RATE // 2).read(100, RATE)
    assert len(halved) == RATE
    assert halved[200:400] == pytest.approx(whole[600:1000:2], abs=2e-3)
    for size in (0, 30, 1000):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(UserError, match=r"a\.wav is damaged"):
            Voice("a", utterances, RATE).read(0, RATE)
        write_audio(path, whole, RATE)


def levels_db(samples, hertz):
    spectrum = np.abs(np.fft.rfft(samples[:RATE] * np.hanning(RATE))) ** 2
    return 10 * np.log10([spectrum[each - 50 : each + 50].mean() for each in hertz])


@pytest.mark.parametrize("seed", range(4))
def test_a_telephone_keeps_its_band_and_a_low_pass_all_but_the_treble(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.1, RATE).astype(np.float32)
    for effect, kept, lost in ((telephone, [1000, 3200], 4100), (low_passed, [100, 4400], 7950)):
        heard = effect(rng, noise, RATE)
        assert levels_db(heard, kept) == pytest.approx(levels_db(noise, kept), abs=0.5)
        assert levels_db(heard, [lost]) < levels_db(noise, [lost]) - (80 if effect is telephone else 2)
        assert signal.correlate(heard, noise).argmax() == RATE - 1  # no delay, so the labels still hold


@pytest.mark.parametrize("seed", range(3))
def test_noise_suppression_quietens_the_pauses_and_spares_the_speech(seed):
    rng = np.random.default_rng(seed)
    speech = np.concatenate([np.zeros(2 * RATE), tone(500, 1), np.zeros(RATE)])
    noisy = speech + rng.normal(0, 1e-3, len(speech))
    heard = suppressed(rng, noisy, rms(tone(500, 1)), RATE)
    assert rms(heard[:RATE]) < rms(noisy[:RATE]) / 3
    assert rms((heard - speech)[2 * RATE : 3 * RATE]) < 0.05 * rms(tone(500, 1))


def test_a_short_sound_without_a_pitch_is_a_pause_and_a_long_one_a_whisper():
    rng, silence = np.random.default_rng(0), np.zeros(RATE)
    breath, whisper = rng.normal(0, 0.05, RATE // 2), rng.normal(0, 0.05, 2 * RATE)
    samples = np.concatenate([tone(200, 0.5), silence, breath, silence, whisper]).astype(np.float32)
    speech, pauses = speech_and_pauses(samples, RATE, 32, 0.25, least_voicing=0.5)
    assert len(speech) == 2.5 * RATE and len(trim_pauses(samples, RATE, 32, 0.25)) == 3 * RATE
    assert np.square(pauses).sum() == pytest.approx(np.square(breath).sum(), rel=1e-3)


def test_a_voices_own_pauses_lie_around_its_turns_without_a_label(simulator, tmp_path):
    write_audio(tmp_path / "hum.wav", tone(6000, 2) / 10, RATE)
    for voice in simulator.voices:
        voice.pauses = Voice(voice.speaker, [Utterance("", "", tmp_path / "hum.wav", 0, 2)], RATE)
    samples, turns = replace(simulator, patterns=[[[Turn(10, 15, "x")]]]).meeting(np.random.default_rng(0))
    assert [turn[:2] for turn in turns] == [(10, 15)]
    for first, is_hum in ((10 * RATE - 160, True), (10 * RATE + 160, False), (15 * RATE, True)):
        assert (np.abs(np.fft.rfft(samples[first : first + 160])).argmax() == 60) == is_hum


@pytest.mark.parametrize("key", ["call_share", "next_door_share"])
@pytest.mark.parametrize("seed", range(3))
def test_calls_and_talk_next_door_leave_the_labelled_speech_the_loudest(simulator, key, seed):
    plain = replace(simulator.settings, clatter_share=0, lively_share=0)
    changed = replace(simulator, patterns=[[[Turn(0, 5, "x")]]], settings=replace(plain, **{key: 1}))
    samples, turns = replace(changed, for_training=True).meeting(np.random.default_rng(seed))
    assert turns[0].start == 0 and turns[-1].end <= 5
    assert 0 < rms(samples[6 * RATE :]) < rms(samples[: 5 * RATE]) / 3


@pytest.mark.parametrize(("silent_seconds", "share"), [(0.2, 1.0), (0.5, 0.75)])
def test_a_long_silence_in_a_voice_is_not_labelled_as_speech(simulator, tmp_path, silent_seconds, share):
    for name, hertz in PITCHES.items():
        halting = np.concatenate([tone(hertz, 2 - silent_seconds), np.zeros(round(silent_seconds * RATE))])
        write_audio(tmp_path / f"{name}.wav", halting, RATE)
    settings = replace(simulator.settings, longest_silence_seconds=0.3)
    changed = replace(simulator, patterns=[[[Turn(1, 21, "x")]]], settings=settings)
    samples, turns = changed.meeting(np.random.default_rng(0))
    assert total_seconds(turns) == pytest.approx(20 * share, abs=0.5)
    heard = [samples[round(turn.start * RATE) : round(turn.end * RATE)] for turn in turns]
    assert sum(np.square(own).sum() for own in heard) == pytest.approx(np.square(samples).sum(), rel=1e-3)
