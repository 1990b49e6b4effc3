"""A step that works on one recording after another carries on where it was stopped."""

import os
import shutil
import sys
from functools import partial

import pytest
from support import copy_recipe
from test_freshness import run

from frametk.errors import UserError
from frametk.experiment.experiment import Experiment

ITEMS = 6


def square(out, log, failing, number):
    """Like a step's function, it leaves a file and returns a value. It fails with its file half written."""
    (out / f"{number}.txt").write_text("half" if number == failing else "whole")
    if number == failing:
        raise UserError("stopped")
    with log.open("a") as file:
        file.write(f"{number} ")
    return number**2


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.wav").write_text("1")
    recipe = copy_recipe("events", tmp_path)
    run(recipe, "corpus.dir=corpus", stages=[0, 1])
    return recipe


def features(recipe, *overrides, failing=None):
    """Runs stage 3 with that function, on two sets, and returns the items that were worked on."""
    (log := recipe / "log").write_text("")

    def work(job):
        for name, numbers in (("train", range(ITEMS - 2)), ("dev", range(ITEMS - 2, ITEMS))):
            results = job.map(partial(square, job.out, log, failing), numbers, name)
            (job.out / name).write_text(str(list(results)))

    experiment = Experiment(recipe, ["runtime.jobs=1", *overrides], recipe.parent)
    try:
        experiment.run(experiment.plan(), "features", work)
    except UserError as error:
        assert failing is not None and str(error) == "stopped"
    return sorted(map(int, log.read_text().split()))


def assert_whole(recipe):
    folder = recipe / "exp/default/stages/features"
    made = {file.name: file.read_text() for file in folder.iterdir()}
    del made["inputs.json"], made[".places.json"]
    assert made == {"train": "[0, 1, 4, 9]", "dev": "[16, 25]"} | {f"{n}.txt": "whole" for n in range(ITEMS)}


@pytest.mark.parametrize(
    "runtime",
    [
        "runtime.jobs=1",
        "runtime.jobs=2",
        pytest.param("runtime.executor=submitit_local", marks=pytest.mark.slow),
    ],
)
def test_no_finished_item_is_done_twice(recipe, frametk, runtime, monkeypatch):
    # An array's tasks import this module for `square`.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    first = features(recipe, runtime, failing=2)
    assert {0, 1} <= set(first)
    assert "features   missing (interrupted; it will resume)" in frametk("status", cwd=recipe).out
    second, third = features(recipe, runtime, failing=5), features(recipe)
    assert third == [5] and sorted(first + second + third) == list(range(ITEMS))
    assert_whole(recipe)


@pytest.mark.parametrize(
    "change", ["a setting", "the audio", "the corpus's place", "an earlier step's output"]
)
def test_a_draft_of_other_inputs_is_not_used(recipe, tmp_path, change):
    features(recipe, failing=5)
    overrides = []
    if change == "a setting":
        overrides = ["frontend.num_mel_bins=24"]
    elif change == "the audio":
        (tmp_path / "corpus/a.wav").write_text("2")
    elif change == "the corpus's place":
        overrides = [f"corpus.dir={(tmp_path / 'corpus').rename(tmp_path / 'moved')}"]
    else:
        shutil.rmtree((recipe / "exp/default/stages/prepare").resolve())
    run(recipe, *overrides, stages=[0, 1])
    assert features(recipe) == list(range(ITEMS))
    assert_whole(recipe)


def test_a_result_that_a_crash_left_empty_is_made_again(recipe):
    features(recipe, failing=3)
    next(recipe.glob("store/features-*.partial/.kept-*/*/1")).write_bytes(b"")
    assert features(recipe) == [1, 3, 4, 5]
    assert_whole(recipe)
