import kaldi_native_fbank as knf
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from support import DATA, RATE, config_of, frontend_settings, needs_data

from frametk.audio import read_audio
from frametk.augment.features import augment_features
from frametk.errors import UserError
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.spectral import stack_frames
from frametk.frontend.streaming import StreamingExtractor


def sound(samples, seed=0):
    """Coloured noise with a DC offset."""
    noise = signal.lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(0, 0.02, samples))
    return (noise + 0.01).astype(np.float32)


def kaldi_fbank(samples, settings):
    options = knf.FbankOptions()
    options.mel_opts.num_bins = settings.num_mel_bins
    frame = options.frame_opts
    frame.snip_edges = settings.snip_edges
    frame.dither, frame.samp_freq, frame.window_type = 0, settings.sample_rate, settings.window
    frame.frame_length_ms, frame.frame_shift_ms = (
        1000 * settings.frame_length_seconds,
        1000 * settings.frame_shift_seconds,
    )
    fbank = knf.OnlineFbank(options)
    fbank.accept_waveform(settings.sample_rate, (samples * 32768).tolist())
    fbank.input_finished()
    return np.array([fbank.get_frame(frame) for frame in range(fbank.num_frames_ready)])


@pytest.fixture
def torchaudio():
    try:
        import torchaudio
    except (ImportError, OSError):
        pytest.skip("torchaudio does not load beside this torch")
    return torchaudio


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"window": "povey"},
        {"window": "povey", "snip_edges": False},
        {"window": "rectangular"},
        {"sample_rate": 8000, "num_mel_bins": 40},
        {"window": "hanning", "frame_length_seconds": 0.032, "frame_shift_seconds": 0.008},
    ],
)
def test_fbank_equals_kaldi_native_fbank(changes):
    settings, samples = frontend_settings(dither=0, **changes), sound(7 * RATE + 37)
    assert np.abs(FeatureExtractor(settings)(samples).numpy() - kaldi_fbank(samples, settings)).mean() < 1e-4


@needs_data
def test_fbank_equals_kaldi_native_fbank_on_a_real_meeting():
    settings, samples = frontend_settings(dither=0), read_audio(DATA / "ami_excerpts/train/trn00.flac", RATE)
    assert np.abs(FeatureExtractor(settings)(samples).numpy() - kaldi_fbank(samples, settings)).mean() < 1e-4


def test_fbank_equals_torchaudio(torchaudio):
    samples = sound(6 * RATE)
    expected = torchaudio.compliance.kaldi.fbank(
        torch.tensor(samples)[None] * 32768, num_mel_bins=80, window_type="hamming"
    )
    assert (FeatureExtractor(frontend_settings(dither=0))(samples) - expected).abs().mean() < 1e-4


def test_mfcc_with_deltas_equals_torchaudio(torchaudio):
    samples = sound(RATE)
    cepstra = torchaudio.compliance.kaldi.mfcc(
        torch.tensor(samples)[None] * 32768, num_mel_bins=40, window_type="hamming"
    ).T
    slopes = torchaudio.functional.compute_deltas(cepstra)
    expected = torch.cat([cepstra, slopes, torchaudio.functional.compute_deltas(slopes)]).T
    found = FeatureExtractor(config_of("events", "frontend=mfcc", "frontend.dither=0").frontend)(samples)
    assert (found - expected).abs().mean() < 1e-3


def test_log_mel_is_40_bands_in_decibels():
    extractor = FeatureExtractor(config_of("events", "frontend=logmel", "frontend.dither=0").frontend)
    assert (extractor(sound(RATE) * 10) - extractor(sound(RATE))).numpy() == pytest.approx(
        np.full((98, 40), 20), abs=0.01
    )


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (559, 1), (560, 2)])
@pytest.mark.parametrize("kind", ["fbank", "mfcc"])
def test_only_whole_frames_count(samples, frames, kind):
    extractor = FeatureExtractor(frontend_settings(kind=kind, lfr_m=3))
    assert extractor(np.zeros(samples)).shape == (frames, extractor.size)


def test_dither_has_kaldis_strength_and_follows_its_seed():
    silence = np.zeros(4 * RATE)
    first, again, other = (
        FeatureExtractor(frontend_settings(dither_seed=seed))(silence) for seed in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    expected = kaldi_fbank(np.random.default_rng(5).normal(size=len(silence)) / 32768, frontend_settings())
    assert first.mean().item() == pytest.approx(expected.mean(), abs=0.05)


def test_lfr_repeats_the_edge_frames():
    stacked = stack_frames(torch.arange(7.0)[:, None], lfr_m=5, lfr_n=3)
    assert stacked.tolist() == [[0, 0, 0, 1, 2], [1, 2, 3, 4, 5], [4, 5, 6, 6, 6]]


@given(
    st.sampled_from(["fbank", "logmel", "mfcc"]),
    st.integers(1, 7),
    st.integers(1, 6),
    st.lists(st.integers(0, 2500), max_size=12),
    st.booleans(),
)
def test_streaming_equals_offline_for_any_chunking(kind, lfr_m, lfr_n, sizes, snip_edges):
    settings = frontend_settings(kind=kind, lfr_m=lfr_m, lfr_n=lfr_n, dither=30, snip_edges=snip_edges)
    samples = sound(sum(sizes))
    extractor = FeatureExtractor(settings, Cmvn.of(FeatureExtractor(settings)(sound(RATE, seed=1)).numpy()))
    stream = StreamingExtractor(extractor)
    pieces = [stream.accept(chunk) for chunk in np.split(samples, np.cumsum(sizes)[:-1].astype(int))]
    rest = stream.finish()
    torch.testing.assert_close(torch.cat([*pieces, rest]), extractor(samples), atol=2e-3, rtol=0)
    assert len(rest) <= -(-extractor.front_end.reach_samples // 160)  # held back only for its context


def test_cmvn_adds_up_over_recordings_and_survives_its_file(tmp_path):
    features = np.random.default_rng(0).normal(12, 3, (500, 4)).astype(np.float32)
    (Cmvn.of(features[:100]) + Cmvn.of(features[100:])).save(tmp_path / "cmvn")
    normalised = Cmvn.load(tmp_path / "cmvn")(torch.tensor(features)).numpy()
    assert normalised == pytest.approx((features - features.mean(0)) / features.std(0), abs=1e-4)


@pytest.mark.parametrize("text", ["", "[ 1 2 3 ]", "[ 1 0\n 1 0 ]", "[ a 1\n 1 0 ]"])
def test_bad_cmvn_is_refused(tmp_path, text):
    (tmp_path / "cmvn").write_text(text)
    with pytest.raises(UserError, match="CMVN statistics"):
        Cmvn.load(tmp_path / "cmvn")


def test_specaugment_masks_whole_stripes_inside_each_rows_length():
    config = config_of("events", "events.augment.colour=0", "events.augment.time_mask_seconds=0.2")
    lengths = np.array([30, 100] * 8)
    masked = (
        augment_features(
            np.random.default_rng(0),
            torch.ones(16, 100, 40),
            lengths,
            FeatureExtractor(config.frontend),
            config.events.augment,
        )
        == 0
    )
    frames, bands = masked.all(dim=2), masked.all(dim=1)
    assert frames.any()
    assert bands.any()
    assert torch.equal(masked, frames[:, :, None] | bands[:, None, :])
    assert not frames[::2, 30:].any()


@pytest.mark.parametrize("changes", [{}, {"kind": "mfcc"}, {"lfr_m": 5, "lfr_n": 3}])
@pytest.mark.parametrize("samples", [400, 1600, 1777])
def test_a_batch_of_excerpts_equals_each_alone(changes, samples):
    extractor = FeatureExtractor(frontend_settings(dither=0.0, **changes))
    excerpts = np.random.default_rng(0).normal(0, 0.1, (3, samples)).astype(np.float32)
    assert torch.allclose(extractor.batch(excerpts), torch.stack(list(map(extractor, excerpts))), atol=1e-3)
