"""Each standard corpus as a miniature in its true layout: fetched from a local server, and run to a score."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from corpus_support import (
    ALL_STAGES,
    SECONDS,
    TINY_TRAINING,
    prepare,
    serving,
    turns_of,
    write_short_textgrid,
    write_sound,
)
from support import DATA, RATE, ROOT, config_of, copy_recipe, needs_data, run_stages, tiny_onnx_embedder

from frametk.audio import read_audio
from frametk.data.corpus import Reading
from frametk.data.people import people_of
from frametk.experiment.corpus_script import load_corpus_script
from frametk.formats.rttm import write_rttm
from frametk.formats.uem import write_uem
from frametk.timeline import labels_of

AMI = {"train": ("ES2002a", "ES2002b", "IS1003b"), "dev": ("ES2011a",), "test": ("EN2002a",)}
NO_SERVER = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return tiny_onnx_embedder(tmp_path_factory.mktemp("embedder") / "embedder.onnx")


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    with serving(tmp_path / "site") as url:
        yield url


@pytest.fixture
def run_recipe(frametk, tmp_path, embedder):
    def run(name, *overrides):
        settings = (*TINY_TRAINING, f"speaker.from={embedder}", *overrides)
        done = run_stages(frametk, copy_recipe(name, tmp_path), ALL_STAGES, *settings)
        assert done.status == 0, done.log
        assert (done.experiment / "model/model.json").is_file()
        done.score = done.results()["sets"]["test"]["systems"]["sond"]
        return done

    return run


def pack(tmp_path, archive, folder):
    name, _, suffix = archive.partition(".")
    kind = {"tar.gz": "gztar", "zip": "zip"}[suffix]
    shutil.make_archive(tmp_path / "site" / name, kind, tmp_path / "copy", folder)


def write_ami(folder):
    setup = folder / "AMI-diarization-setup-main"
    (setup / "lists").mkdir(parents=True)
    for split, meetings in AMI.items():
        (setup / "lists" / f"{split}.meetings.txt").write_text("\n".join(meetings) + "\n")
        for meeting in meetings:
            turns, audio = (
                turns_of(f"FEE{meeting[:6]}", f"MEE{meeting[:6]}"),
                folder / "amicorpus" / meeting / "audio",
            )
            write_rttm(setup / "only_words/rttms" / split / f"{meeting}.rttm", {meeting: turns})
            write_uem(setup / "uems" / split / f"{meeting}.uem", {meeting: [(0, SECONDS)]})
            write_sound(
                audio / f"{meeting}.Mix-Headset.wav", turns, channels=2 if meeting == "ES2002b" else 1
            )
            if meeting != "IS1003b":
                write_sound(audio / f"{meeting}.Array1-01.wav", turns)
    return setup


def test_ami(run_recipe, tmp_path, site):
    pack(tmp_path, "main.zip", write_ami(tmp_path / "copy").name)
    shutil.move(tmp_path / "copy/amicorpus", tmp_path / "site")
    done = run_recipe(
        "ami", f"corpus.options.url={site}/amicorpus", f"corpus.options.references_url={site}/main.zip"
    )
    assert {split: tuple(done.recordings(split)) for split in AMI} == AMI
    assert "train: 3 recordings, 0.01 h, 4 speakers" in done.log  # ES2002a and ES2002b have the same two
    assert done.score["overall"]["scored_seconds"] == pytest.approx(7)


def test_a_copy_of_amis_distant_microphone_needs_only_the_references_fetched(frametk, tmp_path, site):
    pack(tmp_path, "main.zip", write_ami(tmp_path / "copy").name)
    settings = (f"corpus.dir={tmp_path}/copy/amicorpus", "corpus.options.microphone=distant")
    done = prepare(
        frametk, tmp_path, *settings, f"corpus.options.references_url={site}/main.zip", recipe="ami"
    )
    assert [r.audio.name for r in done.recordings("train").values()] == [
        "ES2002a.Array1-01.wav",
        "ES2002b.Array1-01.wav",
    ]


def test_a_missing_ami_meeting_is_never_dropped_in_silence(frametk, tmp_path):
    setup = write_ami(tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy/amicorpus/ES2002b")
    settings = (f"corpus.dir={tmp_path}/copy/amicorpus", f"corpus.references={setup}")
    settings += (f"corpus.options.references_url={NO_SERVER}",)
    assert (
        "lacks 1 train meeting(s): ES2002b.Mix-Headset.wav"
        in prepare(frametk, tmp_path, *settings, recipe="ami").log
    )
    done = prepare(frametk, tmp_path, *settings, "corpus.exclude=[ES2002b]", recipe="ami")
    assert list(done.recordings("train")) == ["ES2002a", "IS1003b"]


def tiers_of(turns, text="好的"):
    return {label: [(t.start, t.end, text) for t in turns if t.label == label] for label in labels_of(turns)}


@pytest.mark.slow
def test_alimeeting(run_recipe, tmp_path, site):
    meetings = {
        "R0003_M0046": ("Train_Ali_far", "R0003_M0046_F_SPK0093", "R0003_M0046_M_SPK0094"),
        "R0003_M0047": ("Train_Ali_far", "N_SPK0093", "N_SPK0095"),
        "R1021_M1947": ("Train_Ali_far", "N_SPK1953", "N_SPK1954"),
        "R8001_M8004": ("Eval_Ali/Eval_Ali_far", "N_SPK8013", "N_SPK8014"),
        "R8002_M8002": ("Test_Ali/Test_Ali_far", "N_SPK8005", "N_SPK8006"),
    }
    for name, (part, *speakers) in meetings.items():
        turns = turns_of(*speakers)
        write_sound(tmp_path / "copy" / part / "audio_dir" / f"{name}_MS002.wav", turns, channels=8)
        write_short_textgrid(tmp_path / "copy" / part / "textgrid_dir" / f"{name}.TextGrid", tiers_of(turns))
    write_sound(tmp_path / "copy/Eval_Ali/Eval_Ali_near/audio_dir/R8001_M8004_N_SPK8013.wav", [])
    for archive in ("Train_Ali_far", "Eval_Ali", "Test_Ali"):
        pack(tmp_path, f"{archive}.tar.gz", archive)

    done = run_recipe("alimeeting", f"corpus.options.url={site}")
    assert {name: labels_of(r.turns) for name, r in done.recordings("train").items()} == {
        "R0003_M0046": ["SPK0093", "SPK0094"],
        "R0003_M0047": ["SPK0093", "SPK0095"],
    }
    assert "R1021_M1947 is left out" in done.log
    original = tmp_path / "copy/Eval_Ali/Eval_Ali_far/audio_dir/R8001_M8004_MS002.wav"
    first_channel = read_audio(done.recordings("dev")["R8001_M8004"].audio, RATE)
    assert np.array_equal(first_channel, 8 * read_audio(original, RATE))
    assert done.score["overall"]["scored_seconds"] == pytest.approx(4.5)  # of 7 s, with the collars


@pytest.mark.slow
def test_aishell4(run_recipe, tmp_path, site):
    parts = {
        "train_L": "20200706_L_R001S01C01",
        "train_M": "20200704_M_R002S05C01",
        "train_S": "20200623_S_R001S01C01",
        "test": "L_R003S01C02",
    }
    turns = turns_of("001-M", "002-F")
    for part, name in parts.items():
        tiers = tiers_of(turns, "<sil>我们<$>开始")
        tiers["002-F"] = [(0, 1, "<sil>"), (1, 2, "<%> <$>"), (2, 3, ""), *tiers["002-F"]]
        write_sound(tmp_path / "copy" / part / "wav" / f"{name}.flac", turns, channels=8)
        grid = tmp_path / "copy" / part / "TextGrid" / f"{name}.TextGrid"
        write_short_textgrid(grid, tiers, tier_xmax=5 if part == "train_M" else SECONDS)
        if part == "test":
            write_rttm(grid.with_suffix(".rttm"), {name: turns[:2]})
        pack(tmp_path, f"{part}.tar.gz", part)

    done = run_recipe("aishell4", f"corpus.options.url={site}")
    train, dev = done.recordings("train"), done.recordings("dev")
    assert (len(train), len(dev)) == (2, 1)
    for name, recording in (train | dev).items():
        assert recording.turns == turns_of(f"001-M@{name}", f"002-F@{name}")
    assert done.score["overall"]["scored_seconds"] == pytest.approx(6)  # the RTTM's two turns


def test_voxconverse(run_recipe, tmp_path, site):
    parts = {"dev": ("audio", ["abjxc", "afjiv", "ahnss"]), "test": ("voxconverse_test_wav", ["aepyx"])}
    for part, (folder, names) in parts.items():
        for name in names:
            turns = turns_of("spk00", "spk01")
            write_rttm(tmp_path / "copy/voxconverse-master" / part / f"{name}.rttm", {name: turns})
            write_sound(tmp_path / "copy" / folder / f"{name}.wav", turns)
            (tmp_path / "copy" / folder / f"._{name}.wav").write_bytes(b"\0\5\26\7")
        pack(tmp_path, f"voxconverse_{part}_wav.zip", folder)
    pack(tmp_path, "master.zip", "voxconverse-master")

    done = run_recipe(
        "voxconverse", f"corpus.options.url={site}", f"corpus.options.references_url={site}/master.zip"
    )
    assert sorted(done.recordings("train") | done.recordings("dev")) == parts["dev"][1]
    assert list(done.recordings("test")) == ["aepyx"]
    assert "train: 2 recordings, 0.00 h, 4 speakers" in done.log
    assert done.score["overall"]["scored_seconds"] == pytest.approx(4.5)


@pytest.mark.parametrize("recipe", ["ami", "alimeeting", "aishell4", "voxconverse", "meetings"])
def test_the_full_size_config_is_valid_and_longer(recipe):
    small, full = config_of(recipe), config_of(recipe, "size=full", "mix=simulated", "augment=openslr")
    assert full.osd.train.steps > small.osd.train.steps
    assert full.sond.train.steps > small.sond.train.steps
    assert small.simulate is None is not full.simulate


def read_real_references(script, references, names, tmp_path, **options):
    for name in names:
        (tmp_path / f"{name}.wav").touch()
    reading = replace(Reading(), references=references, options=options)
    recordings = load_corpus_script(ROOT, script).prepare(tmp_path, reading).recordings
    assert reading.findings.problems == []
    # Counted apart from the reader: every line is a turn, unless it starts after the end of its audio.
    rows = [line.split() for file in references.rglob("*.rttm") for line in file.read_text().splitlines()]
    lines = sum(not (row[1] == "TS3007c" and float(row[3]) >= 2420) for row in rows)
    assert sum(len(r.turns) for own in recordings.values() for r in own) == lines
    return recordings


@needs_data
def test_all_of_amis_real_references(tmp_path):
    setup = DATA / "annotations/AMI-diarization-setup"
    names = [f"{file.stem}.Mix-Headset" for file in setup.rglob("*.rttm")]
    recordings = read_real_references("ami", setup, names, tmp_path, microphone="headset")
    assert [len(own) for own in recordings.values()] == [136, 18, 16]
    assert all(r.regions for own in recordings.values() for r in own)
    ends = {r.id: max(turn.end for turn in r.turns) for own in recordings.values() for r in own}
    assert ends["TS3007c"] == 2420  # as its audio does, though the labels go on
    people = [{name for r in own for name in people_of(r)} for own in recordings.values()]
    assert len(set().union(*people)) == sum(map(len, people))


@needs_data
def test_all_of_voxconverses_real_references(tmp_path):
    references = DATA / "annotations/voxconverse"
    recordings = read_real_references(
        "voxconverse", references, [f.stem for f in references.rglob("*.rttm")], tmp_path
    )
    assert [len(own) for own in recordings.values()] == [216, 232]
    assert max(len(labels_of(r.turns)) for r in recordings["test"]) == 21
    assert not any(people_of(r) for own in recordings.values() for r in own)
