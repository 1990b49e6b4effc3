"""The overlap recipe, a diarizer without SOND, and recipes that start from a ready model."""

import json

import pytest
from corpus_support import TINY_TRAINING, write_meeting
from support import config_of, copy_recipe, run_stages, run_through, tiny_onnx_embedder
from untrained import pack_diarizer, pack_events

from frametk.experiment.experiment import Experiment
from frametk.formats.rttm import read_rttm
from frametk.workflows.common import READY_MODELS

SMALL_OSD = (
    "osd/model=small",
    "osd.train={steps:40,batch_size:4,chunk_seconds:2,evaluations:1}",
    "runtime.jobs=1",
)
OVERLAP_STAGES = (0, 1, 2, 3, 4, 6, 8, 9, 10)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The same two voices throughout, so that a few steps learn them."""
    folder = tmp_path_factory.mktemp("corpus")
    for split, count in (("train", 3), ("dev", 2), ("test", 1)):
        for number in range(count):
            write_meeting(folder / split, f"{split}{number}", "A", "B")
    return folder


@pytest.fixture
def ready(tmp_path, monkeypatch):
    """Stands in for both ready models. Only `builtin` has a SOND, and a detector on features."""
    with_sond = pack_diarizer(tmp_path / "with")
    without = pack_diarizer(tmp_path / "without", config_of("meetings").osd.model, sond=None)
    monkeypatch.setitem(READY_MODELS, "builtin", lambda: with_sond)
    monkeypatch.setitem(READY_MODELS, "pretrained", lambda: without)


def test_the_overlap_recipe_finds_the_overlap_and_a_new_window_only_decodes_again(tmp_path, frametk, corpus):
    recipe = tmp_path / "mine"
    assert frametk("new-recipe", recipe, "--from", "overlap").status == 0
    run_through(frametk, recipe, OVERLAP_STAGES, f"corpus.dir={corpus}", *SMALL_OSD)
    experiment = recipe / "exp/default"
    assert (
        json.loads((experiment / "results.json").read_text())["sets"]["test"]["detection"]["overlap"]["f1"]
        > 0.8
    )
    assert frametk("detect", experiment / "model", corpus / "test/test0.wav", "-o", tmp_path).status == 0
    events = json.loads((tmp_path / "test0.json").read_text())
    found = [(event["start"], event["end"]) for event in events if event["label"] == "overlap"]
    assert found == [(pytest.approx(3.0, abs=0.1), pytest.approx(3.5, abs=0.1))]

    log = run_through(frametk, recipe, (6, 8, 9, 10), "osd.window_seconds=3", "runtime.jobs=1")
    assert "frames is up to date" in log
    assert json.loads((experiment / "model/frames/frames.json").read_text())["window_seconds"] == 3


@pytest.mark.slow
def test_the_overlap_recipe_learns_from_simulated_meetings_alone(tmp_path, frametk):
    sizes = "simulate={train_meetings:20,dev_meetings:3,test_meetings:3,meeting_seconds:20,max_speakers:3}"
    settings = ("mix=from_speech", "corpus.options.sentences_per_voice=2", sizes, *SMALL_OSD)
    done = run_stages(frametk, copy_recipe("overlap", tmp_path), OVERLAP_STAGES, *settings)
    assert done.status == 0, done.log
    assert done.results()["sets"]["test"]["detection"]["speech"]["f1"] > 0.85


def test_a_diarizer_without_sond_is_packed_and_runs(tmp_path, frametk, corpus):
    recipe, embedder = copy_recipe("meetings", tmp_path), tiny_onnx_embedder(tmp_path / "embedder.onnx")
    settings = (f"corpus.dir={corpus}", f"speaker.from={embedder}", "sond=null", *SMALL_OSD)
    assert "Stage 7 has nothing to do" in run_through(frametk, recipe, range(11), *settings)
    model = recipe / "exp/default/model"
    assert not (model / "sond").exists()
    assert frametk("diarize", model, corpus / "test/test0.wav", "-o", tmp_path).status == 0
    turns = read_rttm(tmp_path / "test0.rttm")["test0"]
    assert (turns[0].start, max(turn.end for turn in turns)) == pytest.approx((0.5, 7.5), abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    ["start_from=pretrained", "start_from=builtin", "speaker.from=builtin"],
)
def test_a_ready_model_is_remembered_by_name_and_leads_to_a_packed_one(
    tmp_path, frametk, corpus, ready, start
):
    recipe = copy_recipe("meetings", tmp_path)
    settings = (f"corpus.dir={corpus}", "frontend.num_mel_bins=16", start, *TINY_TRAINING)
    assert frametk("check", "--stages", 5, *settings, cwd=recipe).err == ""
    log = run_through(frametk, recipe, range(11), *settings)
    assert "output layer starts afresh" not in log and (recipe / "exp/default/model/model.json").exists()
    assert start in json.loads((recipe / "exp/default/experiment.json").read_text())["overrides"]


def test_fine_tuning_keeps_the_models_pipeline_settings_unless_they_are_set(tmp_path):
    manifest = pack_diarizer(tmp_path / "model") / "model.json"
    stored = json.loads(manifest.read_text())
    stored["pipeline"]["analysis"] |= {"wccn": False, "change_above": 0.1}
    manifest.write_text(json.dumps(stored))
    overrides = ["start_from=model", "diarize.analysis.change_above=0.2"]
    steps = Experiment(copy_recipe("meetings", tmp_path), overrides, tmp_path).plan()
    for inputs in (steps["evidence"].inputs, steps["decode"].inputs):
        assert (inputs["diarize.analysis.wccn"], inputs["diarize.analysis.change_above"]) == (False, 0.2)


def test_a_packed_folder_wins_over_a_ready_models_name(tmp_path):
    recipe, model = copy_recipe("events", tmp_path), pack_events(tmp_path / "builtin")
    assert Experiment(recipe, ["start_from=builtin"], tmp_path).config.start_from == model
    assert str(Experiment(recipe, ["start_from=builtin"], recipe).config.start_from) == "builtin"


def test_pretrained_models_are_fetched_only_for_the_stages_that_will_run(tmp_path, frametk, monkeypatch):
    asked, recipe = [], copy_recipe("meetings", tmp_path)
    monkeypatch.setattr("frametk.workflows.steps.preflight.fetch_for", lambda *own: asked.append(own))
    for stages in ("0,1", "0,1,5,6"):
        assert frametk("check", "--stages", stages, cwd=recipe).status == 0
    config = config_of("meetings")
    assert asked == [(None, None), (config.speaker, config.osd)]


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ("sond/model=paper_small", "sond/model=compact"),
        ("sond/model=paper_small", "speaker.hub=null mix=simulated"),
        ("sond/model=paper_small speaker.from=builtin", "speaker.from=null speaker.hub=null mix=simulated"),
        ("speaker.hub=null", "mix=simulated"),
        ("start_from=builtin", "frontend.num_mel_bins=16"),
        ("frontend.sample_rate=8000", "frontend.sample_rate=16000"),
        ("osd/model=small osd.pretrained_from=conf", "osd/model=pretrained"),
        ("mix=simulated voices=null", "simulate=null"),
    ],
)
def test_settings_that_cannot_work_together_are_refused_with_a_remedy(
    tmp_path, frametk, ready, settings, remedy
):
    recipe = copy_recipe("meetings", tmp_path)
    refused = frametk("check", "--stages", 0, *settings.split(), cwd=recipe)
    assert refused.status == 1 and remedy in refused.err
    assert frametk("check", "--stages", 0, *settings.split(), *remedy.split(), cwd=recipe).err == ""


@pytest.mark.slow
def test_the_published_sond_trains_on_meetings_with_the_remedy(tmp_path, frametk):
    for split, count in (("train", 3), ("dev", 2), ("test", 1)):
        for number in range(count):
            write_meeting(tmp_path / "corpus" / split, f"{split}{number}")
    settings = (
        *("sond/model=paper_small", "speaker.hub=null", "mix=simulated", f"corpus.dir={tmp_path / 'corpus'}"),
        *(own for own in TINY_TRAINING if "channels" not in own),
        *("speaker.train={steps:2,batch_size:2,evaluations:1}", "sond.unfrozen_steps=1"),
        "simulate={train_meetings:2,meeting_seconds:5}",
    )
    run_through(frametk, recipe := copy_recipe("meetings", tmp_path), range(11), *settings)
    assert "funasr_sond" in (recipe / "exp/default/stages/sond/model/network.json").read_text()
