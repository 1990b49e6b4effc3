"""What no real data has is refused, by every command that reads it, within a cap on memory and processor time."""

import io
import json
import stat
import struct
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
import soundfile
from corpus_support import write_meeting
from support import RATE, copy_recipe, shell_environment

from frametk.audio import audio_info, read_audio
from frametk.data.download import fetch_and_unpack
from frametk.data.intake import inspect_audio
from frametk.errors import UserError

# Each command gets 500 MB beyond the imports, and 10 s of processor time.
CAPPED = """
import contextlib, io, json, resource, signal, sys
import frametk.report.render, frametk.scoring.events, frametk.workflows.steps.prepare
from frametk.cli.main import main

imported = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (imported + 500_000_000,) * 2)
outcomes = []
for command in json.loads(sys.argv[1]):
    signal.setitimer(signal.ITIMER_PROF, 10)
    with contextlib.redirect_stderr(io.StringIO()) as messages, contextlib.redirect_stdout(io.StringIO()):
        outcomes.append((main(command), messages.getvalue()))
print(json.dumps(outcomes))
"""
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
LINE = "SPEAKER m0 1 {} {} <NA> <NA> {} <NA> <NA>\n"
SAMPLES = (np.sin(np.arange(8 * RATE) / 10) * 10_000).astype("<i2")


def capped(cwd, *commands):
    """Each command's status and messages."""
    listed = json.dumps([list(map(str, command)) for command in commands])
    environment = shell_environment() | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, listed], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(outcomes, *words):
    for status, messages in outcomes:
        assert status == 1 and messages.count("Error: ") == 1, messages
        assert all(word in messages for word in words), messages


@pytest.fixture
def recipe(tmp_path):
    """With three meetings in corpus/, and the right labels of one in good.rttm."""
    recipe = copy_recipe("meetings", tmp_path)
    for number in range(3):
        write_meeting(recipe / "corpus", f"m{number}")
    (recipe / "good.rttm").write_bytes((recipe / "corpus/m0.rttm").read_bytes())
    return recipe


STAGE_1 = [("stage", number, "corpus.dir=corpus", "runtime.jobs=1") for number in (0, 1)]


@needs_linux
@pytest.mark.slow
def test_absurd_labels(recipe):
    files = {
        "m0": ([LINE.format(0, 1e12, "a")], "line 1: the time 1000000000000.0 is later"),
        "m1": ((LINE.format(n, 1, n) for n in range(10**6)), "line 10001: 'm0' has more than 10,000"),
        "m2": ((LINE.format(0, 1, n) for n in range(1001)), "1,001 speakers, and the most is 1,000"),
    }
    commands = []
    for name, (lines, _) in files.items():
        (recipe / (bad := f"corpus/{name}.rttm")).write_text("".join(lines))
        commands += [
            ("score", "der", bad, "good.rttm"),
            ("report", "good.rttm", bad),
            ("compare", "good.rttm", bad, "--reference", "good.rttm"),
            ("convert", bad, "-o", "out.TextGrid"),
        ]
    _, stage_1, *outcomes = capped(recipe, *STAGE_1, *commands)
    for number, (name, (_, reason)) in enumerate(files.items()):
        assert_refused([stage_1, *outcomes[4 * number :][:4]], f"corpus/{name}.rttm", reason)


@needs_linux
def test_too_many_labels_in_the_other_formats(tmp_path):
    names = range(10_001)
    grid = '"ooTextFile" "TextGrid" 0 1 <exists> {}\n'
    texts = {
        "a.ctm": "".join(f"a 1 0 1 w{name}\n" for name in names),
        "a.txt": "".join(f"0\t1\tw{name}\n" for name in names),
        "a.json": json.dumps([{"start": 0, "end": 1, "label": name} for name in names]),
        "a.TextGrid": grid.format(1)
        + '"IntervalTier" "a" 0 1 10001\n'
        + "".join(f'0 1 "{n}"\n' for n in names),
        "tiers.TextGrid": grid.format(10**6),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "clips.csv").write_text("".join(f"{name}.wav,0,1,w{name}\n" for name in names))
    with (tmp_path / "huge.rttm").open("w") as file:
        file.truncate(2**31)
    commands = (("score", "events", name, name) for name in (*texts, "clips.csv", "huge.rttm"))
    *outcomes, classes, size = capped(tmp_path, *commands)
    assert_refused(outcomes, "more than 10,000")
    assert_refused([classes], "10,001 classes")
    assert_refused([size], "over 1 GiB")


@pytest.mark.slow
@needs_linux
def test_what_is_just_within_the_limits_fits_the_cap(tmp_path):
    (tmp_path / "late.rttm").write_text(LINE.format(0, 1, "a") + LINE.format(10**7 - 1, 1, "b"))
    (tmp_path / "many.rttm").write_text("".join(LINE.format(n, 1.5, n) for n in range(1000)))
    (tmp_path / "other.rttm").write_text("".join(LINE.format(n + 5000, 1, n) for n in range(1000)))
    outcomes = capped(
        tmp_path,
        ("report", "late.rttm", "many.rttm"),
        ("score", "events", "late.rttm", "late.rttm"),
        ("score", "der", "many.rttm", "many.rttm"),
        ("score", "der", "many.rttm", "other.rttm"),
    )
    assert [status for status, _ in outcomes] == [0] * 4, outcomes


def wav(rate=RATE, channels=1, size=SAMPLES.nbytes, riff_size=None, tail=b""):
    riff_size = min(size + 36 + len(tail), 2**32 - 1) if riff_size is None else riff_size
    layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, 2 * RATE, 2, 16)
    header = b"RIFF" + struct.pack("<I", riff_size) + b"WAVEfmt " + layout + b"data" + struct.pack("<I", size)
    return header + (tail or SAMPLES.tobytes())


def rf64(size):
    content = io.BytesIO()
    soundfile.write(content, SAMPLES, RATE, format="RF64")
    return content.getvalue()[:20] + struct.pack("<3Q", size + 72, size, size // 2) + content.getvalue()[44:]


@needs_linux
def test_a_lying_wav_header(recipe):
    lies = [wav(size=10**9), wav(size=3 * 10**9), rf64(2**40), wav(rate=1), wav(rate=2**31 - 1)]
    lies += [wav(rate=0), wav(channels=1000), wav(channels=65535), wav(channels=0)]
    commands = []
    for number, content in enumerate(lies):
        write_meeting(recipe / "corpus", f"lie{number}").write_bytes(content)
        labels, audio = f"corpus/lie{number}.rttm", ("--audio", f"corpus/lie{number}.wav")
        commands += [("report", labels, labels, *audio), ("convert", labels, "-o", "out.TextGrid", *audio)]
    _, stage_1, *outcomes = capped(recipe, *STAGE_1, *commands)
    assert_refused([stage_1], *(f"lie{number}.wav" for number in range(len(lies))))
    assert_refused(outcomes, "corpus/lie", ".wav")
    for number in range(len(lies)):  # as every command that runs a model reads it
        with pytest.raises(UserError, match=rf"lie{number}\.wav"):
            read_audio(recipe / f"corpus/lie{number}.wav", RATE)


@pytest.mark.parametrize(
    ("size", "riff_size"),
    [(2**32 - 1, None), (2**31 - 1, None), (0x7FFFF000, None), (2**31, None), (0, 0), (0, 8), (0, 36)],
)
def test_a_header_that_its_recorder_never_finished_just_works(tmp_path, size, riff_size):
    path = tmp_path / "a.wav"
    path.write_bytes(wav(size=size, riff_size=riff_size))
    inspected = inspect_audio(path, None, tmp_path / "copy.wav", read_all=False)
    assert inspected.seconds == audio_info(path).seconds == 8
    for each in (path, inspected.plain):
        assert np.array_equal(read_audio(each, RATE) * 32768, SAMPLES)


def test_the_tags_of_an_empty_file_are_not_taken_for_samples(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(size=0, tail=b"LIST\4\0\0\0INFO"))
    assert audio_info(tmp_path / "a.wav").seconds == 0


@pytest.mark.parametrize("suffix", ["tar.gz", "zip"])
@pytest.mark.parametrize(
    "members",
    [
        {"../outside/x": None},
        {"a/../../outside/x": None},
        {"{outside}/x": None},
        {"link": "../outside", "link/x": None},
        {"a/link": "{outside}", "a/link/x": None},
    ],
)
def test_an_archive_cannot_leave_its_folder_or_link_out_of_it(tmp_path, suffix, members):
    outside, path = tmp_path / "outside", tmp_path / f"a.{suffix}"
    outside.mkdir()
    with zipfile.ZipFile(path, "w") if suffix == "zip" else tarfile.open(path, "w:gz") as archive:
        for name, link in members.items():
            name, link = name.format(outside=outside), (link or "").format(outside=outside)
            if suffix == "zip":
                member = zipfile.ZipInfo(name)
                member.external_attr = (stat.S_IFLNK if link else stat.S_IFREG) << 16
                archive.writestr(member, link)
            else:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
                archive.addfile(member, io.BytesIO())
    with pytest.raises(UserError, match="leads out of the archive's folder"):
        fetch_and_unpack(path.name, tmp_path, tmp_path / "into")
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    "links",
    [[(tarfile.LNKTYPE, "a", "../secret")], [(tarfile.SYMTYPE, "a", "."), (tarfile.SYMTYPE, "a/b", "..")]],
)
def test_nor_by_a_hard_link_or_a_chain_of_links(tmp_path, links):
    (tmp_path / "secret").touch()
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for kind, name, link in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, link
            archive.addfile(member)
    with pytest.raises(UserError, match="outside the destination"):
        fetch_and_unpack("a.tar", tmp_path, tmp_path / "into")
