import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import firwin
from support import RATE, config_of

from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.network import Shape, build_network
from frametk.models.sinc import FreeConv1d, SincConv1d
from frametk.models.windows import run_windows
from frametk.report.speaker_plots import findings
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.filters import inspect_filters

SMALL = ("speaker.model.filters=4", "speaker.model.channels=4", "speaker.model.dense_sizes=[8]")


def embedder(model, *overrides):
    config = config_of("speaker", f"speaker/model={model}", *overrides)
    extractor = FeatureExtractor(config.frontend)
    torch.manual_seed(0)
    return NetworkEmbedder(build_network(config.speaker.model, Shape.of(extractor)).eval(), extractor, 1.0)


@pytest.mark.parametrize(("rate", "dilation"), [(8000, 1), (16000, 1), (16000, 2), (44100, 1)])
def test_a_filter_passes_its_band_and_stops_the_rest(rate, dilation):
    layer = SincConv1d(rate, filters=1, length=501, dilation=dilation)
    layer.set_cutoffs_hertz(torch.tensor([1000.0]), torch.tensor([2000.0]))

    def gain(hertz):
        return layer(torch.sin(2 * torch.pi * hertz * torch.arange(rate // 4) / rate)[None]).std().item()

    assert gain(1000) / gain(1500) == pytest.approx(0.5, abs=0.02)
    assert gain(2000) / gain(1500) == pytest.approx(0.5, abs=0.02)
    assert max(gain(600), gain(2400)) < 0.01 * gain(1500)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_the_starting_filters_are_scipys_band_passes_on_a_mel_scale(rate):
    layer = SincConv1d(rate)
    low, high = (cutoffs.double().numpy() for cutoffs in layer.starting_cutoffs_hertz())
    assert (len(low), low[0], high[-1]) == pytest.approx((80, 80, rate / 2), abs=0.01)
    assert np.ptp(np.diff(2595 * np.log10(1 + (low - 50) / 700))) < 0.01
    for taps, band in zip(layer.taps().detach().numpy()[:-1], zip(low, high, strict=True), strict=False):
        expected = firwin(251, band, pass_zero=False, scale=False, fs=rate)
        assert taps == pytest.approx(expected / expected[125], abs=2e-4)


def test_the_starting_range_is_a_setting():
    low, high = SincConv1d(RATE, 10, low_hertz=250, high_hertz=3300).cutoffs_hertz()
    assert (low[0].item(), high[-1].item()) == pytest.approx((300, 3400))


@pytest.mark.parametrize(("stride", "padding", "dilation"), [(1, 0, 1), (3, 7, 1), (2, 5, 3)])
def test_outputs_equal_conv1d_and_gradients_pass_gradcheck(stride, padding, dilation):
    layer = SincConv1d(RATE, 3, 15, stride, padding, dilation, high_hertz=2000).double()
    samples = torch.randn(2, 60, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    expected = torch.conv1d(samples[:, None], layer.taps()[:, None], None, stride, padding, dilation)
    torch.testing.assert_close(layer(samples), expected.mT)

    def filtered(low_khz, band_khz, samples):
        return torch.func.functional_call(layer, {"low_khz": low_khz, "band_khz": band_khz}, samples)

    assert torch.autograd.gradcheck(filtered, (layer.low_khz, layer.band_khz, samples.requires_grad_()))


@given(
    st.sampled_from(["even", "quadrature", "free"]),
    st.integers(1, 9),
    st.integers(1, 3),
    st.integers(61, 5000),
)
def test_every_bank_equals_conv1d_however_its_batch_is_split(kind, stride, dilation, length):
    shape = (21, stride, 2, dilation)
    layer = (
        FreeConv1d(2, *shape) if kind == "free" else SincConv1d(RATE, 2, *shape, quadrature=kind != "even")
    )
    samples = torch.randn(5, length, generator=torch.Generator().manual_seed(0))
    expected = torch.conv1d(samples[:, None], layer.taps()[:, None], None, *shape[1:]).mT
    torch.testing.assert_close(layer.pooled(samples, torch.abs), expected.abs(), atol=1e-4, rtol=0)


def test_the_compact_network_takes_each_bands_peaks_over_three_samples():
    network = embedder("sincnet_compact", *SMALL).network
    samples = torch.randn(2, 3200, generator=torch.Generator().manual_seed(0))
    peaks = torch.max_pool1d(torch.conv1d(samples[:, None], network.bank.taps()[:, None]).abs(), 3)
    torch.testing.assert_close(network(samples)[:, 0], network.head(network.body(peaks)), atol=1e-4, rtol=0)


def test_bands_never_close_or_pass_nyquist():
    layer = SincConv1d(RATE, 3)
    layer.load_state_dict({"low_khz": torch.tensor([0, -2, 99.0]), "band_khz": torch.tensor([0, 99, -1.0])})
    assert torch.stack(layer.cutoffs_hertz()).T.tolist() == [[50, 100], [2050, 8000], [7950, 8000]]


@pytest.mark.parametrize(
    "choice", [("sincnet",), ("free_conv",), ("sincnet_compact", *SMALL), ("sincnet_paper", *SMALL)]
)
def test_silence_gives_finite_outputs_and_gradients(choice):
    network = embedder(*choice).network.train()
    outputs = network(torch.zeros(2, 3200))
    outputs.square().sum().backward()
    assert all(torch.isfinite(each).all() for each in (outputs, *(w.grad for w in network.parameters())))


@pytest.mark.parametrize("batch_size", [1, 7, 128])
def test_every_whole_chunk_is_heard_once_at_any_batch_size(batch_size):
    model = embedder("sincnet_paper", *SMALL, "speaker.model.sinc_stride=16")
    samples = torch.randn(49460, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model.network(samples.unfold(0, 3200, 160))[:, 0].numpy()
    assert len(expected) == 290
    assert run_windows(model.network, samples, 6400, 3200, 160, batch_size) == pytest.approx(
        expected, abs=1e-4
    )
    assert model(Signal(samples.numpy(), model.extractor)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("setting", ["padding=0", "padding=300", "dilation=2", "length=101", "sinc_stride=7"])
def test_the_frame_grid_follows_the_filters_settings(setting):
    model = embedder("sincnet", f"speaker.model.{setting}")
    network, samples = model.network, torch.zeros(1, RATE)
    samples[0, round(model.grid.centres(11)[-1] * RATE)] = 1
    energies = network._log_energies(network.bank, samples, None)[0].exp().sum(dim=1).detach()
    assert np.average(np.arange(len(energies)), weights=energies - energies.min()) == pytest.approx(
        40, abs=0.1
    )
    assert network(samples).shape[1] == network.output_frames(RATE)


def test_dead_and_duplicate_filters_are_named():
    model = embedder("sincnet")
    noise = np.random.default_rng(0).normal(size=(2, RATE))
    assert "Dead filters: none. Duplicates: none." in findings(
        inspect_filters(model, list(noise.astype(np.float32)))
    )

    low, high = (cutoffs.detach().clone() for cutoffs in model.network.bank.cutoffs_hertz())
    low[40], high[40] = low[10], high[10]
    model.network.bank.set_cutoffs_hertz(low, high)
    telephone = np.fft.irfft(np.fft.rfft(noise) * (np.arange(RATE // 2 + 1) < 4000)) * np.hanning(RATE)
    filters = inspect_filters(model, list(telephone.astype(np.float32)))
    assert filters["duplicates"] == [[10, 40]]
    assert set(np.flatnonzero(low > 4200)) <= set(filters["dead"]) <= set(np.flatnonzero(low > 4000))
    assert inspect_filters(embedder("fbank"), []) is None
