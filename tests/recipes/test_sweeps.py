import csv
import json
import shutil

import pytest
from support import copy_recipe, run_sh

from frametk.errors import UserError
from frametk.experiment.experiment import Experiment
from frametk.experiment.sweep import plan_sweep, split_values
from frametk.files import write_json


@pytest.fixture
def recipe(tmp_path):
    return copy_recipe("demo", tmp_path)


def plan(recipe, *overrides):
    return {point.experiment.name: point.experiment for point in plan_sweep(recipe, overrides, recipe.parent)}


def remember(recipe, name, *overrides):
    write_json(recipe / "exp" / name / "experiment.json", {"format_version": 1, "overrides": overrides})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e-3,3e-3", ["1e-3", "3e-3"]),
        ("[0.9,1.1]", ["[0.9,1.1]"]),
        ("[1],[0.9,[1,2]]", ["[1]", "[0.9,[1,2]]"]),
        ("{low:1,high:2},{low:0,high:3}", ["{low:1,high:2}", "{low:0,high:3}"]),
        ("'a,b',\"c,]\"", ["'a,b'", '"c,]"']),
        ("['a]',b],c", ["['a]',b]", "c"]),
        ("o'brien,d'arc", ["o'brien", "d'arc"]),
        ("", [""]),
    ],
)
def test_only_commas_outside_brackets_and_quotes_split(text, values):
    assert split_values(text) == values


def test_groups_and_several_keys_give_every_combination(recipe):
    experiments = plan(recipe, "osd/model=small,bigru", "osd.optim.lr=1e-3,3e-3", "speaker.speeds=[0.9,1.0]")
    settings = {
        name: (
            "bigru" in own.config.osd.model["_target_"],
            own.config.osd.optim.lr,
            own.config.speaker.speeds,
        )
        for name, own in experiments.items()
    }
    assert settings == {
        "osd.model_small-osd.optim.lr_1e-3": (False, 1e-3, [0.9, 1.0]),
        "osd.model_small-osd.optim.lr_3e-3": (False, 3e-3, [0.9, 1.0]),
        "osd.model_bigru-osd.optim.lr_1e-3": (True, 1e-3, [0.9, 1.0]),
        "osd.model_bigru-osd.optim.lr_3e-3": (True, 3e-3, [0.9, 1.0]),
    }
    assert not (recipe / "exp").exists()


def test_a_sweep_starts_from_what_its_experiment_remembers(recipe):
    remember(recipe, "wide", "seed=7", "osd.optim.lr=1")
    experiment = plan(recipe, "name=wide", "osd.optim.lr=1e-3,3e-3")["wide-osd.optim.lr_3e-3"]
    assert (experiment.config.seed, experiment.config.osd.optim.lr) == (7, 3e-3)
    assert (
        experiment.plan()["speaker"].folder
        == Experiment(recipe, ["name=wide"], recipe).plan()["speaker"].folder
    )


def test_any_path_gets_a_folder_of_its_own(recipe):
    folders = ["会议/a", "录音/a", "a,b" * 50]
    experiments = plan(recipe, "corpus.dir=" + ",".join(f"'{folder}'" for folder in folders))
    assert [own.config.corpus.dir for own in experiments.values()] == [recipe.parent / own for own in folders]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["seed=1"], "several values"),
        (["seed=1,"], "empty value"),
        (["name=a,b"], "cannot be swept"),
        (["runtime.jobs=1,2"], "cannot be swept"),
        (["osd.optim.lrr=1,2"], "Did you mean 'osd.optim.lr'"),
        (["seed=1,-1"], "seed is -1"),
        (
            [f"{key}={','.join(map(str, range(1, 12)))}" for key in ("seed", "osd.train.steps")],
            "121 experiments",
        ),
        (["seed=1,2"], "remember different values of osd.optim.lr"),
    ],
)
def test_mistakes_stop_the_whole_sweep(recipe, overrides, message):
    remember(recipe, "seed_2", "seed=2", "osd.optim.lr=1")
    with pytest.raises(UserError, match=message):
        plan(recipe, *overrides)


def test_a_sweep_shares_stages_and_ends_with_one_table(events, tmp_path):
    recipe = shutil.copytree(events, tmp_path / "events", symlinks=True)
    done = run_sh(recipe, "-m", "--stop-stage", "9", "detect.threshold=null,0.999")
    assert [line for line in done.stderr.splitlines() if line.startswith("Stage")] == [
        "Stage 8: decode",
        "Stage 9: score",
    ]
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines() if "|" in line
    ]
    assert rows[0][:3] == ["set", "detect.threshold", "macro frame F1"]
    assert [row[:2] for row in rows[2:]] == [
        ["dev", "null"],
        ["dev", "0.999"],
        ["test", "null"],
        ["test", "0.999"],
    ]
    for name, _, f1, *_, experiment in rows[2:]:
        results = json.loads((recipe / "exp" / experiment / "results.json").read_text())
        assert f1.startswith(f"{results['sets'][name]['overall']['macro_frame_f1']:.3f} (")
    assert rows[4][2] > rows[5][2]
    assert "tuned on dev" in done.stdout
    assert (recipe / "exp/SWEEP.md").read_text() == done.stdout
    exported = csv.DictReader((recipe / "exp/SWEEP.csv").read_text().splitlines())
    assert [row["macro frame F1"] for row in exported] == [row[2].split()[0] for row in rows[2:]]


@pytest.mark.slow
def test_a_failure_stops_no_other_experiment_and_is_not_repeated(tmp_path):
    recipe = copy_recipe("events", tmp_path)
    (recipe / "empty").mkdir()
    done = run_sh(recipe, "-m", "--stop-stage", "1", "corpus.dir=empty,null", "seed=1,2", check=False)
    assert done.returncode == 1
    assert done.stderr.count("Error:") == 1
    assert (done.stdout.count("failed in stage 1"), done.stdout.count("not scored yet")) == (2, 2)
    assert (recipe / "exp/corpus.dir_null-seed_2/stages/prepare").is_dir()


@pytest.mark.slow
def test_a_sweep_over_seeds_gives_means_that_compare_agrees_with(events, tmp_path, frametk):
    recipe = shutil.copytree(events, tmp_path / "events", symlinks=True)
    swept = "detect.threshold=null,0.9", "seed=1,2"
    assert (
        "Means over seeds"
        in run_sh(recipe, "-m", "--stop-stage", "9", "events.train.steps=20", *swept).stdout
    )
    a, b = (sorted(recipe.glob(f"exp/detect.threshold_{value}-seed_*")) for value in ("null", "0.9"))
    figures = json.loads(frametk("compare", *a, "--vs", *b, "--json").out)["sets"]["test"]["figures"]
    (compared,) = (own for own in figures if own["a"]["name"] == "frame F1")
    rows = list(csv.DictReader((recipe / "exp/SWEEP-means.csv").read_text().splitlines()))
    assert [(row["frame F1"], row["frame F1 SD"], row["seeds"]) for row in rows[2:]] == [
        (f"{compared[side]['value']:.3f}", f"{compared[side]['deviation']:.3f}", "1, 2") for side in "ab"
    ]
    assert compared["a"]["deviation"] > 0 and (a[0] / "tables/test-class.tex").exists()
    run_sh(recipe, "-m", "--stop-stage", "1", swept[0])
    assert not list(recipe.glob("exp/SWEEP-means.*"))
