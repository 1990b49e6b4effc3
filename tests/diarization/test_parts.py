"""The pipeline with other parts than the default ones."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch
from support import RATE, config_of, tiny_onnx_embedder
from untrained import bursts, pack_diarizer

from frametk import UserError, load, parts
from frametk.diarization.clustering.base import build_clusterer
from frametk.diarization.decoding import Decisions, SpeakerScores, similarities
from frametk.diarization.evidence import Evidence, speech_segments
from frametk.diarization.first_pass import SoloSpeech
from frametk.diarization.local_speakers import LocalSpeakers
from frametk.diarization.settings import Analysis, Assignment, FirstPass
from frametk.frontend.signal import Signal
from frametk.models.threads import threads
from frametk.models.windows import Window
from frametk.speaker.embedder import unit
from frametk.speaker.onnx_embedder import OnnxEmbedder
from frametk.timeline import FrameGrid, Turn, labels_of

GRID, SOUND = FrameGrid(0.04, 0.02), bursts(12)
HALVES = """
from local.middle import middle
from frametk.diarization.clustering.base import Clusterer

class Halves(Clusterer):
    def __init__(self, kind: str = "int"):
        self.kind = kind

    def __call__(self, segments, threshold, min_speakers, max_speakers):
        return (7 * (segments.starts > middle(segments.starts))).astype(self.kind)
"""


def pack_with_halves(tmp_path, **arguments):
    (local := tmp_path / "recipe/local").mkdir(parents=True)
    (local / "halves.py").write_text(HALVES)
    (local / "middle.py").write_text("from numpy import median as middle")
    (local / "private.py").write_text("PASSWORD = 1")
    model = load(pack_diarizer(tmp_path / "plain", sond=None)).frame_model()
    with parts.code_of(local.parent):
        model.diarizer.clusterer = build_clusterer({"_target_": "local.halves.Halves"} | arguments)
        model.save(tmp_path / "model")
    shutil.rmtree(local.parent)
    return tmp_path / "model"


def test_a_recipes_clusterer_travels_with_the_model_and_runs_only_when_trusted(tmp_path):
    model = pack_with_halves(tmp_path)
    assert sorted(file.name for file in (model / "local").iterdir()) == ["halves.py", "middle.py"]
    with pytest.raises(UserError, match=r"local\.halves\.Halves.*--trust-code"):
        load(model)
    turns = load(model, trust_code=True).diarize(SOUND, RATE, max_speakers=2).turns
    assert labels_of(turns) == ["speaker1", "speaker2"]


def test_a_clusterer_that_gives_no_labels_is_named(tmp_path):
    with pytest.raises(UserError, match="Halves gave float64"):
        load(pack_with_halves(tmp_path, kind="float"), trust_code=True).diarize(SOUND, RATE)


def test_every_setting_is_packed(tmp_path):
    model = load(pack_diarizer(tmp_path / "plain", sond=None)).frame_model()
    changed = {
        "analysis": Analysis(wccn=False),
        "first_pass": FirstPass(segment_seconds=2.0),
        "assignment": Assignment(ridge=0.3),
        "clusterer": build_clusterer({"_target_": "centroid", "block_seconds": 60}),
    }
    model.diarizer = dataclasses.replace(model.diarizer, **changed)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model").diarizer()
    assert {name: getattr(again, name) for name in changed} == changed
    assert again.sond is None and not (tmp_path / "model/sond").exists()
    assert json.loads((tmp_path / "model/model.json").read_text())["kind"] == "diarization"


def test_the_yaml_has_the_values_that_older_models_ran_with():
    settings = config_of("meetings").diarize
    assert (settings.analysis, settings.first_pass, settings.assignment) == (
        Analysis(),
        FirstPass(),
        Assignment(),
    )


@pytest.mark.parametrize(("wccn", "expected"), [(False, [0.6, 0.8]), (True, [0.8321, 0.5547])])
def test_the_clusterer_gets_embeddings_after_wccn_only_if_asked(wccn, expected):
    matrix = np.diag([1.0, 0.5])
    embeddings, voices = np.tile([3.0, 4.0], (100, 1)) @ matrix, np.tile([1.0, 0.0], (100, 1))
    evidence = Evidence(embeddings, voices, FrameGrid(0.04, 0.02), 4.0, matrix)
    segments = SoloSpeech(evidence, FirstPass(wccn=wccn)).segments
    assert segments.embeddings == pytest.approx(np.tile(expected, (4, 1)), abs=1e-4)


def test_the_number_of_threads_changes_no_turn(tmp_path):
    model, before = pack_diarizer(tmp_path), torch.get_num_threads()
    one, three = (load(model, jobs=jobs).diarize(SOUND, RATE) for jobs in (1, 3))
    assert one.turns == three.turns != []
    assert torch.get_num_threads() == before


def heard(turns, seconds):
    """What a perfect detector gives, in windows of 4 s that each number the speakers in their own way."""
    activity = GRID.activity(turns, labels_of(turns), round(seconds / 0.04)).astype(np.float32)
    starts = range(0, len(activity) - 25, 75)
    windows = [
        Window(at, np.roll(activity[at : at + 100], number, axis=1)) for number, at in enumerate(starts)
    ]
    return (
        activity,
        (activity.sum(axis=1, keepdims=True) > np.arange(3)).astype(np.float32),
        LocalSpeakers(windows, GRID),
    )


def test_segments_end_at_pauses_overlaps_and_changes_of_speaker():
    _, voices, local = heard([Turn(1, 4, "a"), Turn(4, 6, "b"), Turn(5, 7, "c"), Turn(9, 10, "a")], 10)
    cuts = [[1, 2.5], [2.5, 4], [4, 5], [5, 6], [6, 7], [9, 10]]
    assert speech_segments(voices, GRID, local, Analysis()) == pytest.approx(np.array(cuts), abs=0.045)


@pytest.mark.parametrize(("weight", "second"), [(0.0, 2), (0.4, 1)])
def test_local_speakers_name_a_second_voice_that_the_embedding_misses(weight, second):
    activity, voices, local = heard([Turn(0, 2.4, "a"), Turn(1.6, 4, "b"), Turn(7, 10, "c")], 10)
    embeddings = activity.copy()
    embeddings[voices[:, 1] > 0] = unit(np.array([1, 0, 0.15]))  # the louder voice, and a little like a third
    evidence = Evidence(embeddings, voices, GRID, 10, np.eye(3), local_speakers=local)
    scores = similarities(evidence, np.eye(3), Assignment(window_seconds=0.1, local_weight=weight))
    found = SpeakerScores(scores, voices).activity(evidence, Decisions("clustering_osd"))
    assert np.flatnonzero(found[50]).tolist() == [0, second]


@pytest.mark.parametrize(("ridge", "second"), [(None, 1), (0.1, 2)])
def test_a_ridge_tells_a_second_voice_from_a_profile_like_the_first(ridge, second):
    profiles = unit(np.array([[1, 0, 0], [1, 0.8, 0], [0, 0, 1]]))
    evidence = Evidence((profiles[0] + 0.6 * profiles[2])[None], np.ones((1, 2)), GRID, 1, np.eye(3))
    assert (-similarities(evidence, profiles, Assignment(ridge=ridge))[0]).argsort()[:2].tolist() == [
        0,
        second,
    ]


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_segment_is_embedded_once_and_alone(tmp_path, jobs):
    embedder = OnnxEmbedder(tiny_onnx_embedder(tmp_path / "e.onnx"), None, torch.device("cpu"))
    samples, segments = SOUND.astype(np.float32) / 32768, np.array([[1.0, 2], [2, 4], [6, 7], [11, 12]])
    with threads(jobs):
        found = embedder(Signal(samples, embedder.extractor), segments)
    for (start, end), nearby in zip(segments[:3], [(0, 1.9), (2.1, 4.9), (5.1, 8.9)], strict=True):
        (expected,) = embedder.pooled([samples[round(start * RATE) : round(end * RATE) + 240]])
        rows = found[slice(*map(embedder.grid.frames_before, nearby))]
        assert rows == pytest.approx(np.broadcast_to(expected, rows.shape), abs=1e-5)
