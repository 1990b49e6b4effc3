import contextlib
import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch
from support import RATE, ROOT, config_of, tiny_onnx_embedder
from untrained import COMPACT_SOND, CONVNET, bursts, pack_diarizer, pack_events, pack_speakers

from frametk import load
from frametk.cli.main import main
from frametk.diarization.pipeline import SecondDetector
from frametk.frontend.signal import Signal
from frametk.models.network import Network
from frametk.models.sond_base import SondInputs
from frametk.speaker.onnx_embedder import OnnxEmbedder

SOUND = bursts(6, seed=3).astype(np.float32) / 32768


def spec(section, name, **changes):
    return getattr(config_of("librispeech", f"{section}/model={name}"), section).model | changes


def exported(model):
    out = model.with_name("onnx")
    assert main(["export", str(model), "-o", str(out)]) == 0
    return out, json.loads((out / "export.json").read_text())


def run(out, entry, **inputs):
    onnx.checker.check_model(out / entry["file"])
    (outputs,) = onnxruntime.InferenceSession(out / entry["file"]).run(list(entry["outputs"]), inputs)
    for name, values in (inputs | dict.fromkeys(entry["outputs"], outputs)).items():
        stated = (entry["inputs"] | entry["outputs"])[name]
        assert stated == {"type": values.dtype.name, "shape": ["batch", *values.shape[1:]]}
    return outputs


def assert_windows_equal(out, entry, model, count):
    """A consumer who goes by the JSON gets what frametk gets for the same audio."""
    window, hop, stride = entry["window"], entry["hop"], entry["stride"]
    inputs = model.inputs(Signal(SOUND, model.extractor))[: window + (count - 1) * hop]
    batch = np.stack([inputs[n * hop :][:window] for n in range(count)])
    outputs = run(out, entry, **dict.fromkeys(entry["inputs"], batch))
    expected, frames = model.run(inputs), outputs.shape[1]
    sums, weights = np.zeros_like(expected), np.zeros((len(expected), 1))
    for n, output in enumerate(outputs):
        taper = np.array([[min(j + 1, frames - j)] for j in range(frames)])
        sums[n * hop // stride :][:frames] += taper * output
        weights[n * hop // stride :][:frames] += taper
    assert np.abs(sums / weights - expected).max() < min(
        1e-4 * np.abs(expected).max(), expected.std(axis=0).max() / 100
    )
    times = entry["first_frame_centre_seconds"] + entry["frame_step_seconds"] * np.arange(len(expected))
    assert times == pytest.approx(model.grid.centres(len(expected)))


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    network = CONVNET | {"pool_frequency": True, "lstm_size": 3}
    return exported(pack_events(folder / "model", network, kind="logmel", dither=0.0))


def test_the_example_in_the_manual_gives_frametks_probabilities(sounds):
    folder, shown = sounds[0].parent, {}
    soundfile.write(folder / "night.wav", SOUND, RATE)
    with contextlib.chdir(folder):
        exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)[1], shown)
    times, probabilities, labels = load(folder / "model").probabilities(SOUND[: 2 * RATE + 240], RATE)
    assert shown["network"]["labels"] == labels
    assert shown["times"] == pytest.approx(times)
    assert shown["probabilities"] == pytest.approx(probabilities, abs=1e-3)
    assert np.ptp(probabilities) > 0.5


def test_the_files_hold_the_rules_and_no_local_path(sounds):
    out, described = sounds
    assert described["detect"]["hum"]["threshold"] == 0.5 and not described["levelled"]
    assert b".py" not in (out / "events.onnx").read_bytes()


def test_a_users_file_is_not_overwritten(frametk, tmp_path):
    embedder, out = tiny_onnx_embedder(tmp_path / "embedder.onnx"), tmp_path / "out"
    assert frametk("export", embedder, "-o", out).status == frametk("export", embedder, "-o", out).status == 0
    assert (out / "speaker.onnx").read_bytes() == embedder.read_bytes()
    (out / "speaker.onnx").write_text("mine")
    assert "is a file of yours" in frametk("export", embedder, "-o", out).err
    assert (out / "speaker.onnx").read_text() == "mine"
    assert frametk("export", embedder, "-o", out, "--overwrite").status == 0


@pytest.mark.parametrize(
    "network",
    [spec("osd", "bigru", channels=4, gru_size=3), spec("osd", "pretrained")],
    ids=["bigru", "pretrained"],
)
def test_detectors(network, tmp_path):
    packed = pack_diarizer(tmp_path / "model", detector=network)
    (model := load(packed).frame_model()).diarizer = None  # only the detector is wanted
    model.save(tmp_path / "detector")
    out, described = exported(tmp_path / "detector")
    assert_windows_equal(out, described["networks"]["osd"], model.classifier, 3)


def test_a_second_detector_is_exported_with_its_weights(tmp_path):
    embedder = OnnxEmbedder(tiny_onnx_embedder(tmp_path / "a.onnx"), 0.5, torch.device("cpu"))
    model = load(pack_diarizer(tmp_path / "one", embedder=embedder, sond=None)).frame_model()
    second = (
        load(pack_diarizer(tmp_path / "other", detector=CONVNET | {"channels": 5})).frame_model().classifier
    )
    model.diarizer.second_detector = SecondDetector(second, [0.25, 0.5, 0.0])
    model.save(tmp_path / "both")
    out, described = exported(tmp_path / "both")
    assert_windows_equal(out, described["networks"]["second_osd"], second, 1)
    assert described["networks"]["second_osd"]["weights"] == [0.25, 0.5, 0.0]


_SMALL = {"filters": 6, "channels": 4, "embedding_size": 5}


@pytest.mark.parametrize(
    "network",
    [
        spec("speaker", "sincnet", **_SMALL, dilations=[], dilation=2),
        spec("speaker", "sincnet_paper", **_SMALL, dense_sizes=[8], hop_seconds=0.05),
        pytest.param(spec("speaker", "sincnet_compact", **_SMALL), marks=pytest.mark.slow),
        pytest.param(spec("speaker", "free_conv", **_SMALL), marks=pytest.mark.slow),
        pytest.param(spec("speaker", "fbank", **_SMALL), marks=pytest.mark.slow),
        pytest.param(spec("speaker", "convnet"), marks=pytest.mark.slow),
    ],
)
def test_speaker_networks(network, tmp_path):
    out, described = exported(pack_speakers(tmp_path / "model", network))
    model = load(tmp_path / "model").speaker_model()
    assert_windows_equal(out, described["networks"]["speaker"], model.embedder, 3)
    assert described["identify"]["profiles"]["B"] == model.gallery.profiles[1].tolist()


@pytest.mark.parametrize(
    "kind",
    ["compact", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("paper_small", "paper_small_v1"))],
)
def test_diarization_models(kind, tmp_path):
    if kind != "compact":
        embedder = config_of("librispeech", f"sond/model={kind}").speaker.model
        embedder |= {"blocks": [1, 1], "channels": 2, "embedding_size": 8}
        sizes = {"max_speakers": 4, "max_overlap": 2, "attention_blocks": 1, "fsmn_layers": 1}
        sond = spec("sond", kind, encoder=embedder, **sizes)
    else:
        embedder = OnnxEmbedder(tiny_onnx_embedder(tmp_path / "a.onnx"), 0.5, torch.device("cpu"))
        sond = COMPACT_SOND
    out, described = exported(pack_diarizer(tmp_path / "model", embedder=embedder, sond=sond))
    model, networks = load(tmp_path / "model").frame_model(), described["networks"]
    assert {path.name for path in out.glob("[!.]*")} == {
        "export.json",
        *(n["file"] for n in networks.values()),
    }
    assert_windows_equal(out, networks["osd"], model.classifier, 1)
    if kind != "compact":
        assert_windows_equal(out, networks["speaker"], model.diarizer.embedder, 2)
        model.diarizer.embedder.network = model.diarizer.sond.network.encoder
        assert_windows_equal(out, networks["sond_encoder"], model.diarizer.embedder, 2)

    entry, size = networks["sond"], model.diarizer.embedder.size
    assert entry["power_set"] == [[], [0], [1], [0, 1], [2], [0, 2], [1, 2], [3], [0, 3], [1, 3], [2, 3]]
    torch.manual_seed(5)
    inputs = {
        "embeddings": torch.randn(4, entry["window"], size),
        "voices": torch.rand(4, entry["window"], 3).cumprod(dim=2),
        "profiles": torch.randn(4, 1, size) + 0.3 * torch.randn(4, 4, size),  # alike, as real ones can be
        "present": torch.tensor([[1, 1, 1, 1], [0, 0, 1, 0], [1, 0, 1, 1], [1, 1, 0, 0]], dtype=torch.bool),
    }
    expected = model.diarizer.sond.network.logits(SondInputs(**inputs, max_overlap=2)).detach().numpy()
    for rows in (slice(None), slice(2, 3)):
        found = run(out, entry, **{name: values[rows].numpy() for name, values in inputs.items()})
        np.testing.assert_allclose(found, expected[rows], atol=1e-4, rtol=1e-5)


class Branching(Network):
    def __init__(self, shape, branches):
        super().__init__(shape)
        self.head, self.branches = torch.nn.Linear(shape.bins, shape.outputs), branches

    def forward(self, inputs, lengths=None):
        return self.head(inputs.abs() if self.branches and inputs.sum() > 0 else inputs)


@pytest.mark.parametrize(("branches", "message"), [(True, "cannot be exported"), (False, "other results")])
def test_a_network_that_onnx_does_not_follow_is_refused(frametk, tmp_path, monkeypatch, branches, message):
    model = pack_events(tmp_path / "model", {"_target_": f"{__name__}.Branching", "branches": branches})
    monkeypatch.setattr(
        "frametk.export.graphs.with_stand_ins", lambda network: Branching(network.shape, branches)
    )
    done = frametk("export", model, "-o", tmp_path / "out", "--trust-code")
    assert done.status == 1
    assert message in done.err and done.err.count("\n") == 2
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {".frametk-written": ""}
