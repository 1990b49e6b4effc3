"""Experiments that version 0.1 made, in recipes that were copied from it."""

import json
import shutil
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from broken_runs import TINY, Running
from corpus_support import write_meeting
from support import ROOT, copy_recipe, run_sh, run_through, tiny_onnx_embedder
from test_freshness import run

from frametk.errors import UserError
from frametk.experiment.experiment import Experiment
from frametk.experiment.planning import differences
from frametk.experiment.schema import schema_of

RELEASE = "741fd09"
STORED = json.loads(Path(__file__).with_name("released_events.json").read_text())


@pytest.fixture
def recipe(tmp_path):
    """The files of an events experiment whose training was interrupted, and of a finished one, without outputs."""
    for name, text in STORED.items():
        (path := tmp_path / "events" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "events"


def test_a_finished_experiment_is_done_and_an_interrupted_one_resumes(recipe, frametk):
    folders = set(recipe.glob("store/[!.]*"))
    assert frametk("status", cwd=recipe).out.count(" done") == 8
    assert run(recipe) == ["score"]  # the rules for scoring events have changed since
    assert run(recipe) == run(recipe, "name=new") == []
    frametk("clean", "--remove", "--models", cwd=recipe)
    assert [folder.name[:5] for folder in folders if not folder.exists()] == ["score"]
    assert run(recipe, "name=stopped") == ["frames resumed", "decode", "score", "pack"]


@pytest.mark.parametrize(
    ("line", "reason"), [("seed: 3", "seed: 0 -> 3"), ("events: {train: {average_best: 2}}", "null -> 2")]
)
def test_a_setting_that_was_changed_before_the_upgrade_is_still_a_change(recipe, line, reason):
    with (recipe / "conf/config.yaml").open("a") as file:
        file.write(f"{line}\n")
    with pytest.raises(UserError, match=reason):
        run(recipe)


def test_an_experiment_keeps_the_embedder_that_was_the_default(tmp_path):
    hub = "Wespeaker/wespeaker-voxceleb-resnet34-LM/voxceleb_resnet34_LM.onnx"
    recipe = copy_recipe("meetings", tmp_path)
    run(recipe, stages=[0])
    then = yaml.safe_load((file := recipe / "exp/default/config.yaml").read_text())
    del then["workflow"]
    file.write_text(yaml.safe_dump(then | {"speaker": then["speaker"] | {"hub": hub}}))
    (recipe / "exp/default/stages/download.json").unlink()
    run(recipe, stages=[0])
    hubs = [Experiment(recipe, [f"name={name}"], recipe).config.speaker.hub for name in ("default", "new")]
    assert hubs[0] == hub != hubs[1]


def test_an_experiment_keeps_the_network_that_was_called_paper(tmp_path):
    (folder := (recipe := copy_recipe("librispeech", tmp_path)) / "exp/default").mkdir(parents=True)
    (folder / "config.yaml").write_text("corpus: {}")
    (folder / "experiment.json").write_text('{"format_version": 1, "overrides": ["sond/model=paper_small"]}')
    config = Experiment(recipe, [], recipe).config
    assert (config.sond.model["_target_"], config.speaker.model["_target_"]) == ("paper_sond", "resnet")
    assert (config.sond.model["fsmn_size"], config.speaker.frontend) == (64, None)


def test_an_experiment_keeps_the_augmentation_and_the_schedules_that_were_the_defaults(tmp_path):
    recipe = copy_recipe("librispeech", tmp_path)
    run(recipe, f"corpus.dir={tmp_path}/librispeech/conf", stages=[0])
    then = yaml.safe_load((file := recipe / "exp/default/config.yaml").read_text())
    del then["workflow"], then["voices"]["keep_pauses"], then["speaker"]["acoustics"]["telephone_probability"]
    then["osd"]["train"]["steps"] = 9000
    file.write_text(yaml.safe_dump(then))
    (recipe / "exp/default/stages/download.json").unlink()
    run(recipe, stages=[0])
    old, new = (Experiment(recipe, [f"name={name}"], recipe).config for name in ("default", "new"))
    assert (old.voices.keep_pauses, old.speaker.acoustics.telephone_probability) == (False, None)
    assert new.voices.keep_pauses and new.speaker.acoustics.telephone_probability
    assert old.osd.train.steps == 9000 != new.osd.train.steps


def test_a_key_at_its_schemas_default_counts_as_absent():
    @dataclass
    class Section:
        size: int | None = 3
        part: dict = field(default_factory=lambda: {"_target_": "a"})

    schema = schema_of(Section)
    assert differences({}, {"size": 3, "part._target_": "a"}, schema) == []
    assert differences({}, {"size": 4, "part._target_": "b"}, schema) == [
        "part._target_: a -> b",
        "size: 3 -> 4",
    ]
    assert schema.is_news("size", None) and differences({}, {"size": None}, schema) == ["size: 3 -> null"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The released code, and the environment in which its recipes run it."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE}")
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    return folder, {"PYTHONPATH": str(folder), "FRAMETK_ROOT": str(folder)}


def settings_for(name, folder):
    if name == "speaker":
        return ("corpus.options.sentences_per_voice=5", TINY["demo"][2], "verification.windows_per_speaker=2")
    if name == "events":  # the release could merge across another class's event, as the changelog says
        return (*TINY[name], "detect.merge_gap_seconds=0")
    if name != "meetings":
        return TINY[name]
    for split, count in (("train", 3), ("dev", 2), ("test", 1)):
        for number in range(count):
            write_meeting(folder / "corpus" / split, f"{split}{number}")
    embedder = tiny_onnx_embedder(folder / "embedder.onnx")
    return (
        f"corpus.dir={folder / 'corpus'}",
        f"speaker.from={embedder}",
        "osd/model=small",
        *TINY["demo"][3:],
    )


def outputs(recipe):
    sets = recipe / "exp/default/stages/decode/sets"
    names = ("detected.json", "identified.json", "clustering_osd.rttm", "sond.rttm")
    files = {
        str(file.relative_to(sets)): file.read_text() for name in names for file in sets.glob(f"*/{name}")
    }
    assert files
    return files


@pytest.mark.slow
@pytest.mark.parametrize("name", ["events", "demo", "meetings", "speaker"])
def test_an_experiment_of_the_release_is_done_and_decodes_the_same(released, tmp_path, frametk, name):
    recipe = shutil.copytree(released[0] / "recipes" / name, tmp_path / name)
    with Running(recipe, "--nj", "1", *settings_for(name, tmp_path), environment=released[1]) as old:
        old.finish()
    assert "workflow" not in (recipe / "exp/default/config.yaml").read_text()
    before, folders, moved = outputs(recipe), set(recipe.glob("store/[!.]*")), []
    if name == "meetings":
        moved = [f"corpus.dir={(tmp_path / 'corpus').rename(tmp_path / 'moved')}"]

    states = [
        line.split(maxsplit=2)[2] for line in frametk("status", *moved, cwd=recipe).out.splitlines()[1:]
    ]
    # Stage 9 now writes tables too, and its report.html holds no audio.
    assert [state for state in states if state != "done"] == ["stale (the code of step score changed)"]
    run_sh(recipe, *moved)
    assert [new.name[:5] for new in set(recipe.glob("store/[!.]*")) - folders] == ["score"]
    assert len(states) == len(folders) and (recipe / "exp/default/superseded").exists()
    for step in ("decode", "score", "pack"):
        shutil.rmtree((recipe / "exp/default/stages" / step).resolve())
    run_through(frametk, recipe, (8, 9, 10), "runtime.jobs=1")
    assert outputs(recipe) == before


@pytest.mark.slow
def test_a_training_that_the_release_began_ends_as_it_would_have(released, tmp_path):
    whole, stopped = (shutil.copytree(released[0] / "recipes/events", tmp_path / own) for own in "ab")
    settings = (
        "--nj",
        "1",
        "--stop-stage",
        "6",
        *TINY["events"],
        "events.train={steps:60,batch_size:2,chunk_seconds:1}",
    )
    with Running(whole, *settings, environment=released[1]) as old:
        old.finish()
    with Running(stopped, *settings, environment=released[1]) as old:
        old.wait_until(lambda: any(stopped.glob("store/frames-*.partial/checkpoint.pt")))
        old.send(signal.SIGKILL)
    assert "resuming after step" in run_sh(stopped, *settings).stderr
    weights = [
        (own / "exp/default/stages/frames/model/weights.safetensors").read_bytes() for own in (whole, stopped)
    ]
    assert weights[0] == weights[1]
