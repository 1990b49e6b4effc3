"""Makes released.zip: tiny models with random weights as version 0.1 packed them, and what it made of a sound.

git worktree add /tmp/released 741fd09
PYTHONPATH=/tmp/released:/tmp/released/tests python tests/packing/make_released.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import torch
from frametk.inference.onnx_embedder import OnnxEmbedder
from support import RATE, config_of, tiny_onnx_embedder
from untrained import bursts, pack_diarizer, pack_events, pack_speakers

import frametk


def spec(section, name, recipe="librispeech", **changes):
    return getattr(config_of(recipe, f"{section}/model={name}"), section).model | changes


def outputs(folder):
    model, sound = frametk.load(folder), bursts(8, seed=5)
    found = {"events": model.detect(sound, RATE).events} if model.labels else {}
    if (folder / "speaker").exists():
        found["embedding"] = model.embed(sound, RATE).tolist()
    if (folder / "sond").exists():
        found["turns"] = model.diarize(sound, RATE).turns
        found["three_speakers"] = model.diarize(sound, RATE, num_speakers=3).turns
    return found


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch, "models")
    resnet = spec("speaker", "resnet34", blocks=[1, 1], channels=2, embedding_size=8)
    sizes = {"max_speakers": 4, "max_overlap": 2, "attention_blocks": 1, "fsmn_layers": 1}
    paper = spec("sond", "paper_small", encoder=resnet, attention_size=8, fsmn_size=8, **sizes)
    narrow = {"filters": 8, "channels": 8, "embedding_size": 8}
    onnx = OnnxEmbedder(tiny_onnx_embedder(Path(scratch, "e.onnx")), 0.5, torch.device("cpu"))
    pack_events(root / "convnet", kind="mfcc")
    pack_events(root / "bigru", spec("events", "bigru", "events", channels=8, gru_size=4), lfr_m=3, lfr_n=2)
    pack_speakers(root / "sincnet", spec("speaker", "sincnet", hidden_size=8, **narrow))
    pack_speakers(root / "chunk_sincnet", spec("speaker", "sincnet_compact", dense_sizes=[8], **narrow))
    pack_diarizer(root / "compact_sond")
    pack_diarizer(root / "paper_sond", embedder=resnet, sond=paper)
    pack_diarizer(root / "onnx", embedder=onnx)
    (root / "outputs.json").write_text(
        json.dumps({each.name: outputs(each) for each in sorted(root.iterdir())})
    )
    shutil.make_archive(str(Path(__file__).with_name("released")), "zip", root)
