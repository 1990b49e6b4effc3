"""An ONNX embedder on a GPU. A stand-in takes the place of onnxruntime's CUDA, so nothing here measures one."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from support import tiny_onnx_embedder
from untrained import bursts

from frametk.speaker import onnx_embedder
from frametk.speaker.onnx_embedder import OnnxEmbedder

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tiny_onnx_embedder(tmp_path_factory.mktemp("onnx") / "embedder.onnx")


@pytest.fixture
def runtime(monkeypatch):
    """`fault` is what is wrong with CUDA, and `runs` lists the provider that each batch was given to."""
    state = SimpleNamespace(fault=None, runs=[])

    class Session(onnxruntime.InferenceSession):
        def __init__(self, content, options, providers, **others):
            (self.asked,) = providers
            super().__init__(content, options, [CPU], **others)

        def get_providers(self):
            return [CPU] if self.asked == CPU or state.fault == "no library" else [CUDA, CPU]

        def run(self, *arguments):
            if self.asked != CPU and state.fault == "no kernel":
                raise RuntimeError("CUDNN_STATUS_NOT_SUPPORTED")
            state.runs.append(self.asked)
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [CUDA] * (state.fault != "no CUDA") + [CPU]
    )
    onnx_embedder._say_once.cache_clear()
    return state


def embed(file, device):
    return OnnxEmbedder(file, None, torch.device(device)).pooled([bursts(1)])


def test_it_runs_on_the_chosen_gpu_without_a_word(file, runtime, capsys):
    embed(file, "cuda:1")
    provider, settings = runtime.runs[-1]
    assert (provider, settings["device_id"], *capsys.readouterr()) == (CUDA, 1, "", "")


@pytest.mark.parametrize(
    ("device", "fault", "reason"),
    [
        ("cuda", "no CUDA", "pip install onnxruntime-gpu"),
        ("cuda", "no library", "could not load CUDA"),
        ("cuda", "no kernel", "CUDNN_STATUS_NOT_SUPPORTED"),
        ("mps", None, "only with CUDA"),
    ],
)
def test_where_it_cannot_that_is_said_once_and_the_cpu_serves(file, runtime, capsys, device, fault, reason):
    runtime.fault = fault
    np.testing.assert_array_equal(embed(file, device), embed(file, "cpu"))
    embed(file, device)
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert f"runs on the CPU, not on {device}" in line and reason in line and not out
    assert set(runtime.runs) == {CPU}
