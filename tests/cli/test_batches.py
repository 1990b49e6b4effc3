import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import RATE, shell_environment
from untrained import bursts, pack_diarizer

from frametk.frontend.sources import Source

SUFFIXES = {"diarize": ".rttm", "detect": ".json", "embed": ".npy"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture
def audio(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "amz":
        soundfile.write(tmp_path / "in" / f"{name}.wav", bursts(2), RATE)
    return tmp_path / "in"


def before_reading(monkeypatch, name, action):
    of = Source.of

    def hooked(audio, *arguments):
        if audio.name == name:
            action()
        return of(audio, *arguments)

    monkeypatch.setattr(Source, "of", hooked)


def raiser(error):
    def fail():
        raise error

    return fail


def written(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".frametk-written")


@pytest.mark.parametrize("command", [*SUFFIXES, "identify"])
@pytest.mark.parametrize(
    "fault", ["text", "nan", "huge", "vanishes", "loop", "disk", "memory", "empty folder"]
)
def test_one_bad_file_stops_no_other(model, audio, frametk, tmp_path, monkeypatch, command, fault):
    (tmp_path / "people").mkdir()
    soundfile.write(tmp_path / "people/Ana.wav", bursts(2), RATE)
    bad, paths = audio / "m.wav", [audio]
    if fault == "text":
        bad.write_text("not audio")
    elif fault in ("nan", "huge"):
        soundfile.write(bad, bursts(2) * {"nan": np.nan, "huge": 1e30}[fault], RATE, "FLOAT")
    elif fault == "loop":
        bad.unlink()
        bad.symlink_to(bad)
    elif fault == "empty folder":
        bad.unlink()
        bad.mkdir()
        paths.insert(0, bad)
    else:
        failures = {"disk": OSError(errno.EIO, "Input/output error"), "memory": MemoryError()}
        before_reading(monkeypatch, "m.wav", raiser(failures[fault]) if fault in failures else bad.unlink)

    options = ("--enroll", tmp_path / "people") if command == "identify" else ("-o", tmp_path / "out")
    done = frametk(command, model, *paths, *options)
    assert done.status == 1
    assert done.err.count("Error") == 1 and "m.wav" in done.err
    if command == "identify":
        assert [Path(line.split("\t")[0]).stem for line in done.out.splitlines()] == ["a", "z"]
    else:
        assert written(tmp_path / "out") == [name + SUFFIXES[command] for name in "az"]


@pytest.mark.parametrize("command", SUFFIXES)
def test_a_full_disk_stops_the_batch_and_spoils_no_file(
    model, audio, frametk, tmp_path, monkeypatch, command
):
    out, real_open = tmp_path / "out", io.open
    assert frametk(command, model, audio / "m.wav", "-o", out).status == 0
    earlier = (out / f"m{SUFFIXES[command]}").read_bytes()
    soundfile.write(audio / "m.wav", bursts(3, seed=1), RATE)

    def on_a_full_disk(file, mode="r", *arguments, **keywords):
        is_output = "w" in mode and str(file).startswith(str(out))
        if is_output:
            Path(file).touch()
        return real_open("/dev/full" if is_output else file, mode, *arguments, **keywords)

    with monkeypatch.context() as patch:
        before_reading(patch, "m.wav", lambda: patch.setattr(io, "open", on_a_full_disk))
        done = frametk(command, model, audio, "-o", out)
    assert done.status == 1
    assert done.err.count("Error") == 1 and f"No space left on device: {out}" in done.err
    assert "Wrote 1 of 3" in done.err
    assert written(out) == [name + SUFFIXES[command] for name in "am"]
    assert (out / f"m{SUFFIXES[command]}").read_bytes() == earlier
    again = frametk(command, model, audio, "-o", out)
    assert (again.status, again.err) == (0, f"Wrote 2 of 3 recordings to {out}; 1 done already\n")


def test_ctrl_c_says_what_was_written_and_that_it_can_carry_on(model, audio, frametk, tmp_path, monkeypatch):
    before_reading(monkeypatch, "m.wav", raiser(KeyboardInterrupt()))
    done = frametk("diarize", model, audio, "-o", tmp_path / "out")
    assert done.status == 130
    assert done.err.splitlines() == [
        f"Wrote 1 of 3 recordings to {tmp_path / 'out'}. The same command carries on with the rest.",
        "Interrupted.",
    ]
    assert written(tmp_path / "out") == ["a.rttm"]


def test_a_recordings_files_are_written_together_or_not_at_all(model, audio, frametk, tmp_path):
    (tmp_path / "a.rttm").write_text("mine")
    assert frametk("diarize", model, audio / "a.wav", "-o", tmp_path, "--scores").status == 1
    assert written(tmp_path) == ["a.rttm", "in"]


@pytest.mark.parametrize(("target", "said"), [("full", "Error: No space left on device\n"), ("closed", "")])
def test_standard_output_that_takes_nothing_gives_no_traceback(tmp_path, target, said):
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>\n")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed, Path("/dev/full").open("wb") as full:
        done = subprocess.run(
            [sys.executable, "-m", "frametk", "score", "der", "a.rttm", "a.rttm", "--json"],
            cwd=tmp_path,
            env=shell_environment() | {"PYTHONUNBUFFERED": ""},
            stdout=full if target == "full" else closed,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (done.returncode, done.stderr) == (1, said)
