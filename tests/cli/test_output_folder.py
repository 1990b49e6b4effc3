"""No result is lost, and no work is done twice."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from support import RATE
from untrained import EMBEDDER, bursts, pack_diarizer

from frametk import UserError
from frametk.api import Model
from frametk.formats import ledger
from frametk.formats.annotations import read_annotations
from frametk.formats.ledger import LEDGER

KINDS = {
    ".rttm": ("diarize",),
    ".TextGrid": ("diarize", "--format", "textgrid"),
    ".json": ("detect",),
    ".txt": ("detect", "--format", "audacity"),
    ".npy": ("embed",),
}
each_kind = pytest.mark.parametrize("suffix", KINDS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture
def heard(monkeypatch):
    """`files` are those that the model ran on. `before` is called ahead of each."""
    log = SimpleNamespace(files=[], before=lambda: None)

    def logged(method):
        def run(self, audio, *arguments, **keywords):
            log.files.append(str(audio))
            log.before()
            return method(self, audio, *arguments, **keywords)

        return run

    for name in ("diarize", "detect", "embed"):
        monkeypatch.setattr(Model, name, logged(getattr(Model, name)))
    return log


@pytest.fixture
def run(frametk, model, heard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, suffix=".rttm", model=model):
        first, (command, *options) = len(heard.files), KINDS[suffix]
        done = frametk(command, model, *arguments, *options, "-o", "out")
        done.heard = heard.files[first:]
        return done

    return run


def record(name, *seeds):
    """A channel for each seed, and silence without one."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    channels = [bursts(2, seed=seed) for seed in seeds] or [np.zeros(RATE)]
    soundfile.write(name, np.stack(channels, axis=1), RATE)


def results():
    files = (path for path in sorted(Path("out").rglob("*")) if path.is_file() and path.name != LEDGER)
    return {str(path.relative_to("out")): path.read_bytes() for path in files}


def column(name, number):
    return {line.split()[number] for line in Path("out", name).read_text().splitlines()}


@each_kind
def test_only_what_is_missing_or_changed_is_done_again(run, suffix):
    for seed, name in enumerate("abc"):
        record(f"in/{name}.wav", seed)
    assert len(run("in", suffix=suffix).heard) == 3
    before, again = results(), run("in", suffix=suffix)
    assert (again.status, again.heard, again.err) == (
        0,
        [],
        "Wrote 0 of 3 recordings to out; 3 done already\n",
    )

    Path(f"out/a{suffix}").unlink()
    status = Path("in/b.wav").stat()
    record("in/b.wav", 7)
    os.utime("in/b.wav", ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` of an equal length does
    Path("in/c.wav").touch()
    assert run("in", suffix=suffix).heard == ["in/a.wav", "in/b.wav"]
    assert [name for name, content in results().items() if content != before[name]] == [f"b{suffix}"]


def test_whatever_decides_the_result_makes_it_stale(run, tmp_path, monkeypatch):
    record("a.wav", 0)
    record("people/Ana.wav", 1)
    given = Path("given.rttm")
    given.write_text("SPEAKER a 1 0 1 <NA> <NA> x <NA> <NA>\n")

    def is_redone_once(*options, **keywords):
        return [run("a.wav", *options, **keywords).heard for _ in range(2)] == [["a.wav"], []]

    assert is_redone_once() and is_redone_once("--scores") and is_redone_once("--num-speakers", 2)
    assert is_redone_once(suffix=".json") and is_redone_once("--threshold", 0.3, suffix=".json")
    assert is_redone_once("--first-pass", given) and is_redone_once("--speech", given)
    given.write_text(given.read_text() + "SPEAKER another 1 0 1 <NA> <NA> x <NA> <NA>\n")
    assert not run("a.wav", "--speech", given).heard
    given.write_text("SPEAKER a 1 0 1.5 <NA> <NA> x <NA> <NA>\n")
    assert is_redone_once("--speech", given) and is_redone_once("--enroll", "people")
    record("people/Ana.wav", 2)
    assert is_redone_once("--enroll", "people") and is_redone_once()
    other = pack_diarizer(tmp_path / "other", embedder=EMBEDDER | {"channels": 6})
    assert is_redone_once(model=other)
    assert not run("a.wav", model=other.rename(tmp_path / "moved")).heard
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    assert is_redone_once(model=tmp_path / "moved")


def test_audio_that_is_done_is_not_read_again(run, monkeypatch):
    record("in/a.wav", 0)
    run("in")
    shutil.move("in", "moved")
    assert not run("moved").heard
    monkeypatch.setattr("frametk.cli.inputs.file_digest", None)
    assert run("moved").status == 0


@each_kind
def test_another_recording_of_the_same_name_replaces_nothing(run, suffix):
    record("mon/audio.wav", 0)
    record("tue/audio.wav", 1)
    run("mon", suffix=suffix)
    monday = results()
    for options in ({"suffix": suffix}, {"suffix": ".json" if suffix == ".rttm" else ".rttm"}):
        done = run("tue", **options)
        assert (done.status, done.heard, results()) == (1, [], monday)
        assert "is the result of another recording" in done.err and "mon/audio.wav" in done.err
    assert run("mon", "tue", suffix=suffix).heard == ["tue/audio.wav"]
    assert list(results()) == [f"audio{suffix}", f"tue/audio{suffix}"]
    Path("week").mkdir()
    for folder in ("mon", "tue"):
        shutil.move(folder, "week")
    for paths in ("week", "week/tue", "week/mon/audio.wav"):
        done = run(paths, suffix=suffix)
        assert (done.status, done.heard, len(results())) == (0, [], 2)


def test_a_moved_recording_may_then_change_but_its_copy_may_not(run):
    record("mon/audio.wav", 0)
    run("mon")
    shutil.move("mon", "monday")
    shutil.copytree("monday", "copy")
    assert run("monday").heard == run("copy").heard == []
    record("copy/audio.wav", 1)
    record("monday/audio.wav", 2)
    assert (run("copy").status, run("monday").heard) == (1, ["monday/audio.wav"])
    Path("out/audio.rttm").unlink()
    assert run("copy").heard == ["copy/audio.wav"]


def test_overwrite_lets_another_recording_take_a_name(run):
    record("mon/audio.wav", 0)
    record("tue/audio.wav", 1)
    run("mon")
    assert (run("tue", "--overwrite").heard, list(results())) == (["tue/audio.wav"], ["audio.rttm"])
    assert (run("tue").heard, run("mon").status) == ([], 1)


def test_equal_names_in_one_call_get_their_folders_or_extensions(run, frametk):
    names = ("mon/audio.wav", "my tue/Audio.wav", "wed/lone.wav", "wed/a.wav", "wed/a.flac")
    for number, name in enumerate(names):
        record(f"week/{name}", number % 3)
    assert run("week", "week/wed/lone.wav").status == 0
    assert {name: column(name, 1) for name in results()} == {
        "mon/audio.rttm": {"mon-audio"},
        "my tue/Audio.rttm": {"my_tue-Audio"},
        "lone.rttm": {"lone"},
        "a.wav.rttm": {"a.wav"},
        "a.flac.rttm": {"a.flac"},
    }
    assert len(json.loads(frametk("score", "der", "out", "out", "--json").out)["files"]) == 5
    record("week/mon-audio.wav", 9)
    assert "would both be written as 'mon-audio'" in run("week").err
    assert "another recording" in run("week/mon-audio.wav").err


@pytest.mark.parametrize("suffix", [".rttm", ".TextGrid", ".json"])
def test_files_that_state_no_id_are_read_under_the_one_that_they_got(run, suffix):
    record("mon/audio.wav", 0, 1)
    record("tue/audio.wav")
    run("mon", "tue", suffix=suffix)
    assert list(read_annotations(Path("out"), "speakers")) == ["mon-audio", "tue-audio"]
    run("mon", "--channel", 2, suffix=suffix)
    with pytest.raises(UserError, match="both describe the recording 'mon-audio'"):
        read_annotations(Path("out"), "speakers")


@each_kind
def test_each_channel_keeps_its_result(run, suffix):
    record("call.wav", 0, 1)
    for _ in range(2):
        heard = [
            run("call.wav", *more, suffix=suffix).heard for more in (("--channel", 2), ("--channel", 1), ())
        ]
    assert heard == [[], [], []]
    assert sorted(results()) == sorted(f"call{tag}{suffix}" for tag in ("", ".ch1", ".mix"))
    assert len(set(results().values())) == 3


def test_an_rttm_states_its_channel_and_scoring_pools_none(run, frametk):
    record("call.wav", 0, 1)
    run("call.wav", "--channel", 1)
    assert "call.wav is out/call.ch2.rttm" in run("call.wav", "--channel", 2).err
    assert [(column(name, 1), column(name, 2)) for name in ("call.rttm", "call.ch2.rttm")] == [
        ({"call"}, {"1"}),
        ({"call"}, {"2"}),
    ]
    assert "both describe the recording 'call'" in frametk("score", "der", "out/call.rttm", "out").err
    before = results()
    record("call.ch2.wav", 5)
    assert (run("call.ch2.wav").status, results()) == (1, before)


@pytest.mark.parametrize("suffix", [".rttm", ".txt", ".json"])
def test_the_users_file_is_found_before_the_work_even_if_silence_gives_the_same(run, suffix):
    record("quiet.wav")
    record("clip.wav", 0)
    options = ("--threshold", 1) * (suffix != ".rttm")
    run("quiet.wav", *options, suffix=suffix)
    nothing = Path(f"out/quiet{suffix}").read_bytes()
    assert nothing in (b"", b"[]\n")
    Path(f"out/clip{suffix}").write_bytes(nothing)
    for _ in range(2):
        done = run("quiet.wav", "clip.wav", *options, suffix=suffix)
        assert (done.status, done.heard, results()[f"clip{suffix}"]) == (1, [], nothing)
    assert run("clip.wav", "--overwrite", suffix=suffix).status == 0
    assert results()[f"clip{suffix}"] != nothing


def test_a_file_that_the_user_emptied_is_theirs_though_it_was_once_written_empty(run):
    record("a.wav")
    run("a.wav")
    record("a.wav", 0)
    run("a.wav")
    Path("out/a.rttm").write_bytes(b"")
    assert (run("a.wav").status, results()) == (1, {"a.rttm": b""})


def test_a_file_saved_while_the_model_runs_is_kept(run, heard):
    record("a.wav", 0)
    Path("out").mkdir()
    heard.before = lambda: Path("out/a.rttm").write_text("mine")
    assert (run("a.wav").status, results()) == (1, {"a.rttm": b"mine"})


def test_a_ledger_of_bare_digests_is_honoured_and_loses_nothing(run):
    for name, seeds in {"same": [0], "other": [1], "quiet": [], "mine": [2]}.items():
        record(f"in/{name}.wav", *seeds)
    run("in/same.wav", "in/quiet.wav")
    Path("out/other.rttm").write_bytes(
        earlier := b"SPEAKER other 1 0.000 1.000 <NA> <NA> speaker1 <NA> <NA>\n"
    )
    Path("out", LEDGER).write_text("".join(f"\n{hashlib.sha256(c).hexdigest()}" for c in results().values()))
    Path("out/mine.rttm").touch()
    done, found = run("in"), results()
    assert (done.status, done.err.count("Error"), found["mine.rttm"]) == (1, 1, b"")
    assert found["other.rttm"] != earlier == found["superseded/other.rttm"]
    assert "superseded/same.rttm" not in found
    assert run("in/same.wav", "in/other.wav").heard == []


@pytest.mark.parametrize(
    ("other", "names"),
    [
        (("mon/a.wav", "--channel", 2), ["a.ch1.rttm", "a.rttm"]),
        (("tue/a.wav", "--channel", 1), ["a.rttm"]),
    ],
)
def test_a_command_that_finishes_in_the_meantime_keeps_its_result(run, heard, other, names):
    record("mon/a.wav", 0, 1)
    record("tue/a.wav", 2, 3)
    first = {}

    def meanwhile():
        heard.before = lambda: None
        run(*other)
        first.update(results())

    heard.before = meanwhile
    assert run("mon/a.wav", "--channel", 1).status == 2 - len(names)
    assert list(results()) == names and results()["a.rttm"] == first["a.rttm"]


@pytest.mark.parametrize("moved", [0, 1])
def test_a_kill_between_the_ledger_and_the_files_is_made_good(run, monkeypatch, moved):
    record("a.wav", 0)
    run("a.wav", "--scores")
    record("a.wav", 1)
    moves = iter([Path.replace] * moved)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", lambda *paths: next(moves, lambda *_: sys.exit())(*paths))
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        run("a.wav", "--scores")
    assert len(results()) > 2
    done, found = run("a.wav", "--scores"), results()
    assert (done.status, done.heard) == (0, ["a.wav"])
    shutil.rmtree("out")
    run("a.wav", "--scores")
    assert found == results()


def test_a_ledger_cut_anywhere_gives_its_whole_lines_and_takes_more(tmp_path):
    first, second = (ledger.Record(name, "0" * 64, "1", audio="/é\udcff\n") for name in "ab")
    for length in range(len(first.line())):
        (tmp_path / LEDGER).write_bytes(first.line()[:length] + second.line())
        assert ledger.Ledger(tmp_path).read_on() == [second]


@pytest.mark.parametrize("fields", [{"place": "../x"}, {"name": "/x"}, {"audio": 1}, {"audio": "\0"}])
def test_a_faulty_line_of_the_ledger_is_passed_over(tmp_path, fields):
    (tmp_path / LEDGER).write_bytes(ledger.Record("a", "0" * 64, "1")._replace(**fields).line())
    assert ledger.Ledger(tmp_path).read_on() == []
