import io
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from support import DATA, RATE, needs_data
from untrained import bursts, pack_diarizer, pack_events

from frametk import UserError, load
from frametk.diarization.live import SpeakerStream
from frametk.diarization.pipeline import SecondDetector
from frametk.formats.annotations import read_annotations
from frametk.frontend.sources import Source
from frametk.scoring.diarization import score_diarization
from frametk.timeline import clip_turns, merge_spans, merge_turns, total_seconds

SOUND = bursts(5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


def streamed(stream, samples, cuts=()):
    return [turn for piece in np.split(samples, cuts) for turn in stream.accept(piece)] + stream.finish()


@pytest.mark.parametrize(("rate", "latency", "channels"), [(RATE, 2, 1), (11025, 1.3, 2)])
def test_pieces_of_any_size_give_the_same_turns(model, rate, latency, channels):
    sound = np.stack([bursts(3.3, rate, seed) for seed in range(channels)], axis=1)
    whole = streamed(model.stream_speakers(rate, latency), sound)
    assert whole and whole == sorted(whole)
    assert all(0 <= start < end <= 3.3 for start, end, _ in whole)
    assert total_seconds(whole) == pytest.approx(total_seconds(merge_turns(whole)))  # nothing comes twice
    for cuts in (
        np.sort(np.random.default_rng(0).integers(len(sound), size=200)),
        [0, 1, rate, rate, 2 * rate],
    ):
        assert streamed(model.stream_speakers(rate, latency), sound, cuts) == whole


@pytest.mark.parametrize(("rate", "latency"), [(RATE, 2), (8000, 0.7)])
def test_a_moment_is_out_and_final_once_the_latency_has_passed(model, rate, latency):
    sound, change = bursts(4, rate), 3 * rate - 1
    final, whole = [(0, change / rate - latency)], []
    for rest in (sound[change:], bursts(1, rate, seed=1) // 50):
        stream = model.stream_speakers(rate, latency)
        early = stream.accept(sound[:change])
        whole.append(early + streamed(stream, rest))
        assert list(clip_turns(whole[-1], final)) == list(clip_turns(early, final)) != []
    assert list(clip_turns(whole[0], final)) == list(clip_turns(whole[1], final))
    assert whole[0] != whole[1]


@pytest.mark.parametrize("changes", [{}, {"sond": None}, {"second_detector": [0.5] * 3}])
def test_audio_under_half_the_latency_gives_the_offline_speech(model, changes):
    diarizer = model.diarizer()
    if weights := changes.get("second_detector"):
        changes = {"second_detector": SecondDetector(replace(diarizer.detector, window_seconds=1), weights)}
    turns = streamed(SpeakerStream(replace(diarizer, **changes), RATE, 12, None, None), SOUND)
    evidence, _ = replace(diarizer, **changes).analyse(model.frame_model().read(Source.of(SOUND, RATE, None)))
    speech = evidence.grid.turns(evidence.voices[:, :1] >= 0.5, ["speech"], 5)
    np.testing.assert_allclose(merge_spans(t[:2] for t in turns), [t[:2] for t in speech], atol=1e-3)


def test_channels_are_mixed_upright_or_chosen(model):
    sound = SOUND[: 2 * RATE]
    mono = streamed(model.stream_speakers(RATE), sound)
    assert streamed(model.stream_speakers(RATE), np.stack([sound, -sound], axis=1)) == mono != []
    assert streamed(model.stream_speakers(RATE, channel=2), np.stack([sound[::-1], sound], axis=1)) == mono


@pytest.mark.parametrize("samples", [SOUND[:0], SOUND[:1], SOUND[:300], np.zeros(600 * RATE, np.int16)])
def test_silence_and_almost_nothing_have_no_turns(model, samples):
    stream = model.stream_speakers(RATE)
    assert (streamed(stream, samples), stream.finish(), stream.seconds) == ([], [], len(samples) / RATE)


def test_mistakes_are_refused(model):
    for wrong in ({"latency_seconds": 0}, {"latency_seconds": float("nan")}, {"max_speakers": 0}):
        with pytest.raises(UserError, match=r"latency_seconds|number of speakers"):
            model.stream_speakers(RATE, **wrong)
    stream = model.stream_speakers(RATE)
    stream.accept(SOUND[:10])
    for piece, message in (
        ([np.nan], "NaN"),
        (np.zeros((5, 2)), "has 1 channel"),
        (np.zeros((1, 999)), "takes"),
    ):
        with pytest.raises(UserError, match=message):
            stream.accept(piece)
    assert (stream.finish(), stream.seconds) == ([], 10 / RATE)
    with pytest.raises(UserError, match="finished"):
        stream.accept(SOUND)


@pytest.fixture
def command(frametk, monkeypatch):
    def run(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        return frametk("diarize", *arguments)

    return run


def test_the_command_prints_what_python_gives(command, folder, model):
    sound = bursts(3, 8000) / np.float32(32768)
    options = ("--latency", 3, "--rate", 8000, "--encoding", "F32LE", "--max-speakers", 1)
    done = command(sound.tobytes(), folder, "--stream", *options)
    turns = streamed(model.stream_speakers(8000, 3, max_speakers=1), sound)
    assert [json.loads(line) for line in done.out.splitlines()] == [turn._asdict() for turn in turns] != []
    assert done.status == 0 and "at most 3 s" in done.err and "Read 3.00 s" in done.err


def test_no_input_has_no_turns_and_an_events_model_is_refused(command, folder, tmp_path):
    done = command(b"", folder, "--stream")
    assert (done.status, done.out) == (0, "")
    done = command(b"", pack_events(tmp_path), "--stream")
    assert done.status == 1 and "knows no speakers" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stream a.wav", "without AUDIO"),
        ("--stream -o out", "--output is for whole"),
        ("--stream --format eaf", "--format is for whole"),
        ("--stream --enroll people", "--enroll is for whole"),
        ("--stream --num-speakers 2", "Use --max-speakers"),
        ("--stream --encoding utf-8", "s16le"),
        ("--stream --latency 0", "from 0.5 to 30"),
        ("a.wav --latency 2", "for a --stream"),
    ],
)
def test_options_that_would_be_ignored_are_refused(command, folder, capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        command(b"", folder, *options.split())
    assert message in capsys.readouterr().err.splitlines()[-1]


@needs_data
@pytest.mark.slow
def test_a_real_meeting_is_within_five_points_of_offline():
    path, model = DATA / "meetings/dev/dev06_near.opus", load("builtin")
    samples, rate = soundfile.read(path, dtype="float32")
    reference = read_annotations(path.with_suffix(".rttm"), "speakers")
    live, offline = (
        score_diarization(reference, {path.stem: turns})["overall"]["der"]
        for turns in (streamed(model.stream_speakers(rate), samples), model.diarize(path).turns)
    )
    assert live < offline + 5
