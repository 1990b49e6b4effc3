"""The demo from start to end at a small size, and its packed model."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile
from pyannote.core import Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from support import RATE, ROOT, SMALL_DEMO, copy_recipe, run_sh, run_through, tiny_onnx_embedder

from frametk.audio import read_audio, write_audio
from frametk.data.lists import read_recordings, read_utterances
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.formats.rttm import read_rttm
from frametk.frontend.cmvn import Cmvn
from frametk.scoring.der import diarization_errors
from frametk.timeline import labels_of, spans_with_voices, total_seconds


def results_of(recipe, name="default"):
    return json.loads((recipe / "exp" / name / "results.json").read_text())


def packed_system(recipe):
    return json.loads((recipe / "exp/default/stages/decode/tuned.json").read_text())["packed"]


def der(results, system):
    return results["sets"]["test"]["systems"][system]["overall"]["der"]


@pytest.fixture
def stages(demo):
    return demo / "exp/default/stages"


@pytest.fixture
def model(demo):
    return demo / "exp/default/model"


@pytest.fixture
def meeting(stages):
    return next(r for r in read_recordings(stages / "simulate/test") if len(labels_of(r.turns)) >= 3)


def test_a_small_demo_learns_to_diarize(demo):
    results = results_of(demo)
    assert der(results, "sond") < 25  # one speaker for everybody scores about 50
    assert der(results, "sond_oracle_profiles") < 15
    assert results["sets"]["test"]["detection"]["speech"]["f1"] > 0.95


@pytest.mark.slow
def test_the_full_demo_has_sond_ahead_of_clustering(tmp_path):
    recipe = copy_recipe("demo", tmp_path)
    assert "SOND, oracle profiles" in run_sh(recipe).stdout
    assert der(results_of(recipe), "sond") < der(results_of(recipe), "clustering")


def test_no_voice_is_in_two_sets(stages):
    sets = [
        {u.speaker for u in read_utterances(stages / "voices" / name)}
        for name in ("train", "held_out", "dev", "test")
    ]
    assert sum(map(len, sets)) == len(set().union(*sets))
    assert {turn.label for r in read_recordings(stages / "simulate/test") for turn in r.turns} <= sets[-1]


def test_the_packed_cmvn_comes_from_train_alone(stages, model):
    training = np.concatenate([np.load(path) for path in (stages / "features/train/arrays").iterdir()])
    assert Cmvn.load(model / "cmvn.txt").statistics == pytest.approx(Cmvn.of(training).statistics, rel=1e-3)


def test_a_rerun_does_nothing_and_a_changed_model_is_refused(demo, frametk):
    before = {path: path.stat().st_mtime_ns for path in (demo / "store").glob("*/*")}
    assert "up to date" in run_sh(demo, "--stage=9", "--stop_stage", 9).stderr
    refused = run_sh(demo, "--stage", 6, "osd.model.channels=8", check=False)
    assert refused.returncode == 1
    assert "osd.model.channels: 64 -> 8" in refused.stderr
    assert before == {path: path.stat().st_mtime_ns for path in (demo / "store").glob("*/*")}
    assert frametk("status", cwd=demo).out.count(" done\n") == 15


def test_the_commands_give_the_reported_score(demo, stages, model, frametk, tmp_path):
    assert frametk("diarize", model, stages / "simulate/test/audio", "-o", tmp_path).status == 0
    scored = json.loads(frametk("score", "der", stages / "simulate/test/rttm", tmp_path, "--json").out)
    assert scored["overall"]["der"] == pytest.approx(der(results_of(demo), packed_system(demo)), abs=0.01)


def test_a_packed_model_runs_from_a_wheel_without_its_recipe(demo, stages, model, meeting, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    shutil.copytree(model, tmp_path / "model")
    shutil.copy(meeting.audio, tmp_path)
    expected = read_rttm(stages / f"decode/sets/test/{packed_system(demo)}.rttm")[meeting.id]
    program = "import frametk; assert '/site/' in frametk.__file__; import frametk.__main__"
    hidden = demo.rename(demo.with_name("hidden"))
    try:
        environment = os.environ | {"PYTHONPATH": "site", "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-c", program, "diarize", "model", meeting.audio.name, "-o", "out"]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    finally:
        hidden.rename(demo)
    assert read_rttm(tmp_path / "out" / f"{meeting.id}.rttm") == {meeting.id: expected}


def test_silent_short_and_odd_files(model, meeting, frametk, tmp_path):
    speech = read_audio(meeting.audio, RATE, start=meeting.turns[0].start)
    lengths = {"nothing": 0, "tiny": 0.01, "short": 0.3, "five": 5, "my call": 27.84}
    for name, seconds in lengths.items():
        write_audio(tmp_path / "in" / f"{name}.wav", speech[: round(seconds * RATE)], RATE)
    write_audio(tmp_path / "in/zeros.wav", np.zeros(10 * RATE), RATE)
    for command in ("diarize", "detect"):
        assert frametk(command, model, tmp_path / "in", "-o", tmp_path / command, "--scores").status == 0
        found = read_annotations(tmp_path / command, "speakers")
        assert found["zeros"] == found["nothing"] == []
        for name in ("short", "five", "my call"):
            assert 0 < max(turn.end for turn in found[name.replace(" ", "_")]) <= lengths[name] + 1e-9
    assert (tmp_path / "diarize/zeros.rttm").read_text() == ""
    assert {len(line.split()) for line in (tmp_path / "diarize/my_call.rttm").read_text().splitlines()} == {
        10
    }
    scores = np.load(tmp_path / "detect/five.npz")
    assert scores["labels"].tolist() == ["speech", "overlap"]
    assert scores["probabilities"].shape == (len(scores["times"]), 2)


@pytest.mark.parametrize(
    ("option", "count"), [("--num-speakers", 1), ("--num-speakers", 3), ("--max-speakers", 2)]
)
def test_the_speaker_count_can_be_given(model, meeting, frametk, tmp_path, option, count):
    frametk("diarize", model, meeting.audio, "-o", tmp_path, option, count, "--format", "TextGrid")
    assert len(labels_of(read_annotations(tmp_path, "speakers")[meeting.id])) == count


def test_stereo_at_another_rate_gives_about_the_same_turns(model, meeting, frametk, tmp_path):
    samples = read_audio(meeting.audio, 44100)
    soundfile.write(tmp_path / f"{meeting.id}.flac", np.stack([samples, samples], axis=1), 44100)
    for audio, out in ((meeting.audio, "plain"), (tmp_path / f"{meeting.id}.flac", "stereo")):
        frametk("diarize", model, audio, "-o", tmp_path / out, "--num-speakers", 3)
    scores = json.loads(frametk("score", "der", tmp_path / "plain", tmp_path / "stereo", "--json").out)
    assert scores["overall"]["der"] < 5


def test_one_bad_file_stops_no_other(model, meeting, frametk, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    done = frametk(
        "diarize", model, tmp_path / "bad.wav", tmp_path / "gone.wav", meeting.audio, "-o", tmp_path / "out"
    )
    assert done.status == 1
    assert "bad.wav cannot be read" in done.err
    assert "gone.wav does not exist" in done.err
    assert list(read_annotations(tmp_path / "out", "speakers")) == [meeting.id]


def test_equal_names_keep_their_folders(model, frametk, tmp_path):
    for folder in "ab":
        write_audio(tmp_path / folder / "x.wav", np.zeros(RATE), RATE)
    done = frametk("diarize", model, tmp_path, "-o", tmp_path / "out")
    assert done.status == 0
    assert sorted(tmp_path.rglob("*.rttm")) == [tmp_path / "out" / folder / "x.rttm" for folder in "ab"]


def test_our_own_output_is_replaced_but_a_corrected_file_is_not(model, meeting, frametk, tmp_path):
    command, output = ("diarize", model, meeting.audio, "-o", tmp_path), tmp_path / f"{meeting.id}.rttm"
    assert frametk(*command).status == frametk(*command, "--num-speakers", 1).status == 0
    output.write_text(corrected := output.read_text().replace("speaker1", "Ana"))
    assert frametk(*command).status == 1
    assert output.read_text() == corrected
    assert frametk(*command, "--overwrite").status == 0


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("model.json", '{"format_version": 0}', "format version 0"),
        ("sond/weights.safetensors", "x", "damaged"),
        ("frames/frames.json", "{}", "damaged"),
        ("cmvn.txt", "", "cmvn.txt is damaged"),
    ],
)
def test_a_damaged_model_is_refused(model, meeting, frametk, tmp_path, file, text, message):
    (shutil.copytree(model, tmp_path / "model") / file).write_text(text)
    done = frametk("diarize", tmp_path / "model", meeting.audio, "-o", tmp_path / "out")
    assert done.status == 1
    assert message in done.err


@pytest.mark.slow
def test_raw_audio_and_textgrids_reach_a_der(stages, tmp_path):
    for recording in read_recordings(stages / "simulate/train")[:10]:
        write_annotation(
            tmp_path / "my meetings",
            recording.id[-5:],
            recording.turns,
            recording.seconds,
            "textgrid",
            "speakers",
        )
        shutil.copy(recording.audio, tmp_path / "my meetings" / f"{recording.id[-5:]}.wav")
    recipe = copy_recipe("demo", tmp_path)
    tiny = [f"{model}.train.steps=20" for model in ("speaker", "osd", "sond")]
    tiny += ["simulate.train_meetings=4", "simulate.held_out_meetings=4", "frontend=lfr"]
    tiny += ["corpus.speaker_names=local"]
    printed = run_sh(recipe, "corpus.script=meetings", "corpus.dir=my meetings", *tiny, cwd=tmp_path).stdout
    systems = results_of(recipe)["sets"]["test"]["systems"]
    decoded, metric = recipe / "exp/default/stages/decode/sets/test", DiarizationErrorRate()
    reference, found = (load_rttm(decoded / name) for name in ("rttm", "sond.rttm"))
    for own in read_recordings(decoded):
        metric(reference[own.id], found[own.id], uem=Timeline([Segment(0, own.seconds)]))
    assert systems["sond"]["overall"]["der"] == pytest.approx(100 * abs(metric), abs=0.05)
    assert systems["sond"]["oracle"] == {"speech_regions": False, "profiles": False, "speaker_count": False}
    assert systems["sond_oracle_profiles"]["oracle"]["profiles"]
    assert "collar of 0 s" in printed


def test_a_much_quieter_copy_gives_about_the_same_turns(model, meeting, frametk, tmp_path):
    soundfile.write(tmp_path / meeting.audio.name, read_audio(meeting.audio, RATE) / 20, RATE, "FLOAT")
    for audio, out in ((meeting.audio, "plain"), (tmp_path / meeting.audio.name, "quiet")):
        frametk("diarize", model, audio, "-o", tmp_path / out)
    scored = frametk("score", "der", tmp_path / "plain", tmp_path / "quiet", "--json")
    assert json.loads(scored.out)["overall"]["der"] < 0.5


def test_enrolled_people_are_named(stages, model, meeting, frametk, tmp_path):
    talkers = sorted(
        labels_of(meeting.turns), key=lambda who: -total_seconds(t for t in meeting.turns if t.label == who)
    )
    for who in talkers[:2]:
        shutil.copytree(stages / "download/test" / who, tmp_path / "people" / who)
    given = ("--first-pass", stages / "simulate/test/rttm", "--speech", stages / "simulate/test/rttm")
    enrol = ("--enroll", tmp_path / "people", "--enroll-threshold", 0)
    assert frametk("diarize", model, meeting.audio, "-o", tmp_path / "out", *given, *enrol).status == 0
    found = read_annotations(tmp_path / "out", "speakers")[meeting.id]
    assert total_seconds(spans_with_voices(found, 1)) == pytest.approx(
        total_seconds(spans_with_voices(meeting.turns, 1)), rel=0.02
    )
    for who in talkers[:2]:
        true, named = ([turn for turn in turns if turn.label == who] for turns in (meeting.turns, found))
        assert diarization_errors(true, named).percentages()["der"] < 40


@pytest.fixture
def branch(demo, tmp_path):
    """Another recipe folder with the small demo's store, so that only what changes is run."""
    recipe = copy_recipe("demo", tmp_path)
    (recipe / "store").mkdir()
    for step in (demo / "store").glob("[a-z]*"):
        (recipe / "store" / step.name).symlink_to(step)
    return recipe


def test_given_inputs_are_reported_and_leave_the_model_alone(stages, model, branch, frametk):
    others = [str(stages / "decode/sets" / name / "clustering.rttm") for name in ("dev", "test")]
    given = (
        "diarize.oracle_speech=true",
        f"diarize.first_pass_from={json.dumps(others, ensure_ascii=False)}",
    )
    printed = run_through(frametk, branch, (8, 9, 10), *SMALL_DEMO, *given)
    system = results_of(branch)["sets"]["test"]["systems"]["sond_given_inputs"]
    assert system["oracle"] == {"speech_regions": True, "profiles": False, "speaker_count": False}
    assert "first pass from another system" in printed
    assert (branch / "exp/default/model/model.json").read_text() == (model / "model.json").read_text()


@pytest.mark.slow
def test_fine_tuning_starts_from_the_packed_model(demo, model, branch, frametk):
    steps = ("osd.train.steps=2", "sond.train.steps=2", "osd.train.evaluations=1", "sond.train.evaluations=1")
    run_through(frametk, branch, (3, 4, 5, 6, 7, 8, 9), *SMALL_DEMO, f"start_from={model}", *steps)
    before, after = (results_of(recipe)["training"] for recipe in (demo, branch))
    assert "speaker" not in after
    for name in ("frames", "sond"):
        assert after[name]["history"][0]["step"] == 0
        assert after[name]["history"][0]["dev"] == pytest.approx(before[name]["best_metrics"], abs=0.5)
    refused = frametk("check", "--stages", 1, "name=other", f"start_from={model}", "frontend=lfr", cwd=branch)
    assert "frontend.lfr_m=1" in refused.err


@pytest.mark.slow
def test_an_untrained_sond_is_not_packed_and_training_says_why(meeting, branch, frametk, tmp_path):
    steps = ("sond.train.steps=1", "sond.train.evaluations=1", "sond.optim.lr=0")
    printed = run_through(frametk, branch, (7, 8, 9, 10), *SMALL_DEMO, *steps)
    assert "cf stays high" in printed
    assert "the packed model uses the latter" in printed
    frametk("diarize", branch / "exp/default/model", meeting.audio, "-o", tmp_path / "out")
    expected = read_rttm(branch / "exp/default/stages/decode/sets/test/clustering_osd.rttm")[meeting.id]
    assert read_annotations(tmp_path / "out", "speakers")[meeting.id] == expected


@pytest.mark.parametrize("kind", ["onnx", pytest.param("paper", marks=pytest.mark.slow)])
def test_other_networks_train_pack_and_run(kind, meeting, branch, frametk, tmp_path):
    choice = {
        "onnx": [f"speaker.from={tiny_onnx_embedder(tmp_path / 'embedder.onnx')}"],
        "paper": [
            "sond/model=paper_small",
            "speaker/model=resnet34",
            "sond.unfrozen_steps=2",
            "speaker.model.blocks=[1,1,1,1]",
            "speaker.model.channels=2",
        ],
    }[kind]
    tiny = [
        f"{part}.train.{key}"
        for part in ("speaker", "sond")
        for key in ("steps=3", "batch_size=2", "evaluations=1")
    ]
    overrides = [o for o in SMALL_DEMO if not o.startswith(("speaker", "sond"))] + choice + tiny
    run_through(frametk, branch, (3, 5, 7, 8, 10), *overrides)
    (tmp_path / "embedder.onnx").unlink(missing_ok=True)
    decoded = branch / "exp/default/stages/decode"
    assert ("sond_unfrozen" in json.loads((decoded / "training.json").read_text())) == (kind == "paper")
    frametk("diarize", branch / "exp/default/model", meeting.audio, "-o", tmp_path / "out")
    expected = read_rttm(
        decoded / f"sets/test/{json.loads((decoded / 'tuned.json').read_text())['packed']}.rttm"
    )
    assert read_annotations(tmp_path / "out", "speakers")[meeting.id] == expected[meeting.id]
