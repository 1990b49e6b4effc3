"""What `detect` and `diarize` write for other tools, and read from them."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from corpus_support import write_short_textgrid
from pympi import Eaf
from support import RATE
from untrained import bursts, pack_diarizer, pack_events

from frametk import load
from frametk.api import Frames
from frametk.cli.results import _with_background
from frametk.formats.annotations import are_alike, read_annotations


@pytest.fixture(autouse=True)
def _audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.wav", "a.flac")):
        soundfile.write(name, bursts(3, seed=seed), RATE)


def test_every_format_holds_the_same_events_under_the_same_ids(frametk, tmp_path):
    model, found = pack_events(tmp_path / "model"), {}
    for name in ("json", "csv", "raven", "eaf"):
        assert frametk("detect", model, "a.wav", "a.flac", "-o", name, "--format", name).status == 0
        found[name] = read_annotations(Path(name), "events")
        assert found[name].keys() == {"a.wav", "a.flac"}
        assert all(own and are_alike(own, found["json"][key]) for key, own in found[name].items())
    assert Eaf("eaf/a.wav.eaf").media_descriptors[0]["MEDIA_URL"] == Path("a.wav").resolve().as_uri()
    assert f"\t0.0\t{RATE / 2}\t" in Path("raven/a.wav.txt").read_text()

    assert "done already" in frametk("detect", model, "a.wav", "-o", "raven", "--format", "raven").err
    frametk("detect", model, "a.wav", "-o", "raven", "--format", "audacity")
    assert "Selection" not in Path("raven/a.wav.txt").read_text()


@pytest.mark.parametrize(("exclusive", "more"), [(True, ["background"]), (False, [])])
def test_the_scores_of_a_softmax_end_with_the_background(frametk, tmp_path, exclusive, more):
    model = pack_events(tmp_path / "model", exclusive=exclusive)
    frametk("detect", model, "a.wav", "-o", "out", "--scores")
    scores, frames = np.load("out/a.npz"), load(model).detect("a.wav").frames
    assert (frames.labels, scores["labels"].tolist()) == (["beep", "hum"], ["beep", "hum", *more])
    assert scores["probabilities"][:, :2] == pytest.approx(frames.probabilities, abs=1e-5)
    assert np.allclose(scores["probabilities"].sum(axis=1), 1) == exclusive


def test_a_label_called_background_keeps_its_name():
    frames = _with_background(Frames(np.zeros(1), np.array([[0.25]]), ["background"]))
    assert (frames.labels, frames.probabilities.tolist()) == (["background", "_background"], [[0.25, 0.75]])


def test_a_first_pass_from_an_aligner(frametk, tmp_path):
    tiers = {
        f"{who} - {level}": [(n, n + 1, "o")] for n, who in enumerate("AB") for level in ("words", "phones")
    }
    write_short_textgrid(Path("a.TextGrid"), tiers)
    model = pack_diarizer(tmp_path / "model")
    for options, speakers in (((), 2), (("--tier", "B - words"), 1)):
        frametk("diarize", model, "a.wav", "--first-pass", "a.TextGrid", *options, "-o", "out", "--scores")
        assert len(np.load("out/a.npz")["labels"]) == speakers
