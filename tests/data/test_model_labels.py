"""A model's unedited output is no reference."""

import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
from support import RATE
from untrained import bursts, pack_diarizer

from frametk.data.corpus import Reading
from frametk.data.folders import read_split_folder
from frametk.formats.ledger import LEDGER
from frametk.timeline import Turn
from frametk.workflows.steps.diarization_systems import Systems

PERSONS = "SPEAKER {} 1 0.5 1 <NA> <NA> Ana <NA> <NA>\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def _corpus(tmp_path, monkeypatch):
    """With a labelled recording in train, and one without labels in test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for seed, name in enumerate(("train/a", "test/b")):
        Path("corpus", name).parent.mkdir(parents=True)
        soundfile.write(f"corpus/{name}.wav", bursts(3, seed=seed), RATE)
    Path("corpus/train/a.rttm").write_text(PERSONS.format("a"))


def findings(**settings):
    read_split_folder(Path("corpus"), reading := Reading(**settings))
    return reading.findings


def refused(**settings):
    found = findings(**settings)
    assert all("frametk's own output" in problem for problem in found.problems), found.problems
    return found.culprits


@pytest.mark.parametrize(
    ("command", "file_format"),
    [("diarize", name) for name in ("rttm", "textgrid", "audacity", "eaf")]
    + [("detect", name) for name in ("json", "textgrid", "audacity", "csv", "raven", "eaf")],
)
@pytest.mark.parametrize("route", ["written there", "folder from another machine", "file alone"])
def test_unedited_output_is_refused_until_edited_or_allowed(frametk, model, command, file_format, route):
    out, kind = (
        "corpus/test" if route == "written there" else "out",
        {"diarize": "speakers"}.get(command, "events"),
    )
    assert frametk(command, model, "corpus/test", "-o", out, "--format", file_format).status == 0
    (file,) = (path for path in Path(out).glob("b.*") if path.suffix != ".wav")
    if route == "file alone":
        file = Path(shutil.copy(file, "corpus/test"))
    else:
        shutil.rmtree("state")
        file = file if out != "out" else Path(shutil.copytree(out, "corpus/test/labels"), file.name)
    assert refused(kind=kind) == ["b"]
    allowed = findings(kind=kind, allow_model_labels=True)
    assert not allowed.problems and allowed.caveats[0].startswith("1 recording(s) are model-labelled (b)")
    file.write_text(file.read_text().replace("speaker1", "Bo").replace("speech", "talk"))
    assert refused(kind=kind) == findings(kind=kind, allow_model_labels=True).caveats == []


def test_printed_labels_are_known_too(frametk, model):
    Path("corpus/test/b.rttm").write_text(frametk("diarize", model, "corpus/test").out)
    assert refused() == ["b"]


@pytest.mark.parametrize(("reference", "culprits"), [(Turn(0.5, 1, "Ana"), ["b"]), (Turn(1, 2, "Ana"), [])])
def test_so_is_what_stage_8_wrote_unless_it_equals_the_reference(reference, culprits):
    systems = SimpleNamespace(decisions={"sond": None}, on_dev={"sond": {"b": [Turn(1, 2, "Ana")]}})
    Systems.write_rttms(systems, Path("dev"), [(SimpleNamespace(id="b", turns=[reference]), None)])
    shutil.copy("dev/sond.rttm", "corpus/test")
    assert refused() == culprits


def test_converting_or_joining_files_is_no_edit(frametk, model):
    frametk("diarize", model, "corpus/test", "-o", "out", "--format", "textgrid")
    frametk("convert", "out", "-o", "b.rttm")
    Path("corpus/train/a.rttm").unlink()
    Path("corpus/all.rttm").write_text(PERSONS.format("a") + Path("b.rttm").read_text(), newline="\r\n")
    assert refused() == ["b"]
    assert refused(exclude=["b"]) == []


def test_a_persons_empty_file_is_not_taken_for_a_models(frametk, model):
    soundfile.write("corpus/test/b.wav", 0 * bursts(1), RATE)
    frametk("diarize", model, "corpus/test", "-o", "corpus/test")
    shutil.copy("corpus/test/b.wav", "corpus/test/c.wav")
    Path("corpus/test/c.rttm").touch()
    assert refused() == ["b"]


def test_a_ledger_of_bare_digests_counts_but_not_for_an_empty_file():
    Path("corpus/test/b.rttm").write_text(PERSONS.format("b"))
    Path("corpus/test/c.rttm").touch()
    shutil.copy("corpus/test/b.wav", "corpus/test/c.wav")
    digests = (hashlib.sha256(text.encode()).hexdigest() for text in (PERSONS.format("b"), ""))
    Path("corpus/test", LEDGER).write_text("".join(f"\n{digest}" for digest in digests))
    assert refused() == ["b"]


def test_labels_in_a_kaldi_directory_are_checked_too(frametk, model):
    frametk("diarize", model, "corpus/test", "-o", "out")
    Path("corpus/test/wav.scp").write_text(f"b {Path('corpus/test/b.wav').absolute()}\n")
    shutil.copy("out/b.rttm", "corpus/test/rttm")
    assert refused() == ["b"]
