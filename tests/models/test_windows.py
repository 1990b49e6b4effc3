import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, frontend_settings

from frametk.detection.classifier import Classifier
from frametk.detection.decoding import EventDecoder, Rule
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.convnet import ConvNet
from frametk.models.network import Shape
from frametk.models.windows import run_windows


@given(st.integers(1, 200), st.integers(1, 50), st.floats(0.1, 1), st.integers(1, 8), st.integers(1, 5))
def test_windows_of_a_local_function_equal_one_long_run(length, window, hop_share, stride, batch_size):
    inputs = torch.arange(length, dtype=torch.float32)[:, None]
    outputs = run_windows(
        lambda batch: batch[:, ::stride], inputs, window, int(window * hop_share), stride, batch_size
    )
    assert outputs == pytest.approx(inputs[::stride].numpy(), rel=1e-5)


def loudness_network(extractor, strides):
    """The real convolutions, with weights that average a frame's level with its neighbours'."""
    network = ConvNet(
        Shape.of(extractor, 1), [[1, stride, 1] for stride in strides], channels=1, dilations=[]
    ).eval()
    with torch.no_grad():
        for block in network.stem:
            block.conv.weight.zero_()[:, :, 1] = torch.tensor([0.25, 0.5, 0.25])
        network.body[0].conv.weight.fill_(1)
        network.head.weight.fill_(1)
        network.head.bias.zero_()
        if extractor.settings.kind == "mfcc":  # only the first cepstrum is a level
            network.stem[0].conv.weight[:, torch.arange(network.shape.planes) % 3 > 0] = 0
            network.body[0].conv.weight[:, 1:] = 0
    return network


@pytest.mark.parametrize("kind", ["fbank", "logmel", "mfcc"])
@pytest.mark.parametrize(("lfr_m", "lfr_n"), [(1, 1), (4, 2), (5, 2), (7, 6)])
@pytest.mark.parametrize("strides", [[1], [2], [2, 2], [2, 2, 2]])
@pytest.mark.parametrize("rate", [8000, RATE])
def test_clicks_come_back_within_one_frame(kind, lfr_m, lfr_n, strides, rate):
    settings = frontend_settings(
        kind=kind, lfr_m=lfr_m, lfr_n=lfr_n, sample_rate=rate, num_mel_bins=40, dither=0
    )
    silence = FeatureExtractor(settings)(np.zeros(rate)).numpy()
    extractor = FeatureExtractor(settings, Cmvn.of(silence))  # which makes silence 0, and any sound more
    model = Classifier(
        loudness_network(extractor, strides), extractor, 5.0, ["click"], exclusive=False, background=False
    )
    model.activate = lambda outputs: outputs
    clicks, samples = np.array([1.5, 4.997, 8.123, 12.5, 15.871, 21.04]), np.zeros(24 * rate, np.float32)
    samples[np.round(clicks * rate).astype(int)] = 0.9

    level = model(Signal(samples, extractor))
    level = (level > 0.01 * level.max()).astype(np.float32)
    events = EventDecoder(["click"], {"click": Rule()}, exclusive=False)(level, model.grid, 24.0)
    assert [(event.start + event.end) / 2 for event in events] == pytest.approx(
        clicks, abs=model.grid.step_seconds
    )
