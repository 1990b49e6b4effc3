import gc
import resource
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, frontend_settings, tiny_onnx_embedder

from frametk.audio import read_audio, spool
from frametk.audio.levels import levelled
from frametk.errors import UserError
from frametk.frontend import signal as signal_module
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.fbank import Fbank
from frametk.frontend.signal import Signal
from frametk.frontend.sources import Source
from frametk.models.threads import in_parallel, threads
from frametk.speaker.onnx_embedder import OnnxEmbedder

PLAIN = FeatureExtractor(frontend_settings())


@pytest.fixture(scope="module", autouse=True)
def a_second_is_long():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signal_module, "_BLOCK_SAMPLES", 3001)
        patch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 10_000)
        yield


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.01, shape).astype(np.float32)


def normalising(settings, seed):
    return FeatureExtractor(settings, Cmvn.of(FeatureExtractor(settings)(seed * noise(RATE)).numpy()))


@given(st.lists(st.integers(0, 500), max_size=6), st.integers(-900, 3000), st.integers(-900, 3000))
def test_a_spool_slices_like_an_array(sizes, first, stop):
    rows = noise(sum(sizes), 3)
    stored = spool.Spool(np.split(rows, np.cumsum(sizes, dtype=int)), (3,))
    assert len(stored) == len(rows)
    assert np.array_equal(stored[first:stop], rows[first:stop])


@given(
    st.sampled_from(["fbank", "mfcc"]),
    st.integers(1, 7),
    st.integers(1, 4),
    st.integers(0, RATE),
    st.booleans(),
)
def test_features_made_in_blocks_equal_those_of_the_whole(kind, lfr_m, lfr_n, length, level):
    extractor = normalising(frontend_settings(kind=kind, lfr_m=lfr_m, lfr_n=lfr_n, dither=30), 1)
    samples = noise(length)
    features = Signal(samples, extractor, level).features(extractor)
    expected = extractor(levelled(samples, RATE) if level else samples)
    torch.testing.assert_close(features[:], expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(features[5:20], expected[5:20], atol=2e-3, rtol=0)
    assert np.array_equal(samples, noise(length))


def test_threads_make_the_very_features_of_one():
    extractor, samples = FeatureExtractor(frontend_settings(kind="mfcc", dither=30)), noise(3 * RATE)
    with threads(3):
        shared_out = Signal(samples, extractor).features(extractor, in_parallel)[:]
    assert torch.equal(shared_out, Signal(samples, extractor).features(extractor)[:])


@pytest.mark.filterwarnings("error")
def test_a_users_array_may_be_read_only_or_strided_and_is_not_changed():
    samples = noise(RATE)
    views = samples, np.frombuffer(samples.tobytes(), np.float32), samples[::-1].copy()[::-1]
    for view in (*views, samples.repeat(2)[::2], samples.astype(">f4")):
        signal = Source.of(view, RATE, None).signal(PLAIN, level=True)
        torch.testing.assert_close(
            signal.features(PLAIN)[:], PLAIN(levelled(noise(RATE), RATE)), atol=2e-3, rtol=0
        )
        assert np.array_equal(view, noise(RATE))


@pytest.mark.parametrize(("rate", "channel"), [(RATE, None), (48000, None), (44100, 2), (8000, 1)])
@pytest.mark.parametrize("length", [0, 5, 70_001])
def test_a_file_and_an_array_give_the_samples_that_are_read_whole(tmp_path, rate, channel, length):
    stereo = noise(length, 2)
    soundfile.write(tmp_path / "a.wav", stereo, rate, "FLOAT")
    expected = levelled(read_audio(tmp_path / "a.wav", RATE, channel=channel), RATE)
    mono = stereo[:, channel - 1] if channel else stereo.mean(axis=1)
    for signal in (
        Signal.from_file(tmp_path / "a.wav", PLAIN, channel, level=True),
        Signal.from_array(mono.astype(float), rate, PLAIN, level=True),
    ):
        np.testing.assert_allclose(signal.samples, expected, atol=1e-5)
        assert signal.seconds == len(expected) / RATE


def test_front_ends_that_differ_in_cmvn_share_their_fbank(monkeypatch):
    first, second, samples = normalising(PLAIN.settings, 1), normalising(PLAIN.settings, 9), noise(RATE)
    expected, signal = second(samples), Signal(samples, first)
    signal.features(first)[:]
    monkeypatch.delattr(Fbank, "__call__")
    torch.testing.assert_close(signal.features(second)[:], expected, atol=1e-3, rtol=0)


def test_a_front_end_at_another_rate_hears_resampled_audio():
    narrow, samples = FeatureExtractor(frontend_settings(sample_rate=8000, num_mel_bins=40)), noise(RATE)
    expected = narrow(soxr.resample(samples, RATE, 8000))
    torch.testing.assert_close(Signal(samples, PLAIN).features(narrow)[:], expected, atol=1e-2, rtol=0)


@given(st.integers(1, 400), st.integers(0, 9000), st.integers(0, 9000))
def test_constant_stretches_are_found_across_blocks(step, first, length):
    samples = noise(10_000)
    samples[first : first + length] = 0.25
    starts = np.arange(0, len(samples), step)
    found = Signal(samples, PLAIN).is_constant_from((starts + 0.5) / RATE)
    assert found.tolist() == [len(set(samples[start : start + step])) == 1 for start in starts]


def test_an_onnx_embedder_interpolates_between_its_windows(tmp_path):
    embedder = OnnxEmbedder(tiny_onnx_embedder(tmp_path / "e.onnx"), 0.5, torch.device("cpu"))
    samples = noise(3 * RATE + 240) * np.linspace(0.1, 9, 3 * RATE + 240, dtype=np.float32)
    windows = embedder.pooled([samples[start : start + 24240] for start in range(0, 24001, 8000)])
    expected = [np.interp(np.arange(0, 300, 4), 74.5 + 50 * np.arange(4), column) for column in windows.T]
    assert embedder(Signal(samples, PLAIN)) == pytest.approx(np.transpose(expected), abs=1e-5)


def test_a_long_file_is_not_kept_in_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", noise(600 * RATE), RATE)
    tracemalloc.start()
    signal = Signal.from_file(tmp_path / "a.wav", PLAIN, level=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < signal.samples.nbytes / 2


def test_full_scratch_space_is_named():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(UserError, match="set TMPDIR"):
            spool.Spool([noise(100)] * 1000)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
