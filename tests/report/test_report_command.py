import base64
import io
import re
import shutil

import numpy as np
import pytest
import soundfile
from known_errors import DEAF_TO_OVERLAP, OVERLAP_HERTZ, REFERENCE, write_meeting
from matplotlib.image import imread

from frametk.audio import write_audio
from frametk.formats.rttm import write_rttm
from frametk.report.error_analysis import ErrorAnalysis
from frametk.report.render import write_html
from frametk.report.tables import Section
from frametk.scoring.error_map import ErrorMap
from frametk.timeline import Turn

COMMAND = ("report", "ref.rttm", "hyp.rttm")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rttm(tmp_path / "ref.rttm", REFERENCE)
    write_rttm(tmp_path / "hyp.rttm", DEAF_TO_OVERLAP | {"stray": [Turn(0, 1, "x")]})
    for name, turns in REFERENCE.items():
        write_meeting(tmp_path / "audio" / f"{name}.Mix-Headset.wav", turns)


def test_the_first_clip_is_the_worst_stretch_of_the_largest_source(frametk, tmp_path):
    done = frametk(*COMMAND, "--audio", "audio", "--note", "Tuned on dev.")
    assert done.out.startswith(
        "The largest source of error is overlap, mostly missed overlap: 17.95 of 20.51"
    )
    page = (tmp_path / "report.html").read_text()
    assert re.search("<figcaption>(.*?)<", page)[1] == "meeting5 at 0:09: 6.0 s wrong"
    assert "Tuned on dev." in page
    assert "Not in the reference, so not scored: stray" in page

    samples, rate = soundfile.read(re.search('<audio .*?src="(report-clips/.*?)"', page)[1])
    assert "data:audio" not in page
    assert 0.5 < np.abs(samples).max() < 0.8  # 30 dB above the recording
    second_voice = np.abs(np.fft.rfft(samples.reshape(8, rate)))[:, OVERLAP_HERTZ] > 1000
    assert second_voice.tolist() == [False, *[True] * 6, False]


def test_without_audio_the_page_has_none(frametk, tmp_path):
    assert frametk(*COMMAND, "--collar", "0.25", "--skip-overlap", "-o", "pages/a.html").status == 0
    page = (tmp_path / "pages/a.html").read_text()
    assert "<audio" not in page and len(list((tmp_path / "pages").iterdir())) == 1
    for phrase in ("holds no audio", "collar of 0.25 s", "overlap left out", "whether it had oracle inputs"):
        assert phrase in page


def test_a_new_report_removes_only_the_last_ones_clips(frametk, tmp_path):
    folder = tmp_path / "report-clips"
    assert [frametk(*COMMAND, "--audio", ".").status for _ in "12"] == [0, 0]
    frametk(*COMMAND)
    assert not folder.exists()

    frametk(*COMMAND, "--audio", ".")
    edited, favourite, *_ = folder.glob("*.mp3")
    edited.write_bytes(b"mine")
    shutil.copy(favourite, folder / "favourite.mp3")
    frametk(*COMMAND, "--audio", ".")
    frametk(*COMMAND)
    assert set(folder.glob("*.mp3")) == {edited, folder / "favourite.mp3"}
    assert edited.read_bytes() == b"mine"


def test_a_bats_call_is_pictured_at_its_time_and_pitch_and_played_slowly(frametk, tmp_path):
    rate, time = 250_000, np.arange(250_000) / 250_000
    samples = 0.3 * np.sin(2 * np.pi * 80_000 * time) * (abs(time - 0.5015) < 0.0015)
    write_audio(tmp_path / "bat/a.wav", samples + np.random.default_rng(0).normal(0, 0.003, rate), rate)
    write_rttm(tmp_path / "ref.rttm", {"a": [Turn(0.5, 0.503, "bat")]})
    write_rttm(tmp_path / "hyp.rttm", {"a": [Turn(0.506, 0.509, "bat")]})
    assert "mistimed events" in frametk(*COMMAND, "--events", "--audio", "bat").out

    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'title="bat: mistimed" style="left:(.*?)%', page) == ["44.44", "66.67"]  # of 27 ms
    assert "125 kHz" in page
    jpeg = base64.b64decode(re.search('data:image/jpeg;base64,(.*?)"', page)[1])
    dark = imread(io.BytesIO(jpeg), "jpeg")[::-1, :, 0] < 30
    rows, columns = np.nonzero(dark)
    assert 125 * rows.mean() / (len(dark) - 1) == pytest.approx(80, abs=1)
    assert (columns.min() / 600, columns.max() / 600) == pytest.approx((12 / 27, 15 / 27), abs=0.01)
    heard, rate = soundfile.read(re.search('<audio .*?src="(.*?)"', page)[1])
    assert abs(np.fft.rfft(heard, rate)).argmax() == pytest.approx(8000, abs=20)


def test_missing_and_short_audio_is_named_and_not_played(frametk, tmp_path):
    (tmp_path / "audio/meeting5.Mix-Headset.wav").unlink()
    write_audio(tmp_path / "audio/meeting4.wav", np.zeros(12 * 8000), 8000)
    done = frametk(*COMMAND, "--audio", "audio")
    assert "No audio, so no clips: meeting5" in done.err
    assert "shorter than the reference, so no clips: meeting4" in done.err
    examples = (tmp_path / "report.html").read_text().split("<figcaption>")[1:4]
    assert [(own[:8], "<audio" in own) for own in examples] == [
        ("meeting5", False),
        ("meeting4", False),
        ("meeting3", True),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-o", "ref.rttm"), "is not a report"),
        (("--audio", "audio", "-o", "my.html"), "my-clips, which frametk did not make"),
        (("--audio", "other"), "named after a recording, such as meeting0.wav"),
        (("--audio", "."), "could both be the recording 'meeting0'"),
        (("--events", "--collar", "1"), "--collar applies to diarization"),
        (("--time-unit", "samples"), "only with --events"),
    ],
)
def test_mistakes_are_refused_and_lose_nothing(frametk, tmp_path, options, message):
    write_audio(tmp_path / "other/x.wav", np.zeros(100), 8000)
    shutil.copytree(tmp_path / "audio", tmp_path / "my-clips")
    before = (tmp_path / "ref.rttm").read_text()
    done = frametk(*COMMAND, *options)
    assert (done.status, message in done.err) == (1, True), done.err
    assert (tmp_path / "ref.rttm").read_text() == before
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "finding"),
    [
        (("ref.rttm", "ref.rttm"), "There are no errors."),
        (("ref.rttm", "meeting0.rttm"), "speech detection, mostly missed speech: 82.05 of 100.00"),
        (("meeting0.rttm", "hyp.rttm"), "The reference has nothing to score"),
        (("meeting0.rttm", "meeting0.rttm"), "There are no errors."),
        (("meeting0.rttm", "meeting0.rttm", "--events"), "Every event is detected"),
        (
            ("ref.rttm", "hyp.rttm", "--events"),
            "substituted events, which are detected as another class: 12 of 12",
        ),
    ],
)
def test_extreme_outputs_get_a_page_in_place_of_the_last(frametk, tmp_path, arguments, finding):
    (tmp_path / "meeting0.rttm").touch()
    frametk(*COMMAND)
    assert finding in frametk("report", *arguments, "--audio", "audio").out
    assert finding in (tmp_path / "report.html").read_text()


def test_timelines_keep_to_their_share_of_the_page(tmp_path):
    random = np.random.default_rng(0)
    sides = [
        [Turn(at, at + 2, f"s{random.integers(30)}") for at in random.uniform(0, 7200, 3000)] for _ in "ab"
    ]
    maps = dict.fromkeys([*REFERENCE, *map(str, range(150))], ErrorMap(*sides))
    sections = ErrorAnalysis(maps, bytes_left=500_000).sections(Section("Scores", "", []))
    write_html(tmp_path / "a.html", [Section("Results", "", [], parts=sections)])
    page = (tmp_path / "a.html").read_text()
    assert 400_000 < len(page.encode()) < 560_000  # the rest is tables
    assert "100 of 156 recordings" in page
    assert re.search(r"\b\d of 156 recordings", page)
    assert "rows with the least activity are left out" in page
