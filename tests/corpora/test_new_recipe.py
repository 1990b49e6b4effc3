import json
import os
import subprocess
import sys
import sysconfig

import pytest
from corpus_support import write_meeting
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
    def run(*command):
        environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    venv = tmp_path / "my venv"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    wheel = next(tmp_path.glob("*.whl"))
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    )
    # The dependencies are borrowed. A plain path does not bring along an editable frametk.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(venv / "bin/frametk", "root").stdout.startswith(str(venv.resolve()))

    run(venv / "bin/frametk", "new-recipe", "我的 recipe")
    for name in "abc":
        write_meeting(tmp_path / "my meetings", name)
    log = run("我的 recipe/run.sh", "--stop-stage", "2", "--nj", "1", "corpus.dir=my meetings").stderr
    assert "Stage 2 has nothing to do" in log
    prepared = json.loads((tmp_path / "我的 recipe/exp/default/stages/prepare/corpus.json").read_text())
    assert [len(people) for people in prepared["speakers"].values()] == [2, 2, 2]
