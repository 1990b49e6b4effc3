import contextlib
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from support import RATE, ROOT, copy_recipe, shell_environment
from untrained import bursts, pack_diarizer, pack_events, pack_speakers

from frametk import UserError, load
from frametk.formats.rttm import read_rttm
from frametk.packing.packed import Pauses
from frametk.speaker.gallery import Gallery

SOUND = bursts(5)
OTHERS = Gallery.of({"Ana": np.eye(16)[0]}, 16)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the files that docs/python.md names."""
    folder = tmp_path_factory.mktemp("api")
    for name, pack in {"meetings": pack_diarizer, "sounds": pack_events, "voices": pack_speakers}.items():
        pack(folder / "exp" / name / "model")
    (folder / "people").mkdir()
    for seed, name in enumerate(["meeting", "night", "people/Ana", "people/Bo"]):
        soundfile.write(folder / f"{name}.wav", bursts(5, seed=seed), RATE)
    return folder


@pytest.fixture(scope="module")
def detector(folder):
    return load(folder / "exp/sounds/model")


def test_the_examples_in_the_manual_run(folder):
    shown = {}
    with contextlib.chdir(folder):
        text = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/live.md").read_text()
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(code.replace("frametk.load()", "model"), shown)  # in place of the ready model
    assert shown["found"].turns and shown["events"]
    assert shown["probabilities"].shape == (len(shown["times"]), len(shown["labels"]))
    assert (shown["name"], shown["score"]) == ("Ana", pytest.approx(1, abs=1e-5))
    assert {speaker.enrolled.name for speaker in shown["named"].speakers.values()} == {"Ana"}
    assert shown["cues"][0].text == "Good morning." and len(shown["linked"]) == 2


def test_the_commands_give_what_the_methods_give(folder, frametk, tmp_path):
    model, audio = folder / "exp/meetings/model", folder / "meeting.wav"
    for command in ("diarize", "detect", "embed"):
        assert frametk(command, model, audio, "-o", tmp_path).status == 0
    loaded = load(model)
    written, turns = read_rttm(tmp_path / "meeting.rttm")["meeting"], loaded.diarize(SOUND, RATE).turns
    assert [turn.label for turn in written] == [turn.label for turn in turns] != []
    np.testing.assert_allclose([turn[:2] for turn in written], [turn[:2] for turn in turns], atol=1e-3)
    written = [event["confidence"] for event in json.loads((tmp_path / "meeting.json").read_text())]
    assert written == [round(event.confidence, 4) for event in loaded.detect(SOUND, RATE).events] != []
    assert np.load(tmp_path / "meeting.npy") == pytest.approx(loaded.embed(SOUND, RATE))


@pytest.mark.parametrize(
    "samples",
    [
        SOUND,
        SOUND.astype(">i2"),
        SOUND / 32768,
        SOUND.astype(np.int32) << 16,
        (SOUND / 32768).tolist(),
        SOUND[None],
        np.stack([SOUND + 9, SOUND - 9]),
        np.stack([SOUND + 9, SOUND - 9], axis=1),
        torch.tensor(SOUND / 32768, requires_grad=True),
    ],
)
def test_every_layout_of_an_array_equals_the_file(folder, detector, samples):
    expected = detector.probabilities(folder / "meeting.wav").probabilities
    np.testing.assert_allclose(detector.probabilities(samples, RATE).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize(("rate", "subtype"), [(8000, "PCM_U8"), (44100, "PCM_16")])
def test_a_channel_at_another_rate_equals_the_file(detector, tmp_path, rate, subtype):
    stereo = np.stack([bursts(3, rate, seed) // 256 * 256 for seed in (1, 2)], axis=1)
    soundfile.write(tmp_path / "a.wav", stereo, rate, subtype)
    samples = (stereo // 256 + 128).astype(np.uint8) if subtype == "PCM_U8" else stereo
    found, expected = (
        detector.detect(samples, rate, channel=2),
        detector.detect(tmp_path / "a.wav", channel=2),
    )
    assert found.seconds == 3
    np.testing.assert_allclose(found.frames.probabilities, expected.frames.probabilities, atol=1e-3)


def test_the_users_array_is_left_as_it_was(folder):
    samples = (SOUND / 32768).astype(np.float32)
    load(folder / "exp/meetings/model").diarize(samples, RATE)
    assert (samples * 32768 == SOUND).all()


@pytest.mark.parametrize("shape", [(0,), (0, 2), (2, 0), (1,), (1, 1)])
def test_next_to_no_audio_has_no_turns(folder, shape):
    assert load(folder / "exp/meetings/model").diarize(np.zeros(shape), 8000).turns == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SOUND,), "needs its sample_rate"),
        ((SOUND, 16), "needs its sample_rate"),
        ((SOUND, float("nan")), "needs its sample_rate"),
        (("a.wav", RATE), "states its own sample rate"),
        (("gone.wav",), "does not exist"),
        ((SOUND.astype(np.float32), RATE), "Divide 16-bit values"),
        ((SOUND.astype(np.int32), RATE), "scale is unclear"),
        ((SOUND.tolist(), RATE), "int64"),
        ((["a.wav", "b.wav"],), "Give one path"),
        (((SOUND, RATE),), "is no array"),
        ((None, RATE), "Give one path"),
        ((np.zeros((100, 800)), RATE), "which axis"),
        ((np.zeros((2, 8)), RATE), "which axis"),
        ((np.zeros((1, 2, 800)), RATE), "which axis"),
        ((np.full(800, np.nan), RATE), "NaN"),
    ],
)
def test_unclear_audio_is_refused(detector, arguments, message):
    with pytest.raises(UserError, match=message):
        detector.detect(*arguments)


@pytest.mark.parametrize(
    ("name", "use", "message"),
    [
        ("sounds", lambda model: model.diarize(SOUND, RATE), "knows no speakers"),
        ("sounds", lambda model: model.embed(SOUND, RATE), "knows no speakers"),
        ("sounds", lambda model: model.detect(SOUND, RATE, channel=0), "The first is 1"),
        ("sounds", lambda model: model.adjusted(threshold=50), "from 0 to 1"),
        ("sounds", lambda model: model.adjusted(threshold=0.5, target_recall=0.9), "at most one"),
        ("voices", lambda model: model.detect(SOUND, RATE), "is a speaker model"),
        ("voices", lambda model: model.embed(0 * SOUND, RATE), "The array is silent"),
        (
            "meetings",
            lambda model: model.diarize(SOUND, RATE, speech=[(0, 1)]),
            r"speech\[0\]\[2\] is missing",
        ),
        ("meetings", lambda model: model.diarize(SOUND, RATE, first_pass=[("A", 0, 1)]), "must be a number"),
        ("meetings", lambda model: model.diarize(SOUND, RATE, speech=[(0, np.nan, "")]), "must be a number"),
        ("meetings", lambda model: model.diarize(SOUND, RATE, first_pass=[(3, 1, "A")]), "ends before"),
        ("meetings", lambda model: model.identify(SOUND, RATE, among=OTHERS), "with another model"),
        ("meetings", lambda model: model.people | OTHERS, "with another model"),
        ("meetings", lambda model: model.identify(SOUND, RATE), "knows nobody"),
        ("meetings", lambda model: model.diarize(SOUND, RATE, num_speakers=0), "whole number from 1"),
    ],
)
def test_what_a_model_cannot_do_is_refused(folder, name, use, message):
    with pytest.raises(UserError, match=message):
        use(load(folder / "exp" / name / "model"))


def test_adjusting_leaves_the_model_as_it_was(detector):
    assert not detector.adjusted(min_duration_seconds=60).detect(SOUND, RATE).events
    assert detector.detect(SOUND, RATE).events


def test_a_speaker_model_cuts_pauses_as_it_was_packed_to(folder, tmp_path):
    paused = [np.concatenate([SOUND, np.zeros(seconds * RATE, np.int16), SOUND]) for seconds in (1, 3)]
    cutting, keeping = load(folder / "exp/voices/model"), load(pack_speakers(tmp_path, pauses=Pauses(32, 5)))
    np.testing.assert_allclose(*(cutting.embed(samples, RATE) for samples in paused), atol=1e-6)
    assert not np.allclose(*(keeping.embed(samples, RATE) for samples in paused), atol=1e-3)


@pytest.mark.parametrize("command", [["--help"], ["status"], ["score", "der", "a.rttm", "a.rttm"]])
def test_commands_without_a_model_start_without_torch(tmp_path, command):
    recipe = copy_recipe("demo", tmp_path)
    (recipe / "a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>\n")
    arguments = [sys.executable, "-X", "importtime", "-m", "frametk", *command]
    done = subprocess.run(arguments, cwd=recipe, env=shell_environment(), capture_output=True, text=True)
    imported = re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE)
    assert done.returncode == 0 and "frametk" in imported
    assert "torch" not in imported
