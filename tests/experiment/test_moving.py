"""Moving, copying and touching a corpus or a recipe, with real stages."""

import json
import os
import shutil
from pathlib import Path

import pytest
from corpus_support import turns_of, write_meeting, write_sound
from support import copy_recipe, run_stages, run_through

from frametk.data.lists import read_listed_audio
from frametk.experiment import fingerprint
from frametk.experiment.experiment import Experiment

TINY = (
    "runtime.jobs=1",
    "osd/model=small",
    "osd.train={steps:2,batch_size:2,chunk_seconds:1,evaluations:1}",
    "simulate={train_meetings:2,meeting_seconds:5}",
)


def write_corpus(folder):
    for split, count in (("train", 2), ("dev", 1), ("test", 1)):
        for number in range(count):
            write_meeting(folder / split, f"{split}{number}")
    return folder


@pytest.fixture
def recipe(tmp_path, frametk):
    """After stage 6."""
    recipe = copy_recipe("overlap", tmp_path)
    corpus = write_corpus(tmp_path / "corpus")
    run_through(frametk, recipe, (0, 1, 3, 4, 6), *TINY[:3], f"corpus.dir={corpus}")
    return recipe


def listed_audio(recipe):
    lists = [own for step in recipe.glob("exp/default/stages/*/") for own in fingerprint.lists_in(step)]
    return {path.resolve() for own in lists for path in read_listed_audio(own).values()}


def states(recipe, *overrides):
    experiment = Experiment(recipe, overrides, recipe)
    return {name: experiment.state(own) for name, own in experiment.plan().items() if own.step.stage <= 6}


def test_a_moved_copied_or_touched_corpus_redoes_nothing_and_is_found(recipe, frametk, tmp_path):
    made = set(recipe.glob("store/[!.]*"))
    os.utime(tmp_path / "corpus/test/test0.wav", (1, 1))
    assert set(states(recipe).values()) == {"done"}
    for change, corpus in ((shutil.move, "moved"), (shutil.copytree, "a copy")):
        change(Experiment(recipe, [], recipe).config.corpus.dir, tmp_path / corpus)
        assert "up to date" in run_through(frametk, recipe, [6], f"corpus.dir={tmp_path / corpus}")
        assert listed_audio(recipe) == set((tmp_path / corpus).rglob("*.wav"))
    assert set(recipe.glob("store/[!.]*")) == made


def test_other_test_data_retrains_nothing_and_other_training_data_is_refused(recipe, frametk, tmp_path):
    (trained,) = recipe.glob("store/frames-*")
    corpus = (tmp_path / "corpus").rename(tmp_path / "moved")
    write_sound(corpus / "test/test0.wav", turns_of("someone", "else"))
    write_meeting(corpus / "test", "test1")
    log = run_through(frametk, recipe, (0, 1, 3, 4, 6), f"corpus.dir={corpus}")
    assert "features is up to date" in log and list(recipe.glob("store/frames-*")) == [trained]
    assert listed_audio(recipe) == set(corpus.rglob("*.wav"))

    write_sound(corpus / "train/train0.wav", turns_of("someone", "else"))  # of the same size
    refused = run_stages(frametk, recipe, [0])
    assert (
        refused.status == 1 and "the files of corpus.dir changed" in refused.log and "--force" in refused.log
    )


@pytest.mark.parametrize("change", [shutil.move, lambda *both: shutil.copytree(*both, symlinks=True)])
def test_a_moved_or_copied_recipe_carries_on_within_itself(tmp_path, frametk, change):
    recipe, moved = copy_recipe("overlap", tmp_path), tmp_path / "elsewhere"
    run_through(
        frametk, recipe, range(5), "mix=simulated", *TINY, f"corpus.dir={write_corpus(recipe / 'data')}"
    )
    change(recipe, moved)
    run_through(frametk, moved, [6], "runtime.jobs=1")
    audio = listed_audio(moved)
    assert all(path.is_relative_to(moved) and path.exists() for path in audio)
    assert sum("simulated-train" in path.name for path in audio) == 2
    assert "corpus.dir=./data" in json.loads((moved / "exp/default/experiment.json").read_text())["overrides"]


def test_audio_is_read_once_until_it_changes(tmp_path, monkeypatch):
    corpus, read, whole = write_corpus(tmp_path / "corpus"), [], fingerprint.content_digest
    monkeypatch.setattr(fingerprint, "content_digest", lambda file: read.append(Path(file)) or whole(file))

    def identify():
        read.clear()
        found = fingerprint.identity(corpus, "", None, tmp_path / "store")
        return found, [file.name for file in read if file.suffix == ".wav"]

    first, files = identify()
    assert len(files) == 4 and identify() == (first, [])
    os.utime(corpus / "dev/dev0.wav", (1, 1))
    assert identify() == (first, ["dev0.wav"])
    (corpus / "dev/dev0.wav").rename(corpus / "dev/dev1.wav")
    assert identify()[0] != first
