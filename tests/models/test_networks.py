import copy
import json

import numpy as np
import pytest
import torch
from support import RATE, config_of

from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.frame_model import FrameModel
from frametk.models.layers import window_sums
from frametk.models.network import Shape, build_network, load_network, save_network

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


@pytest.mark.parametrize("choice", MODELS)
def test_the_shortest_audio_gives_an_output_and_less_gives_none(choice):
    model = build(*choice)
    enough = np.zeros(model.shortest_samples, np.float32)
    assert len(model(Signal(enough, model.extractor)))
    assert not len(model(Signal(enough[1:], model.extractor)))


@pytest.mark.parametrize("choice", [choice for choice in MODELS if choice[2] in ("convnet", "sincnet")])
def test_inference_gives_the_outputs_of_the_trained_layers_and_leaves_them_alone(choice):
    network = build(*choice).network
    inputs = random_inputs(network, 3, 700)
    with torch.no_grad():
        for weights in network.parameters():
            weights.mul_(torch.empty_like(weights).uniform_(0.5, 1.5)).add_(0.001)
        network.train()(3 * inputs[:, : inputs.shape[1] // 9] + 1)  # moves the running statistics
        expected = network.eval()(inputs)
    before = copy.deepcopy(network.state_dict())
    with torch.inference_mode():
        torch.testing.assert_close(network(inputs), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_a_convnet_reaches_as_far_as_it_says():
    network = build("librispeech", "osd", "convnet", "osd.model.lstm_size=0").network
    inputs = random_inputs(network, 1, 400).requires_grad_()
    network(inputs)[0, 200 // network.stride].sum().backward()
    heard = inputs.grad[0].any(dim=1).nonzero()
    assert (heard.min(), heard.max()) == (200 - network.reach, 200 + network.reach)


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


@pytest.mark.parametrize(("frames", "width"), [(1, 1), (2, 37), (9, 4), (9, 5)])
def test_window_sums_equal_plain_sums(frames, width):
    values, reach = torch.arange(2.0 * frames * 3).view(2, frames, 3).sin(), width // 2
    expected = [values[:, max(at - reach, 0) : at + reach + 1].sum(dim=1) for at in range(frames)]
    torch.testing.assert_close(window_sums(values, width), torch.stack(expected, dim=1))
