"""Freshness, with steps that only note that they ran."""

import os
import shutil
import threading

import pytest
from support import copy_recipe

from frametk.errors import UserError
from frametk.experiment.experiment import Experiment


@pytest.fixture
def recipe(tmp_path):
    recipe = copy_recipe("librispeech", tmp_path)
    for name in ("corpus/a.wav", "corpus/a.rttm", "corpus/README.md", "elsewhere.wav", "tests/b.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1")
    (tmp_path / "corpus/wav.scp").write_text(f"a {tmp_path}/elsewhere.wav\n")
    run(recipe, "corpus.dir=corpus")
    return recipe


def run(recipe, *overrides, stages=range(11), force=False, fail=None):
    """The names of the steps that did work."""
    experiment, worked = Experiment(recipe, overrides, recipe.parent), []
    steps = experiment.plan()
    experiment.begin(steps, stages, force)
    for name in steps:
        planned = (steps := experiment.plan())[name]

        def work(job, name=name, planned=planned):
            worked.append(name + (" resumed" if any(job.out.iterdir()) else ""))
            for file in (*planned.step.publishes, "output"):
                (job.out / file).write_text(planned.folder.name)
            if name == fail:
                raise KeyboardInterrupt

        if planned.step.stage in stages:
            experiment.run(steps, name, work)
    return worked


@pytest.mark.parametrize(
    ("override", "redone"),
    [
        ("runtime.jobs=1", ""),
        ("sond.optim.lr=1", "sond decode score pack"),
        ("osd/model=bigru", "frames evidence sond decode score pack"),
        ("speaker.margin=0.3", "speaker evidence sond decode score pack"),
        ("corpus.test_meetings=tests", "test_sets decode score pack"),
        ("frontend.lfr_m=3", "features voice_cmvn labels speaker frames evidence sond decode score pack"),
        ("simulate.dev_meetings=7", "simulate features labels frames evidence sond decode score pack"),
        ("simulate.held_out_meetings=7", "simulate features labels evidence sond decode score pack"),
        ("simulate.test_meetings=7", "simulate decode score pack"),
        ("power_set.max_speakers=8", "labels sond decode score pack"),
        ("osd.window_seconds=8", "evidence sond decode score pack"),
        ("speaker.onnx_hop_seconds=1", ""),
        ("osd.model._target_=frametk.models.convnet.ConvNet", ""),
        ("sond=null", "decode score pack"),
    ],
)
def test_experiments_share_every_step_that_they_can(recipe, override, redone):
    assert run(recipe, "name=other", "corpus.dir=corpus", override) == redone.split()


@pytest.mark.parametrize(
    ("name", "override", "redone"),
    [
        ("events", "events.window_seconds=2", "decode score pack"),
        ("speaker", "verification.max_speakers=5", "decode score pack"),
        ("speaker", "verification=null", "voices voice_cmvn speaker decode score pack"),
    ],
)
def test_only_what_reads_a_value_is_redone(tmp_path, name, override, redone):
    recipe = copy_recipe(name, tmp_path)
    run(recipe)
    assert run(recipe, override, force="speaker" in redone) == redone.split()


def test_a_diarizer_without_sond_skips_its_work_and_shares_its_models(tmp_path):
    recipe = copy_recipe("librispeech", tmp_path)
    assert not {"evidence", "sond"} & set(run(recipe, "name=plain", "sond=null"))
    assert (
        Experiment(recipe, ["name=plain"], recipe).plan()["simulate"].inputs["simulate.held_out_meetings"]
        == 0
    )
    assert run(recipe) == ["simulate", "features", "labels", "evidence", "sond", "decode", "score", "pack"]
    assert run(recipe, "name=plain") == []


def test_changing_a_trained_model_is_refused_with_the_keys(recipe):
    before = (recipe / "exp/default/model").read_text()
    with pytest.raises(UserError, match=r"(?s)osd\.model\.channels: \d+ -> 8.*name=.*--force"):
        run(recipe, "osd.model.channels=8")
    assert run(recipe) == []  # the refused value is not remembered
    assert (recipe / "exp/default/model").read_text() == before


def test_force_retrains_and_loses_nothing(recipe):
    before = (recipe / "exp/default/model").read_text()
    assert run(recipe, "sond.optim.lr=1", force=True) == ["sond", "decode", "score", "pack"]
    assert (recipe / "exp/default/model").read_text() != before
    assert (recipe / "exp/default/superseded/pack-1/model").read_text() == before
    assert len(list(recipe.glob("store/sond-*"))) == 2


def test_a_model_is_protected_even_after_the_store_is_deleted(recipe):
    shutil.rmtree(recipe / "store")
    with pytest.raises(UserError, match="seed: 0 -> 1"):
        run(recipe, "seed=1")
    assert (recipe / "exp/default/model").exists()


def test_no_stale_result_stays_in_view(recipe, frametk):
    run(recipe, "score.collar_seconds=0.25", stages=[8])
    assert not (recipe / "exp/default/results.json").exists()
    status = frametk("status", cwd=recipe).out
    assert "8 decode     done" in status
    assert "9 score      stale (score.collar_seconds: 0.0 -> 0.25)" in status


def test_an_experiment_remembers_its_overrides(recipe):
    run(
        recipe, "name=wide", "corpus.dir=corpus", "osd.model.dilations=[1]", "runtime.jobs=7", stages=range(6)
    )
    config = Experiment(recipe, ["name=wide"], recipe).config
    assert (config.osd.model["dilations"], config.corpus.dir, config.runtime.jobs) == (
        [1],
        recipe.parent / "corpus",
        None,
    )
    assert "dilations" not in Experiment(recipe, ["name=wide", "osd/model=bigru"], recipe).config.osd.model


def test_a_late_start_names_the_stage_to_start_from(recipe):
    with pytest.raises(UserError, match=r"Stage 3 \(features\) is missing.*--stage 3"):
        run(recipe, "name=other", "corpus.dir=corpus", "frontend.dither=0", stages=[6])
    assert not (recipe / "exp/other").exists()


@pytest.mark.parametrize("file", ["corpus/a.wav", "corpus/a.rttm", "corpus/new.flac", "elsewhere.wav"])
def test_changed_data_is_noticed(recipe, file):
    (recipe.parent / file).write_text("22")
    with pytest.raises(UserError, match=r"the files of corpus\.dir changed"):
        run(recipe)


def test_labels_count_by_content_and_notes_not_at_all(recipe):
    os.utime(recipe.parent / "corpus/a.rttm", (0, 0))
    (recipe.parent / "corpus/README.md").write_text("more")
    assert run(recipe) == []


@pytest.mark.parametrize(("step", "next_time"), [("features", "features"), ("frames", "frames resumed")])
def test_an_interrupted_step_is_not_done_and_only_training_resumes(recipe, step, next_time):
    with pytest.raises(KeyboardInterrupt):
        run(recipe, "name=other", "corpus.dir=corpus", "frontend.dither=0", fail=step)
    assert run(recipe, "name=other")[0] == next_time


def test_two_runs_build_a_step_once(recipe):
    planned, built = Experiment(recipe, ["seed=5"], recipe).plan()["simulate"], []
    threads = [threading.Thread(target=planned.build, args=[built.append]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(built) == 1


@pytest.mark.parametrize("name", ["../out", "", "a/b", ".."])
def test_a_name_cannot_leave_exp(recipe, name):
    with pytest.raises(UserError, match="cannot name a folder"):
        run(recipe, f"name={name}")


def test_another_format_version_is_refused(recipe):
    (recipe / "exp/default/experiment.json").write_text('{"format_version": 0}')
    with pytest.raises(UserError, match="format version 0"):
        run(recipe)
