import functools
import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from support import RATE, tiny_onnx_embedder
from untrained import bursts, pack_diarizer, pack_events, pack_speakers

from frametk import UserError, load
from frametk.speaker.onnx_embedder import OnnxEmbedder

SOUND = bursts(1)


def pack_with_onnx(folder):
    embedder = OnnxEmbedder(tiny_onnx_embedder(folder.with_suffix(".onnx")), 0.5, torch.device("cpu"))
    return pack_diarizer(folder, embedder=embedder)


def damaged_copies(data, rng):
    yield from (b"", data[: len(data) // 2], bytes(len(data)))
    for place in rng.integers(len(data), size=8):
        yield data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :]


@pytest.mark.parametrize("pack", [pack_events, pack_speakers, pack_diarizer, pack_with_onnx])
def test_damage_to_any_file_is_refused_and_the_file_is_named(pack, tmp_path):
    model, rng = pack(tmp_path / "model"), np.random.default_rng(0)
    for file in sorted(path for path in model.rglob("*") if path.is_file()):
        data = file.read_bytes()
        for damaged in damaged_copies(data, rng):
            file.write_bytes(damaged)
            with pytest.raises(UserError, match=file.name):
                load(model)
        file.unlink()
        with pytest.raises(UserError, match=file.name):
            load(model)
        file.write_bytes(data)
    load(model)


def places_in(tree, place=()):
    yield place
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield from places_in(tree[key], (*place, key))


def edit(model, text, place, value):
    """As a user would who has deleted the checksum to keep an edit."""
    manifest = json.loads(text)
    del manifest["checksum"]
    functools.reduce(lambda tree, key: tree[key], place[:-1], manifest)[place[-1]] = value
    (model / "model.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("pack", [pack_speakers, pack_diarizer])
@pytest.mark.parametrize("value", [[[]], {"x": 1}, 1e99, -(10**12), 10**400, float("nan")])
def test_an_edit_of_the_wrong_type_or_an_absurd_size_is_refused(pack, value, tmp_path):
    text = (pack(tmp_path) / "model.json").read_text()
    for place in places_in(json.loads(text)):
        if place and place[0] not in ("checksum", "frametk_version"):
            edit(tmp_path, text, place, value)
            with pytest.raises(UserError, match=r"model\.json|damaged"):
                load(tmp_path)


def test_a_tuned_value_can_be_edited_on_purpose(tmp_path):
    text = (pack_events(tmp_path) / "model.json").read_text()
    (tmp_path / "model.json").write_text(text.replace('"threshold": 0.5', '"threshold": 0.7'))
    with pytest.raises(UserError, match='delete its "checksum"'):
        load(tmp_path)
    edit(tmp_path, text, ("detect", "rules", "hum", "threshold"), 0.7)
    assert load(tmp_path).frame_model().decoder.rules["hum"].threshold == 0.7
    edit(tmp_path, text, ("detect", "rules", "hum", "threshold"), "0.7")
    with pytest.raises(UserError, match=r"detect\.rules\.hum\.threshold is '0\.7', but must be a number"):
        load(tmp_path)


def test_other_line_ends_or_key_order_and_stray_files_are_no_damage(tmp_path):
    model = pack_events(tmp_path / "model")
    copy = shutil.copytree(model, tmp_path / "copy")
    for file in [*copy.rglob("*.json"), copy / "cmvn.txt"]:
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    manifest = json.loads((copy / "model.json").read_text())
    (copy / "model.json").write_text(json.dumps(manifest, sort_keys=True))
    (copy / "README.md").write_text("Mine")
    assert load(copy).detect(SOUND, RATE).events == load(model).detect(SOUND, RATE).events != []


def test_a_command_says_it_once_and_writes_nothing(frametk, tmp_path):
    (pack_events(tmp_path / "model") / "frames/weights.safetensors").write_bytes(b"x")
    soundfile.write(tmp_path / "a.wav", SOUND, RATE)
    done = frametk("detect", tmp_path / "model", tmp_path / "a.wav", "-o", tmp_path / "out")
    assert done.status == 1
    assert done.err.count("\n") == 1 and "weights.safetensors is damaged" in done.err
    assert not (tmp_path / "out").exists()
