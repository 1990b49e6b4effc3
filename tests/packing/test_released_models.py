"""Models that version 0.1 packed, made by make_released.py, give what they gave then."""

import json
import shutil
from pathlib import Path

import pytest
from support import RATE
from untrained import bursts

from frametk import load, parts
from frametk.detection.segmentation import Segmentation
from frametk.models.network import Network

SOUND = bursts(8, seed=5)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    shutil.unpack_archive(
        Path(__file__).with_name("released.zip"), folder := tmp_path_factory.mktemp("released")
    )
    return folder


def assert_outputs(model, then):
    now = {
        "events": lambda: model.detect(SOUND, RATE).events,
        "embedding": lambda: model.embed(SOUND, RATE).tolist(),
        "turns": lambda: model.diarize(SOUND, RATE).turns,
        "three_speakers": lambda: model.diarize(SOUND, RATE, num_speakers=3).turns,
    }
    for job, expected in then.items():
        assert now[job]() == [pytest.approx(each, abs=1e-4) for each in expected] != []


@pytest.mark.parametrize(
    "name", ["convnet", "bigru", "sincnet", "chunk_sincnet", "compact_sond", "paper_sond", "onnx"]
)
def test_it_opens_without_trust_and_packs_again(released, name, tmp_path):
    then, model = json.loads((released / "outputs.json").read_text())[name], load(released / name)
    assert json.loads((released / name / "model.json").read_text())["format_version"] == 3
    assert_outputs(model, then)
    (model.frame_model() if model.labels else model.speaker_model()).save(tmp_path)
    assert_outputs(load(tmp_path), then)
    assert not any("frametk." in file.read_text() for file in tmp_path.rglob("*.json"))


def test_the_one_network_that_is_too_large_to_keep_here_is_found():
    assert parts.find("frametk.models.segmentation.Segmentation", Network) is Segmentation
