import json

import numpy as np
import pytest
import torch
from support import RATE, config_of

from frametk.data.powerset import power_set
from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.frame_model import FrameModel, Signal
from frametk.models.network import Shape, build_network, load_network, save_network
from frametk.models.sinc import SincConv1d

CPU = torch.device("cpu")
MODELS = [
    ("demo", "speaker", "sincnet"),
    ("librispeech", "speaker", "convnet"),
    ("speaker", "speaker", "fbank"),
    ("speaker", "speaker", "free_conv"),
    ("speaker", "speaker", "resnet34", "speaker.model.channels=2"),
    ("librispeech", "osd", "convnet"),
    ("librispeech", "osd", "bigru"),
    ("librispeech", "osd", "pretrained"),
    ("events", "events", "convnet"),
    ("events", "events", "bigru"),
]


def build(recipe, section, model, *overrides):
    config = config_of(recipe, f"{section}/model={model}", *overrides)
    extractor = FeatureExtractor(config.frontend)
    torch.manual_seed(0)
    return FrameModel(
        build_network(getattr(config, section).model, Shape.of(extractor, 3)).eval(), extractor, 5.0
    )


def random_inputs(network, rows, frames):
    return (
        torch.randn(rows, frames * 160)
        if network.takes_waveform
        else torch.randn(rows, frames, network.shape.bins)
    )


@pytest.mark.parametrize("choice", MODELS)
def test_padding_never_changes_a_result(choice):
    network = build(*choice).network
    inputs = random_inputs(network, 2, 60)
    lengths = torch.tensor([inputs.shape[1], inputs.shape[1] * 37 // 60])
    alone = network(inputs[1:, : lengths[1]])[0]
    assert len(alone) == network.output_frames(int(lengths[1]))
    torch.testing.assert_close(network(inputs, lengths)[1, : len(alone)], alone, atol=1e-4, rtol=0)

    # In training too, where batch statistics could let it in.
    results = []
    for module in network.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    for padded in (inputs, torch.cat([inputs, 9 * random_inputs(network, 2, 21)], dim=1)):
        results.append(network(padded, lengths)[1, : len(alone)])
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)


@pytest.mark.parametrize("choice", MODELS)
@pytest.mark.parametrize("samples", [0, 1, 399, 1300, 4800])
def test_any_length_of_audio_runs(choice, samples):
    model = build(*choice)
    outputs = model(Signal(np.zeros(samples, np.float32), model.extractor))
    assert outputs.shape[1] == model.network.outputs
    assert np.isfinite(outputs).all()
    assert len(outputs) <= samples / RATE / model.grid.step_seconds + 1


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_sinc_filter_passes_its_band_and_stops_the_rest(rate):
    layer = SincConv1d(rate, filters=1, length=501)
    layer.set_cutoffs_hertz(torch.tensor([1000.0]), torch.tensor([2000.0]))

    def gain(hertz):
        return layer(torch.sin(2 * torch.pi * hertz * torch.arange(rate) / rate)[None]).std().item()

    assert gain(1000) / gain(1500) == pytest.approx(0.5, abs=0.02)
    assert gain(2000) / gain(1500) == pytest.approx(0.5, abs=0.02)
    assert max(gain(600), gain(2400)) < 0.01 * gain(1500)


def test_silence_gives_finite_gradients_to_the_cutoffs():
    network = build("demo", "speaker", "sincnet").network.train()
    network(torch.zeros(2, RATE)).square().sum().backward()
    assert all(torch.isfinite(weight.grad).all() for weight in network.parameters())


def test_sond_is_indifferent_to_the_order_of_speakers_and_to_empty_slots():
    network = build("demo", "sond", "compact").network
    embeddings, voices, profiles = torch.randn(1, 50, 8), torch.rand(1, 50, 3), torch.randn(1, 5, 8)

    def speaking(slots, present):
        logits = network(embeddings, voices, profiles[:, slots], torch.tensor([present], dtype=torch.bool), 2)
        return logits.softmax(dim=2)[0] @ torch.tensor(power_set(len(slots), 2).members).float()

    plain, shuffled = speaking([0, 1, 2], [1, 1, 1]), speaking([2, 3, 0, 4, 1], [1, 0, 1, 0, 1])
    torch.testing.assert_close(shuffled[:, [2, 4, 0]], plain, atol=1e-5, rtol=0)
    assert not shuffled[:, [1, 3]].any()
    assert not torch.allclose(plain[:, 0], plain[:, 1], atol=1e-4)


@pytest.mark.parametrize("speakers", [1, 2, 6])
def test_sond_hears_speech_exactly_where_the_detector_does(speakers):
    network, voices = (
        build("demo", "sond", "compact").network,
        torch.rand(1, 50, 3).sort(descending=True).values,
    )
    logits = network(
        torch.randn(1, 50, 8), voices, torch.randn(1, speakers, 8), torch.ones(1, speakers) > 0, 4
    )
    torch.testing.assert_close(1 - logits.softmax(dim=2)[..., 0], voices[..., 0], atol=1e-3, rtol=0)


def test_a_model_folder_cannot_run_code(tmp_path, monkeypatch):
    save_network(build("events", "events", "bigru").network, tmp_path)
    (tmp_path / "planted.py").write_text("import pathlib\npathlib.Path(__file__).with_name('ran').touch()\n")
    monkeypatch.syspath_prepend(tmp_path)
    stored = json.loads((tmp_path / "network.json").read_text())
    stored["spec"]["_target_"] = "planted.Network"
    (tmp_path / "network.json").write_text(json.dumps(stored))
    with pytest.raises(UserError, match="--trust-code"):
        load_network(tmp_path, CPU, trust_code=False)
    assert not (tmp_path / "ran").exists()
