"""Files as people save them, made here from a known signal, are read whole and at the times that a player shows."""

import io
import re
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from support import RATE

from frametk.audio import AudioFile, audio_info, find_audio, is_audio, read_audio
from frametk.data.intake import inspect_audio
from frametk.errors import UserError
from frametk.frontend.sources import Source

SECONDS = 6
# Noise under 2 kHz, which every codec keeps, and in which a shift of one sample shows.
SOUND = soxr.resample(np.random.default_rng(0).normal(0, 0.1, SECONDS * 4000), 4000, RATE).astype(np.float32)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def media(
    container, codec, sound=SOUND, rate=RATE, channels=1, moved=None, video=False, piped=False, **options
):
    """The bytes of a file. `moved` gives the seconds by which to delay the packet at a time, or None to drop it."""
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", container, container_options=options) as output:
        packets = []
        if video:
            pictures = output.add_stream(
                "mpeg4" if container != "mpeg" else "mpeg2video", 25, width=16, height=16
            )
            for number in range(25):
                picture = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), "yuv420p")
                picture.pts = number
                packets += pictures.encode(picture)
            packets += pictures.encode(None)
        for own in sound if isinstance(sound, list) else [sound]:
            packets += encoded(output, codec, own, rate, channels, moved)
        if len(output.streams.audio) > 1:
            output.streams.audio[1].disposition = av.stream.Disposition.default
        output.mux(packets)
    return file.getvalue()


def encoded(output, codec, sound, rate, channels, moved):
    layout = {1: "mono", 2: "stereo", 8: "7.1"}[channels]
    stream = output.add_stream(codec, rate, layout=layout)
    stream.codec_context.bit_rate = 48_000 * channels
    samples = soxr.resample(sound, RATE, rate).repeat(channels)[None]
    frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    for packet in [*stream.encode(frame), *stream.encode(None)]:
        if (seconds := moved(packet.pts * packet.time_base) if moved else 0) is not None:
            packet.pts = packet.dts = packet.pts + round(seconds / packet.time_base)
            yield packet


def plain(kind, sound=SOUND, rate=RATE, channels=1, subtype=None):
    file = io.BytesIO()
    samples = np.tile(soxr.resample(sound, RATE, rate)[:, None], channels)
    soundfile.write(file, samples, rate, subtype, format=kind)
    return file.getvalue()


def shortened_sphere():
    """In shorten 1's simplest mode: blocks of 256 samples, each as its difference from the one before."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % (1 << bits), f"0{bits}b")

    def long(value):
        return rice(8, 2) + rice(value, 8)

    samples = np.rint(SOUND * 32768).astype(int)
    steps = np.diff(samples, prepend=0)
    codes = np.where(steps < 0, -2 * steps - 1, 2 * steps).reshape(-1, 256).tolist()
    bits = "".join(
        map(long, (5, 1, 256, 0, 0, 0))
    )  # 16-bit little-endian, mono, the block size, and no extras
    bits += "".join(rice(1, 2) + rice(11, 3) + "".join(rice(code, 12) for code in block) for block in codes)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_rate -i {RATE}\nsample_count -i {len(samples)}\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v1.09\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\x01" + int(bits, 2).to_bytes(len(bits) // 8)


def saved(folder, content, name="recording.wav"):
    """Under one suffix, since only the content may count."""
    (folder / name).write_bytes(content)
    return folder / name


def delay(samples, second):
    """How much later than in SOUND its half second from `second` comes, in seconds."""
    first = round(second * RATE)
    excerpt = SOUND[first : first + RATE // 2]
    match = scipy.signal.correlate(samples, excerpt, "valid", "fft") / np.square(excerpt).sum()
    assert match.max() == pytest.approx(1, abs=0.2)
    return (match.argmax() - first) / RATE


def assert_heard(path, seconds=SECONDS, delays=(0, 0), within=0.0002):
    """By the commands and by stage 1, whole and in part."""
    samples = read_audio(path, RATE)
    assert [delay(samples, 0.5), delay(samples, 5)] == pytest.approx(delays, abs=within)
    assert len(samples) / RATE == pytest.approx(seconds, abs=within + 0.03)
    inspected = inspect_audio(path, None, path.with_name("copy.wav"), read_all=False)
    assert inspected.seconds == audio_info(path).seconds == pytest.approx(len(samples) / RATE, abs=1e-4)
    for file in (path, inspected.plain):
        assert read_audio(file, RATE, 4, 5)[200:-200] == pytest.approx(samples[64200:79800], abs=0.01)


STATING = {
    **{
        kind: lambda kind=kind: plain(kind)
        for kind in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG")
    },
    "shorten": shortened_sphere,
    "mp3": lambda: media("mp3", "libmp3lame", rate=44100, channels=2),
    "m4a": lambda: media("ipod", "aac"),
    "7.1": lambda: media("mp4", "flac", channels=8),
    "mp4": lambda: media("mp4", "aac", video=True),
    "mov": lambda: media("mov", "pcm_s24le", video=True),
    "avi": lambda: media("avi", "pcm_u8", video=True),
    "mkv": lambda: media("matroska", "flac", video=True),
    "webm": lambda: media("webm", "libopus"),
    "oga": lambda: media("ogg", "flac"),
    "wv": lambda: media("wv", "wavpack"),
}


@pytest.mark.parametrize("kind", STATING)
def test_a_file_that_states_its_length_is_read_whole_or_refused(tmp_path, kind):
    assert_heard(saved(tmp_path, content := STATING[kind]()))
    path = saved(tmp_path, content[: len(content) * 8 // 10], "cut.wav")
    for read in (
        audio_info,
        lambda path: read_audio(path, RATE),
        lambda path: inspect_audio(path, None, tmp_path / "copy.wav", False),
    ):
        with pytest.raises(UserError, match=r"cut\.wav .*cut short"):
            read(path)


@pytest.mark.parametrize(
    ("container", "codec", "options", "within"),
    [
        *((container, "pcm_s16le", {}, 0) for container in ("wav", "w64", "caf")),
        *((container, "pcm_s16be", {}, 0) for container in ("aiff", "au")),
        ("wav", "pcm_s16le", {"rf64": "always"}, 0),
        ("flac", "flac", {}, 0),
        ("webm", "libopus", {}, 0.0002),
        # These do not say how long the encoder's delay is, so a player plays it.
        ("mp3", "libmp3lame", {}, 0.03),
        ("adts", "aac", {}, 0.03),
        ("ac3", "ac3", {}, 0.03),
        ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "1000000"}, 0.03),
        ("mpegts", "mp2", {"video": True}, 0.03),
        ("mpeg", "mp2", {"video": True}, 0.03),
        ("asf", "wmav2", {}, 0.05),
    ],
)
def test_a_stream_is_read_to_its_end(tmp_path, container, codec, options, within):
    content = media(container, codec, rate=48000 if within else RATE, piped=True, **options)
    assert_heard(saved(tmp_path, content), within=within)


def test_an_mp3_of_varying_bit_rate_without_a_header_is_not_measured_by_its_start(tmp_path):
    content = plain("MP3", np.concatenate([SOUND, np.zeros(4 * len(SOUND), np.float32)]), 44100)
    second_frame = content.index(content[:2], 100)
    assert audio_info(saved(tmp_path, content[second_frame:])).seconds == pytest.approx(30, abs=0.06)


@pytest.mark.parametrize(
    "layouts", [[(RATE, 1), (RATE, 1)], [(8000, 1), (48000, 2)], [(48000, 2), (RATE, 1)]]
)
@pytest.mark.parametrize("kind", ["MP3", "OGG", "OPUS", "FLAC", "WAV", "adts"])
def test_joined_files_are_one_recording(tmp_path, kind, layouts):
    content = b""
    for half, layout in zip(np.split(SOUND, 2), layouts, strict=True):
        if kind == "adts":
            content += media(kind, "aac", half, *layout)
        else:
            content += plain("OGG", half, *layout, "OPUS") if kind == "OPUS" else plain(kind, half, *layout)
    if kind == "adts":  # each half is a whole number of frames, after one of delay
        first, second = ((np.ceil(3 * rate / 1024) + 1) * 1024 / rate for rate, _ in layouts)
        delays = 1024 / layouts[0][0], first - 3 + 1024 / layouts[1][0]
        assert_heard(saved(tmp_path, content), first + second, delays)
    else:
        assert_heard(saved(tmp_path, content))


@pytest.mark.parametrize("kind", ["W64", "AIFF", "AU", "CAF", "NIST", "shorten", "OGG", "m4a", "webm"])
def test_so_is_a_file_joined_to_itself(tmp_path, kind):
    path = saved(tmp_path, content := STATING[kind](), "once.wav")
    once = read_audio(path, rate := audio_info(path).sample_rate)
    assert np.array_equal(read_audio(saved(tmp_path, 2 * content), rate), np.tile(once, 2))


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("matroska", "aac"), ("webm", "libopus")])
def test_a_gap_in_the_timestamps_is_silence(tmp_path, container, codec):
    path = saved(tmp_path, media(container, codec, moved=lambda time: None if 2 < time < 4 else 0))
    assert_heard(path, within=0.002)
    assert not read_audio(path, RATE, 2.2, 3.9).any()


def test_so_it_is_in_an_ogg_file(tmp_path):
    content = media("ogg", "libopus", moved=lambda time: 2 * (time > 3), page_duration="20000")
    assert_heard(saved(tmp_path, content), SECONDS + 2, (0, 2))


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("matroska", "flac"), ("mpegts", "mp2")])
def test_time_starts_with_the_video(tmp_path, container, codec):
    content = media(container, codec, rate=48000, video=True, moved=lambda _: 2)
    assert_heard(saved(tmp_path, content), SECONDS + 2, (2, 2), within=0.002)


def test_an_edit_list_hides_what_it_leaves_out(tmp_path):
    content = media("mp4", "aac", moved=lambda _: -0.3)
    assert_heard(saved(tmp_path, content), SECONDS - 0.3, (-0.3, -0.3))


def test_jitter_adds_no_samples(tmp_path):
    random = np.random.default_rng(0)
    content = media("matroska", "flac", moved=lambda time: random.uniform(-0.03, 0.03) * (time > 0))
    assert read_audio(saved(tmp_path, content), RATE) == pytest.approx(SOUND, abs=1e-4)


def test_an_absurd_jump_is_refused_but_a_broadcast_may_reset_its_clock(tmp_path):
    jump = {"rate": 48000, "moved": lambda time: 40_000 * (time > 3)}
    with pytest.raises(UserError, match="timestamps jump by 40,000 s after 3 s"):
        inspect_audio(saved(tmp_path, media("matroska", "flac", **jump)), None, tmp_path / "copy.wav", True)
    assert (tmp_path / "copy.wav").stat().st_size < 400_000
    assert_heard(
        saved(tmp_path, media("mpegts", "ac3", max_delay="0", pes_payload_size="0", **jump), "a.ts"),
        within=0.01,
    )


def test_the_default_track_is_taken(tmp_path):
    assert_heard(saved(tmp_path, media("matroska", "flac", [0 * SOUND, SOUND, 0 * SOUND])))


def spoiled(content, size):
    return content[:15_000] + b"\xff" * size + content[15_000 + size :]


def test_a_bad_packet_moves_nothing(tmp_path):
    assert_heard(saved(tmp_path, spoiled(media("mp4", "aac"), 500)))


KEYS = dict.fromkeys(("encryption_key", "encryption_kid"), "ab" * 16)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: media("mp4", None, [], video=True), "has no sound track"),
        (lambda: media("mp4", "aac", encryption_scheme="cenc-aes-ctr", **KEYS), "copy-protected"),
        (lambda: spoiled(media("mp4", "aac"), 9000), "too much of its sound cannot be decoded"),
        (lambda: b"", "not valid audio"),
        (lambda: b"<html>Not found</html>", "not valid audio"),
        (lambda: b"ffconcat version 1.0\nfile other.mp3\n", "not valid audio"),
        (
            lambda: b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.mp3\n#EXT-X-ENDLIST\n",
            "not valid audio",
        ),
    ],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.au", "a.m3u8"])
def test_what_cannot_be_heard_is_named(tmp_path, monkeypatch, capfd, make, reason, name):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, plain("MP3", SOUND[:RATE]), "other.mp3")
    with pytest.raises(UserError, match=f"{re.escape(name)} .*{reason}"):
        read_audio(saved(tmp_path, make(), name), RATE)
    assert capfd.readouterr().err == ""


def with_number(content, box, offset, number):
    place = content.rindex(box) + offset
    return content[:place] + number.to_bytes(4) + content[place + 4 :]


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize(
    ("box", "offset", "number"),
    [(b"stsz", 12, 47), (b"stsz", 200, 2**30), (b"stsc", 20, 2), (b"stco", 8, 0), (b"elst", 16, 66_560)],
)
def test_an_mp4_whose_index_is_damaged_is_not_read_in_part(tmp_path, video, box, offset, number):
    with pytest.raises(UserError, match="its index leads to"):
        audio_info(saved(tmp_path, with_number(media("mp4", "aac", video=video), box, offset, number)))


def test_an_mp4_may_end_with_a_gap_or_within_a_fragment(tmp_path):
    content = media("mp4", "aac", moved=lambda time: 4 * (time > 5.9))
    assert delay(read_audio(saved(tmp_path, content), RATE), 5) == 0
    content = media("mp4", "aac", movflags="empty_moov", frag_duration="3000000")
    assert audio_info(saved(tmp_path, content[: len(content) * 2 // 3])).seconds == pytest.approx(4, abs=0.2)


def test_a_damaged_header_does_not_pass_for_an_empty_recording(tmp_path):
    with pytest.raises(UserError, match="no sound can be decoded"):
        audio_info(saved(tmp_path, with_number(plain("AIFF"), b"SSND", 8, 2**24)))
    assert audio_info(saved(tmp_path, plain("CAF", SOUND[:0]))).seconds == 0


FUZZED = STATING | {
    container: lambda own=(container, codec): media(*own, rate=44100)
    for container, codec in (("flv", "aac"), ("asf", "wmav2"), ("mpegts", "mp2"), ("adts", "aac"))
}


@pytest.mark.parametrize("examples", [12, pytest.param(600, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", FUZZED)
def test_a_file_with_altered_bytes_is_read_or_refused(tmp_path, kind, examples):
    """Near its start or end, where the headers and indexes lie."""
    content, random = np.frombuffer(FUZZED[kind](), np.uint8), np.random.default_rng(0)
    for number in range(examples):
        altered = content.copy()
        places = random.integers(2 ** (4 + number % 12 * 10 // 12), size=3)
        altered[places if number % 3 else -places] = random.integers(256, size=3)
        path = saved(tmp_path, altered.tobytes(), f"{number}.wav")
        try:
            assert 0 < audio_info(path).seconds < 3700
        except UserError as error:
            assert path.name in str(error)
        path.unlink()


def test_a_long_compressed_file_is_not_kept_in_memory(tmp_path):
    path = saved(tmp_path, media("matroska", "flac", moved=lambda time: 600 * (time > 3), channels=2))
    tracemalloc.start()
    samples = sum(map(len, AudioFile(path).mono()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == pytest.approx(606 * RATE, abs=20) and peak < 10_000_000


@pytest.mark.parametrize(
    ("kind", "subtype"), [("OGG", "OPUS"), ("OGG", "VORBIS"), ("FLAC", None), ("WAV", None)]
)
def test_plain_files_give_exactly_libsndfiles_samples(tmp_path, kind, subtype):
    soundfile.write(path := tmp_path / "a", np.c_[SOUND, SOUND[::-1]], RATE, subtype, format=kind)
    for start, stop in ((0, None), (40_000, 56_000)):
        expected = soundfile.read(path, start=start, stop=stop, dtype="float32")[0].mean(axis=1)
        assert np.array_equal(read_audio(path, RATE, start / RATE, stop and stop / RATE), expected)


LATE = np.concatenate([np.zeros(200 * RATE, np.float32), SOUND[: RATE // 8], np.zeros(RATE, np.float32)])
NOISE = np.random.default_rng(1).normal(0, 0.04, len(SOUND)).astype(np.float32)


@pytest.mark.parametrize(
    ("channels", "signs"),
    [
        ((SOUND, -SOUND), (1, -1)),
        ((SOUND + NOISE, 0.1 - 0.6 * SOUND), (1, -1)),
        ((LATE, -LATE), (1, -1)),
        ((SOUND, -SOUND, NOISE, -SOUND, SOUND), (1, -1, 1, -1, 1)),
        ((SOUND, SOUND + NOISE), (1, 1)),
        ((SOUND, NOISE - 0.05 * SOUND), (1, 1)),  # the two sides of a call, with an echo
        ((SOUND, 0 * SOUND), (1, 1)),
    ],
)
def test_channels_do_not_cancel(tmp_path, channels, signs):
    samples = np.stack(channels, axis=1)
    expected = (samples * np.float32(signs)).mean(axis=1)
    soundfile.write(path := tmp_path / "a.wav", samples, RATE, "FLOAT")
    assert np.array_equal(read_audio(path, RATE, 1, 1.01), expected[RATE : RATE + 160])
    assert np.array_equal(read_audio(path, RATE), expected)
    assert np.array_equal(read_audio(path, RATE, channel=2), channels[1])
    assert np.array_equal(Source.of(samples, RATE, None).content, expected)
    as_bytes = np.rint(samples * 128 + 128).astype(np.uint8).T
    assert np.abs(Source.of(as_bytes, RATE, None).content - expected).max() < 0.004


def test_nor_in_a_compressed_file_that_opens_with_silence(tmp_path):
    sound = np.concatenate([np.zeros(70 * RATE), SOUND])
    soundfile.write(tmp_path / "a.mp3", np.c_[sound, -sound], RATE)
    assert delay(read_audio(tmp_path / "a.mp3", RATE, 70), 1) == 0


def test_a_folder_gives_its_audio_and_video(tmp_path, capsys):
    wanted = ["a.MP4", "b.webm", "c.wma", "d.w64", "e.au", "f.ts", "talk.wav"]
    for name in [*wanted, "talk.mp4", "list.m3u", "notes.txt"]:
        (tmp_path / name).write_bytes(b"G@\0\x10")
    (tmp_path / "code.ts").write_text("Greeter.greet();\n")
    assert [file.name for file in find_audio(tmp_path)] == wanted
    assert "talk.mp4" in capsys.readouterr().err
    assert is_audio(tmp_path / "named in a label file.ts")


def test_plain_audio_is_read_without_importing_pyav(tmp_path):
    code = "import sys, pathlib, frametk.audio as a\n"
    code += "a.read_audio(pathlib.Path(sys.argv[1]), 8000); print('av' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, saved(tmp_path, plain("FLAC"))], capture_output=True, text=True
    )
    assert done.stdout == "False\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [("matroska", "flac", {}), ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_a_tag_in_another_encoding_is_no_obstacle_and_nothing_warns(tmp_path, container, codec, options):
    clean = media(container, codec, **options)
    assert b"Lavf" in clean  # the tag that names the encoder
    (tmp_path / "clean.mp4").write_bytes(clean)
    (tmp_path / "tagged.mp4").write_bytes(clean.replace(b"Lavf", "Café".encode("latin-1")))
    np.testing.assert_array_equal(
        *(read_audio(tmp_path / name, RATE) for name in ("clean.mp4", "tagged.mp4"))
    )
