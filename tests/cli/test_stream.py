import contextlib
import io
import json
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from support import RATE, shell_environment
from untrained import bursts, pack_events

from frametk import UserError
from frametk.formats.pcm_layout import ENCODINGS, Layout
from frametk.formats.pcm_stream import PcmStream

SOUND = bursts(4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_events(tmp_path_factory.mktemp("model"))


class Pipe(io.RawIOBase):
    """Gives at most `size` bytes a read."""

    def __init__(self, data, size):
        self.data, self.size = io.BytesIO(data), size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[: self.size])


def encoded(samples, rate=RATE, subtype="PCM_16", file_format="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=file_format)
    return file.getvalue()


@pytest.fixture
def stream(frametk, model, monkeypatch):
    def run(data, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(data, 4001))))
        done = frametk("detect", model, "--stream", *options)
        done.events = in_order(map(json.loads, done.out.splitlines()))
        return done

    return run


def in_order(events):
    return sorted((e["start"], e["end"], e["label"], e["confidence"]) for e in events)


@pytest.fixture
def offline(frametk, model, tmp_path):
    def run(wav, *options):
        (tmp_path / "a.wav").write_bytes(wav)
        assert frametk("detect", model, "-o", tmp_path, *options, tmp_path / "a.wav").status == 0
        events = in_order(json.loads((tmp_path / "a.json").read_text()))
        assert events
        return [(*event[:3], pytest.approx(event[3], abs=2e-4)) for event in events]

    return run


def test_raw_samples_give_the_files_events_and_an_odd_byte_is_mentioned(stream, offline):
    done = stream(SOUND.tobytes() + b"\x7f", "--window", 1)
    assert (done.status, done.events) == (0, offline(encoded(SOUND), "--window", 1))
    assert "at most 1.023 s after its end" in done.err
    assert "4.00 s of audio, and 1 byte(s)" in done.err


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_layout_raw_or_with_a_header(stream, offline, encoding):
    stereo, subtype = (
        np.stack([bursts(3, 8000, seed) / 32768 for seed in (1, 2)], axis=1),
        ENCODINGS[encoding][0],
    )
    wav, raw = encoded(stereo, 8000, subtype), encoded(stereo, 8000, subtype, "RAW")
    expected = offline(wav, "--channel", 2)
    assert stream(wav, "--channel", 2).events == expected
    assert (
        stream(raw, "--channel", 2, "--rate", 8000, "--channels", 2, "--encoding", encoding).events
        == expected
    )


def wav_with(length, before=b"", after=b""):
    header = encoded(SOUND[:0])[:36]
    return header + before + b"data" + struct.pack("<I", length) + SOUND[:800].tobytes() + after


def read_all(data, size=7):
    audio = PcmStream(io.BufferedReader(Pipe(data, size)), "It", Layout(RATE))
    blocks = [block[:, 0] for block in audio]
    audio.close()
    return np.concatenate([[], *blocks])


@pytest.mark.parametrize(
    "data",
    [
        *(wav_with(length) for length in (0, 1600, 99999, 0x7FFFF000, 0xFFFFFFFF)),
        wav_with(1600, before=b"JUNK\x03\0\0\0abc\0", after=b"LIST\x04\0\0\0INFO"),
        encoded(SOUND[:800], file_format="WAVEX"),
    ],
    ids=range(7),
)
def test_only_a_wav_files_samples_are_heard(data):
    assert (read_all(data) * 32768).tolist() == SOUND[:800].tolist()


@settings(max_examples=200)
@given(st.integers(0, 47), st.binary(min_size=1, max_size=4), st.integers(0, 1700))
def test_a_damaged_header_gives_samples_or_a_message(place, damage, length):
    data = wav_with(1600)
    with contextlib.suppress(UserError):
        assert len(read_all((data[:place] + damage + data[place + len(damage) :])[:length], 999)) <= length


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (encoded(SOUND, file_format="FLAC"), (), "neither raw samples nor"),
        (encoded(SOUND, subtype="MPEG_LAYER_III", file_format="MP3"), (), "neither raw samples nor"),
        (encoded(SOUND, subtype="IMA_ADPCM"), (), "ADPCM"),
        (encoded(SOUND)[:30], (), "cut short"),
        (wav_with(1600, before=b"JUNK\xff\xff\xff\xff"), (), "damaged"),
        (encoded(SOUND, 8000), ("--rate", RATE), "says 8000 Hz"),
        (encoded(SOUND, 1), (), "at 1 Hz"),
        (wav_with(1600) * 2, (), "goes on after"),
        (wav_with(800), (), "goes on after"),
        (SOUND.tobytes(), ("--channel", 2), "no channel 2"),
        (np.float32([0, np.nan]).tobytes(), ("--encoding", "f32le"), "NaN"),
    ],
    ids=range(11),
)
def test_input_that_would_be_misheard_is_refused(stream, data, options, message):
    done = stream(data, *options)
    assert done.status == 1
    assert message in done.err.splitlines()[-1]


def test_no_input_has_no_events(stream):
    done = stream(b"")
    assert (done.status, done.out) == (0, "") and "Read 0.00 s" in done.err


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("-",),
        ("a.wav", "--scores"),
        ("--stream", "a.wav"),
        ("--stream", "-o", "x"),
        ("a.wav", "-o", "x", "--rate", 8000),
    ],
)
def test_files_and_a_stream_do_not_mix(frametk, model, options):
    with pytest.raises(SystemExit, match="2"):
        frametk("detect", model, *options)


@pytest.mark.parametrize("ending", ["ctrl-c", "closed pipe"])
def test_events_come_while_the_input_is_open_and_it_ends_cleanly(model, offline, ending):
    sound, options = SOUND[: 2000 * 15], ("--window", "0.5")  # fits the pipe, so that one read takes it all
    command = [sys.executable, "-m", "frametk", "detect", model, "--stream", *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, bufsize=0, env=shell_environment() | {"PYTHONUNBUFFERED": ""}, **pipes
    ) as process:
        process.stdin.write(sound.tobytes())
        first = process.stdout.readline()
        if ending == "ctrl-c":
            process.send_signal(signal.SIGINT)
            events = in_order(map(json.loads, [first, *process.stdout]))
            assert events == offline(encoded(sound), *options)
        else:
            process.stdout.close()
            process.stdin.write(sound.tobytes())
        status, said = process.wait(), process.stderr.read().decode().splitlines()
    assert (status, said[1:]) == (
        (130, ["Read 1.88 s of audio", "Interrupted."]) if ending == "ctrl-c" else (1, [])
    )
