"""Audio as it comes."""

import numpy as np
import pytest
import soundfile
from support import RATE

from frametk.audio import audio_info, read_audio
from frametk.data.intake import inspect_audio
from frametk.errors import UserError

KINDS = {
    "stereo.wav": (44100, 2, {}),
    "phone.wav": (8000, 1, {"subtype": "ULAW"}),
    "float.wav": (48000, 1, {"subtype": "FLOAT"}),
    "long.wav": (16000, 1, {"format": "RF64"}),
    "deep.flac": (96000, 2, {"subtype": "PCM_24"}),
    "a.mp3": (44100, 2, {}),
    "a.ogg": (22050, 1, {}),
    "a.opus": (48000, 1, {"format": "OGG", "subtype": "OPUS"}),
    "a.sph": (8000, 2, {"format": "NIST"}),
    "a.aiff": (16000, 1, {}),
}


def burst(rate):
    """Six seconds of faint noise, with a tone from 1 to 2 s."""
    time = np.arange(6 * rate) / rate
    tone = 0.5 * np.sin(2 * np.pi * 1000 * time) * ((time >= 1) & (time < 2))
    return tone + np.random.default_rng(0).normal(0, 0.01, len(time))


def saved(folder, name):
    rate, channels, options = KINDS[name]
    soundfile.write(folder / name, np.tile(burst(rate)[:, None], channels), rate, **options)
    return folder / name


def tone_span(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.25)
    return loud[0] / RATE, loud[-1] / RATE


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_keeps_its_times(tmp_path, name):
    inspected = inspect_audio(saved(tmp_path, name), None, tmp_path / "copy.wav", read_all=True)
    assert inspected.seconds == audio_info(tmp_path / name).seconds == 6
    for path in (tmp_path / name, inspected.plain):
        assert tone_span(read_audio(path, RATE)) == pytest.approx((1, 2), abs=0.002)
        assert tone_span(read_audio(path, RATE, 0.75, 1.5)) == pytest.approx((0.25, 0.75), abs=0.002)


@pytest.mark.parametrize("read_all", [True, False])
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_is_noticed_when_cut_short(tmp_path, name, read_all):
    path = saved(tmp_path, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(UserError, match="cut short"):
        inspect_audio(path, None, tmp_path / "copy.wav", read_all)


def test_an_mp3_read_in_blocks_equals_its_decoding_in_one_piece(tmp_path, monkeypatch):
    monkeypatch.setattr("frametk.audio.ffmpeg._BLOCK_SAMPLES", 10_000)
    # At a low, constant bit rate, frames borrow bits from those before them.
    soundfile.write(tmp_path / "a.mp3", burst(RATE), RATE, bitrate_mode="CONSTANT", compression_level=0.9)
    assert read_audio(tmp_path / "a.mp3", RATE) == pytest.approx(
        soundfile.read(tmp_path / "a.mp3")[0], abs=1e-5
    )


def test_a_channel_or_the_mix(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.5, 0.25], (100, 1)), RATE)
    assert [read_audio(tmp_path / "a.wav", RATE, channel=c)[0] for c in (None, 1, 2)] == [0.375, 0.5, 0.25]
    with pytest.raises(UserError, match="2 channel"):
        read_audio(tmp_path / "a.wav", RATE, channel=3)
