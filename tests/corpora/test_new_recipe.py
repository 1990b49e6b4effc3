import json
import os

import pytest
from corpus_support import write_meeting
from installed import install_wheel
from support import ROOT

from frametk.experiment.config import load_config

RECIPES = sorted(script.parent.name for script in ROOT.glob("recipes/*/run.sh"))


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_is_short_and_can_be_copied(frametk, tmp_path, name):
    assert frametk("new-recipe", tmp_path / "mine", "--from", name).status == 0
    assert {path.name for path in (tmp_path / "mine").iterdir()} >= {"run.sh", "path.sh", "conf", "README.md"}
    assert not {path.name for path in (tmp_path / "mine").iterdir()} & {"exp", "store", "downloads"}
    assert load_config(tmp_path / "mine", []) == load_config(ROOT / "recipes" / name, [])
    files = [path for path in (tmp_path / "mine").rglob("*") if path.is_file()]
    assert sum(len(file.read_text().splitlines()) for file in files) < 150


def test_nothing_is_overwritten_and_the_choices_are_named(frametk, tmp_path):
    (tmp_path / "run.sh").write_text("mine")
    assert "not empty" in frametk("new-recipe", tmp_path).err
    assert (tmp_path / "run.sh").read_text() == "mine"
    assert "alimeeting, ami" in frametk("new-recipe", tmp_path / "new", "--from", "AMY").err


def test_a_copy_runs_from_an_installed_wheel_without_the_checkout(tmp_path):
    run = install_wheel(tmp_path)
    run("frametk", "new-recipe", "我的 recipe")
    for name in "abc":
        write_meeting(tmp_path / "my meetings", name)
    log = run(
        "我的 recipe/run.sh", "--stop-stage", "2", "--nj", "1", "corpus.dir=my meetings", PATH=os.defpath
    ).stderr
    assert "Stage 2 has nothing to do" in log
    prepared = json.loads((tmp_path / "我的 recipe/exp/default/stages/prepare/corpus.json").read_text())
    assert [len(people) for people in prepared["speakers"].values()] == [2, 2, 2]

    done = run("frametk", "diarize", "my meetings/a.wav", "--speech", "my meetings", HF_HUB_OFFLINE="1")
    assert "'builtin' runs" in done.stderr and done.stdout.startswith("SPEAKER a 1 0.")
