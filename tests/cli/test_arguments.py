"""`[MODEL] AUDIO...`, and printing without `-o`."""

import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from support import RATE, shell_environment
from untrained import bursts, pack_diarizer

import frametk as package


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def loads(model, tmp_path, monkeypatch):
    """What each call of `load` was asked for. It always gives the tiny model."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.wav", "mon/audio.wav", "tue/audio.wav")):
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, bursts(2, seed=seed), RATE)
    shutil.copytree(model, "model")
    calls, load = [], package.load
    monkeypatch.setattr(package, "load", lambda path, **options: calls.append((path, options)) or load(model))
    return calls


def ids(rttm):
    return list(dict.fromkeys(line.split()[1] for line in rttm.splitlines()))


@pytest.mark.parametrize(
    ("line", "named", "recordings"),
    [
        ("a.wav", None, ["a"]),
        ("mon a.wav", None, ["audio", "a"]),
        (".", None, ["a", "mon-audio", "tue-audio"]),
        ("model a.wav", "model", ["a"]),
        ("builtin a.wav", "builtin", ["a"]),
        ("--nj 1 pretrained --channel 1 a.wav --max-speakers 2 mon", "pretrained", ["a", "audio"]),
        ("model --channel 1 -- a.wav", "model", ["a"]),
    ],
)
def test_the_model_is_optional_and_options_go_anywhere(frametk, loads, line, named, recordings):
    done = frametk("diarize", *line.split())
    assert (done.status, done.err, ids(done.out)) == (0, "", recordings)
    assert [path for path, _ in loads] == [named]


def test_the_options_of_loading_reach_it(frametk, loads):
    Path("e.onnx").touch()
    frametk("embed", "a.wav", "-o", "out", "--embedder", "e.onnx", "--nj", 3, "--device", "cpu")
    assert loads == [(None, {"embedder": Path("e.onnx"), "device": "cpu", "trust_code": False, "jobs": 3})]


def test_what_looks_like_one_thing_and_is_the_other(frametk, loads):
    shutil.copytree("mon", "builtin")
    shutil.copy("a.wav", "recording")
    Path("model/model.json").unlink()
    shutil.copy("a.wav", "model/example.wav")
    Path("tue/embedder.onnx").touch()
    for line in ("diarize ./builtin", "diarize recording a.wav", "diarize tue a.wav", "embed tue -o out"):
        assert frametk(*line.split()).status == 0 and loads.pop()[0] is None
    for line in ("diarize model a.wav", "embed tue a.wav -o out", "embed tue/embedder.onnx a.wav -o out"):
        assert frametk(*line.split()).status == 0 and loads.pop()[0] == line.split()[1]
    Path("model").rename("pretrained")
    assert frametk("diarize", "pretrained", "a.wav").status == 0 and loads.pop()[0] == "./pretrained"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diarize exp/defualt/model a.wav", "exp/defualt/model does not exist"),
        ("diarize bultin a.wav", "pretrained or builtin"),
        ("diarize model/model.json a.wav", "neither audio nor a model"),
        ("diarize model/frames a.wav", "holds no audio, and no model.json"),
        ("diarize mon a.wav", "is an experiment"),
        ("diarize gone.wav", "gone.wav does not exist"),
        ("diarize builtin gone.wav -o out", "gone.wav does not exist"),
        ("diarize a.wav -o a.wav", "a.wav is not a folder"),
        ("diarize a.wav -o .", "a.rttm is a file of yours"),
        ("diarize a.wav --speech gone.rttm", "gone.rttm does not exist"),
        ("diarize tue --first-pass a.rttm", "has no recording 'audio'"),
        ("diarize a.wav --enroll gone", "gone does not exist"),
        ("diarize a.wav --embedder gone.onnx", "gone.onnx does not exist"),
        ("diarize a.wav tue --format textgrid", "Add -o DIR"),
        ("detect a.wav tue", "Add -o DIR"),
        ("identify a.wav", "needs --enroll"),
        ("identify a.wav --enroll gone", "gone does not exist"),
        ("identify model gone.wav", "gone.wav does not exist"),
    ],
)
def test_a_mistake_is_reported_before_a_model_is_loaded(frametk, loads, line, message):
    Path("mon/experiment.json").touch()
    Path("a.rttm").touch()
    done = frametk(*line.split())
    assert (done.status, done.out, done.err.count("\n"), loads) == (1, "", 1, [])
    assert message in done.err and not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diarize", "give AUDIO"),
        ("diarize model", "give AUDIO too"),
        ("diarize pretrained", "the folder is ./pretrained"),
        ("diarize a.wav model", "before the audio"),
        ("diarize a.wav builtin", "before the audio"),
        ("diarize a.wav --scores", "need -o DIR"),
        ("diarize a.wav --speakers 2", "unrecognized arguments: --speakers"),
        ("embed a.wav", "-o/--output"),
        ("convert a.rttm -o out more", "unrecognized arguments: more"),
    ],
)
def test_a_wrong_command_line_is_refused(frametk, loads, capsys, line, message):
    shutil.copytree("mon", "pretrained")
    with pytest.raises(SystemExit, match="2"):
        frametk(*line.split())
    assert message in capsys.readouterr().err and not loads


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("diarize --channel 1", "a.rttm"),
        ("diarize --format textgrid", "a.TextGrid"),
        ("diarize --format audacity", "a.txt"),
        ("detect", "a.json"),
    ],
)
def test_what_is_printed_is_what_would_be_written(frametk, line, file):
    frametk(*line.split(), "a.wav", "-o", "out")
    assert frametk(*line.split(), "a.wav").out == Path("out", file).read_text() != ""


def test_silence_and_bad_files_are_named_on_standard_error(frametk):
    soundfile.write("quiet.wav", 0 * bursts(1), RATE)
    Path("bad.wav").write_text("not audio")
    done = frametk("diarize", "quiet.wav")
    assert (done.status, done.out, done.err) == (0, "", "Found no speech in quiet.wav\n")
    assert json.loads(frametk("detect", "quiet.wav", "--threshold", 1).out) == []
    done = frametk("diarize", "bad.wav", "a.wav")
    assert (done.status, ids(done.out), done.err.count("bad.wav")) == (1, ["a"], 1)


def test_a_redirection_gets_utf_8_while_a_terminal_shows_progress():
    Path("a.wav").rename("会议.wav")
    terminal, its_input = pty.openpty()
    done = subprocess.run(
        [sys.executable, "-m", "frametk", "diarize", "model", "会议.wav"],
        env=shell_environment() | {"PYTHONIOENCODING": "ascii", "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=its_input,
    )
    os.close(its_input)
    with os.fdopen(terminal, "rb", buffering=0) as screen:
        assert b"Recordings" in screen.read(4096)
    assert (done.returncode, ids(done.stdout.decode())) == (0, ["会议"])


def test_help_and_mistakes_need_no_torch():
    script = (
        "import contextlib, sys; from frametk.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['diarize', '--help'])\n"
        "assert 'numpy' not in sys.modules\n"
        "assert main(['diarize', 'model', 'gone.wav']) == 1 and 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "frametk diarize meeting.mp4" in done.stdout, done.stderr
