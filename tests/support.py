"""What several test modules share."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from frametk.data.lists import read_recordings
from frametk.experiment.config import load_config
from frametk.models.convnet import ConvNet
from frametk.models.network import Shape

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FRAMETK_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the benchmark data")
RATE = 16000

# The demo at about a third of its size.
SMALL_DEMO = (
    "corpus.options.sentences_per_voice=4",
    "simulate.train_meetings=40",
    "simulate.held_out_meetings=30",
    "simulate.dev_meetings=6",
    "simulate.test_meetings=8",
    "speaker.train.steps=120",
    "osd.train.steps=120",
    "sond.train.steps=100",
)


def config_of(recipe, *overrides):
    return load_config(ROOT / "recipes" / recipe, overrides)


_FRONTEND = config_of("demo").frontend


def frontend_settings(**changes):
    return replace(_FRONTEND, **changes)


def export_embedder(network, path):
    """Writes a network on fbank as an ONNX embedder in WeSpeaker's format."""

    class Pooled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, feats):
            return self.network(feats).mean(dim=1)

    with warnings.catch_warnings(action="ignore"):  # that this exporter is the older one
        axes = {"feats": {0: "batch", 1: "frames"}, "embs": {0: "batch"}}
        torch.onnx.export(
            Pooled().eval(),
            (torch.zeros(2, 150, 80),),
            path,
            input_names=["feats"],
            output_names=["embs"],
            dynamic_axes=axes,
            dynamo=False,
        )
    return path


def tiny_onnx_embedder(path):
    """An untrained embedder in WeSpeaker's format."""
    torch.manual_seed(0)
    return export_embedder(
        ConvNet(Shape(RATE, 1, 80), [[4, 2, 2], [8, 2, 2]], 32, [1], embedding_size=16), path
    )


def copy_recipe(name, folder):
    ignored = shutil.ignore_patterns("exp", "store", "downloads")
    return shutil.copytree(ROOT / "recipes" / name, folder / name, ignore=ignored)


def shell_environment():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"FRAMETK_ROOT": str(ROOT), "PATH": path}


def run_sh(folder, *arguments, cwd=None, check=True):
    done = subprocess.run(
        [folder / "run.sh", *map(str, arguments)],
        cwd=cwd or folder,
        env=shell_environment(),
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def run_stages(frametk, recipe, stages, *overrides):
    """As run.sh would, but in this process, through the `frametk` fixture. Stops at the first stage that fails."""
    log = ""
    for stage in stages:
        done = frametk("stage", stage, *overrides, cwd=recipe)
        log += done.err + done.out
        if done.status:
            break
    experiment = recipe / "exp/default"
    lists = experiment / "stages/prepare"
    return SimpleNamespace(
        status=done.status,
        log=log,
        experiment=experiment,
        lists=lists,
        recordings=lambda split: {r.id: r for r in read_recordings(lists / "recordings" / split)},
        results=lambda: json.loads((experiment / "results.json").read_text()),
    )


def run_through(frametk, recipe, stages, *overrides):
    """The same for stages that must succeed. Returns what they printed."""
    done = run_stages(frametk, recipe, stages, *overrides)
    assert done.status == 0, done.log
    return done.log
