"""The ready models, on real speech where the benchmark data is there."""

import os

import numpy as np
import pytest
from support import DATA, RATE, needs_data, tiny_onnx_embedder
from untrained import bursts

import frametk
from frametk.audio import find_audio, read_audio
from frametk.formats.annotations import read_annotations
from frametk.models import hub
from frametk.packing import ready
from frametk.scoring.diarization import score_diarization


def der(model, folder, count=None):
    found = {file.stem: model.diarize(file).turns for file in find_audio(DATA / folder)[:count]}
    reference = read_annotations(DATA / folder, "speakers")
    return score_diarization({name: reference[name] for name in found}, found)["overall"]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    """A stand-in for CAM++, beside the real segmentation-3.0."""
    try:
        hub.fetch(hub.SEGMENTATION, "")
    except frametk.UserError:
        pytest.skip("the Hugging Face hub cannot be reached")
    return tiny_onnx_embedder(tmp_path_factory.mktemp("embedder") / "tiny.onnx")


def test_the_weights_in_the_package_are_small():
    assert (
        sum(file.stat().st_size for file in ready.BUILTIN.parent.glob("*/**/*") if file.suffix != ".pyc")
        < 8_000_000
    )


@needs_data
@pytest.mark.parametrize(
    ("folder", "count", "expected"), [("conversations/dev", 2, 8.28), ("meetings/dev", 4, 7.24)]
)
def test_builtin_keeps_its_der(folder, count, expected):
    assert der(frametk.load("builtin"), folder, count)["der"] == pytest.approx(expected, abs=0.3)


@needs_data
@pytest.mark.parametrize(("rate", "gain"), [(44100, 1.0), (RATE, 0.05)])
def test_builtin_gives_nearly_the_same_turns_for_a_resampled_or_a_quiet_copy(rate, gain):
    model, file = frametk.load("builtin"), find_audio(DATA / "meetings/dev")[0]
    original, copy = model.diarize(file).turns, model.diarize(gain * read_audio(file, rate), rate).turns
    assert score_diarization({"": original}, {"": copy})["overall"]["der"] < 1


@needs_data
def test_pretrained_finds_the_speech_of_real_calls_with_any_embedder(embedder):
    scores = der(frametk.load(embedder=embedder), "conversations/dev")
    assert scores["miss"] + scores["false_alarm"] == pytest.approx(
        7.98, abs=1
    )  # one speaker found misses overlap


@needs_data
@pytest.mark.skipif(ready.EMBEDDER_VARIABLE not in os.environ, reason="needs a copy of CAM++")
def test_pretrained_keeps_its_der():
    assert der(frametk.load("pretrained"), "conversations/dev")["der"] == pytest.approx(6.56, abs=0.3)


@needs_data
def test_pretrained_gives_the_same_turns_from_the_folder_that_recipes_start_from(embedder, tmp_path):
    model, call = (
        frametk.load(embedder=embedder),
        read_audio(find_audio(DATA / "conversations/dev")[0], RATE, end=25),
    )
    model.frame_model().save(tmp_path)
    assert frametk.load(tmp_path).diarize(call, RATE).turns == model.diarize(call, RATE).turns != []


def test_the_folder_of_pretrained_is_made_once_and_follows_the_embedder(embedder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    monkeypatch.setenv(ready.EMBEDDER_VARIABLE, str(embedder))
    folder = ready.folder_of("pretrained")
    monkeypatch.delattr(hub, "fetch")
    assert ready.folder_of("pretrained") == folder and frametk.load(folder).diarizer().embedder.size == 16
    (tmp_path / "other.onnx").write_bytes(embedder.read_bytes() + b" ")
    assert ready.pretrained_digest(tmp_path / "other.onnx") != ready.pretrained_digest(embedder)


@pytest.mark.parametrize("name", ["builtin", "pretrained"])
def test_any_length_works_and_silence_has_no_turns(name, request):
    model = frametk.load(name, embedder=request.getfixturevalue("embedder") if name == "pretrained" else None)
    for samples in (0, 1, 399, 400, 1261, 1700, RATE, 160_000, 160_001, 161_300):
        assert model.diarize(np.zeros(samples, np.int16), RATE).turns == []
        whole, sound = [(0, samples / RATE, "speech")], bursts(11)[:samples]
        turns = model.diarize(sound, RATE, speech=whole, num_speakers=1).turns
        assert turns == [(0, samples / RATE, "speaker1")] or (samples < RATE and not turns)


def test_an_embedder_file_is_only_for_pretrained(tmp_path):
    with pytest.raises(frametk.UserError, match="builtin has its own"):
        frametk.load("builtin", embedder=tmp_path / "e.onnx")
    with pytest.raises(frametk.UserError, match=r"e\.onnx, which is no file"):
        frametk.load(embedder=tmp_path / "e.onnx")
