"""The rule that fits an event detector's settings to a corpus, and how a recipe applies it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import config_of, copy_recipe, run_through

from frametk.audio import write_audio
from frametk.data.corpus import Recording
from frametk.data.labels import parted
from frametk.detection.fitting import Measures, choose, measure
from frametk.experiment.config import typed_config
from frametk.experiment.schema import as_plain, with_values
from frametk.frontend.extractor import FeatureExtractor
from frametk.timeline import Turn
from frametk.values import flatten

USUAL = config_of("events")
SOUNDS = Measures(16000, 20, 8000, 0, 0.15, 0.6, 0.5, has_arrays=False)
SYLLABLES = Measures(32000, 30, 16000, 2, 0.048, 0.086, 0.001, has_arrays=False)
BATS = Measures(250000, 25000, 110000, 0, 0.003, 0.005, 0.05, has_arrays=False)
MACHINES = Measures(48000, 20, 3000, 0, 20, 60, 30, has_arrays=False)
SMALL = (
    "events.model.channels=16",
    "events.optim.lr=0.02",
    "events.train={steps:40,batch_size:4,evaluations:1}",
)
STAGES = (0, 1, 3, 4, 6, 8, 9, 10)


def fitted(measures, config=USUAL):
    return with_values(config, choose(measures, flatten(as_plain(config)), config.open_keys))


def step_seconds(config):
    return config.frontend.frame_shift_seconds * np.prod([row[1] for row in config.events.model["stem"]])


@pytest.mark.parametrize(
    ("measures", "rate", "low", "step", "chunk"),
    [
        (SOUNDS, 16000, 20, 0.04, 5),
        (SYLLABLES, 32000, 20, 0.004, 1),
        (BATS, 250000, 10000, 0.00025, 0.0625),
        (MACHINES, 16000, 20, 0.16, 20),
        (replace(SOUNDS, sample_rate=8000, high_hertz=4000), 8000, 20, 0.04, 5),
    ],
)
def test_one_rule_serves_every_scale(measures, rate, low, step, chunk):
    config = fitted(measures)
    assert (config.frontend.sample_rate, config.frontend.low_hertz) == (rate, low)
    assert (step_seconds(config), config.events.train.chunk_seconds) == pytest.approx((step, chunk))


def test_everyday_sounds_keep_the_usual_features_network_and_augmentation():
    config = fitted(SOUNDS)
    assert config.frontend == USUAL.frontend
    assert replace(config.events, train=None) == replace(USUAL.events, train=None)


@given(st.integers(1000, 10**6), st.floats(0.01, 1), st.floats(1e-4, 1e3), st.floats(0.001, 1))
def test_any_corpus_gets_valid_settings(rate, band, usual, short):
    measures = Measures(rate, band * rate / 4, band * rate / 2, 0, short * usual, usual, 0, has_arrays=False)
    config = typed_config(as_plain(fitted(measures)))
    extractor = FeatureExtractor(config.frontend)
    assert extractor.grid.step_seconds == pytest.approx(config.frontend.frame_shift_seconds, rel=0.07)
    assert config.events.train.chunk_seconds >= min(2 * usual, 20)


def test_later_choices_agree_with_the_users():
    config = fitted(SYLLABLES, config_of("events", "frontend.frame_shift_seconds=0.002"))
    assert (config.frontend.frame_length_seconds, step_seconds(config)) == (0.004, 0.004)
    config = fitted(SYLLABLES, config_of("events", "frontend.frame_shift_seconds=0.01"))
    assert (config.frontend.frame_length_seconds, step_seconds(config)) == (0.025, 0.01)


def test_label_arrays_keep_their_front_end():
    assert fitted(replace(SYLLABLES, has_arrays=True)).frontend == USUAL.frontend


def test_only_narrow_gaps_between_repeats_are_widened():
    turns = [Turn(0, 3, "a"), Turn(3, 6, "a"), Turn(6, 9, "b"), Turn(10, 13, "b"), Turn(12, 15, "b")]
    assert parted(turns, 1) == [Turn(0, 2.5, "a"), Turn(3.5, 6, "a"), *turns[2:]]


def write_calls(folder, rate, hertz, seconds, gap_seconds, clips=10):
    """Tones in faint noise. Each class comes twice in a row, `gap_seconds` apart."""
    rng, recordings = np.random.default_rng(0), []
    for number in range(clips):
        turns, at = [], 0.0
        for label in rng.permutation([*hertz] * 2).tolist():
            at += seconds * rng.uniform(0.7, 1.5)
            for _ in range(2):
                turns.append(Turn(round(at, 6), round(at + seconds, 6), label))
                at += seconds + gap_seconds
        time = np.arange(round((at + seconds) * rate)) / rate
        samples = rng.normal(0, 0.002, len(time))
        for start, end, label in turns:
            fade = np.clip(np.minimum(time - start, end - time) / seconds * 20, 0, 1)
            samples += 0.1 * fade * np.sin(2 * np.pi * hertz[label] * time)
        write_audio(audio := folder / f"{number}.wav", samples, rate)
        audio.with_suffix(".txt").write_text("".join(f"{a}\t{b}\t{label}\n" for a, b, label in turns))
        recordings.append(Recording(str(number), audio, turns, len(time) / rate))
    return recordings


def test_the_measures_of_known_calls(tmp_path):
    found = measure(write_calls(tmp_path, 250000, {"a": 40000, "b": 60000}, 0.004, 0.002))
    assert (found.sample_rate, found.steady_classes) == (250000, 2)
    assert (found.short_seconds, found.usual_seconds, found.gap_seconds) == pytest.approx(
        (0.004, 0.004, 0.002)
    )
    assert (found.low_hertz, found.high_hertz) == pytest.approx((40000, 60000), rel=0.2)


@pytest.mark.parametrize(
    ("rate", "hertz", "seconds", "gap_seconds"),
    [
        pytest.param(32000, {"a": 10000, "b": 13000}, 0.5, 0.3, id="high tones"),
        pytest.param(
            32000, {"a": 3000, "b": 5000}, 0.06, 0.001, id="repeated syllables", marks=pytest.mark.slow
        ),
        pytest.param(250000, {"a": 40000, "b": 60000}, 0.004, 0.002, id="bat calls", marks=pytest.mark.slow),
    ],
)
def test_each_call_is_found_as_one_event(tmp_path, frametk, rate, hertz, seconds, gap_seconds):
    write_calls(tmp_path / "corpus", rate, hertz, seconds, gap_seconds)
    recipe = copy_recipe("events", tmp_path)
    log = run_through(
        frametk, recipe, STAGES[:-1], f"corpus.dir={tmp_path / 'corpus'}", "runtime.jobs=1", *SMALL
    )
    results = json.loads((recipe / "exp/default/results.json").read_text())
    scores = results["sets"]["test"]["overall"]
    assert scores["macro_frame_f1"] > 0.93
    assert (scores["event_f1"], scores["sequence_error_rate"]) == (1, 0)
    assert "events.model.pool_frequency=false" in log
    assert "events.model.pool_frequency=false" in results["statement"]


@pytest.fixture
def recipe(tmp_path):
    write_calls(tmp_path / "corpus", 32000, {"a": 10000, "b": 13000}, 0.06, 0.02, clips=5)
    recipe = copy_recipe("events", tmp_path)
    file = recipe / "conf/config.yaml"
    file.write_text(file.read_text().replace("corpus:\n", f"corpus:\n  dir: {tmp_path / 'corpus'}\n"))
    return recipe


def recorded(frametk, recipe, *overrides):
    run_through(frametk, recipe, (0, 1), *overrides)
    return flatten(yaml.safe_load((recipe / "exp/default/config.yaml").read_text()))


def test_the_choices_are_shown_once_the_corpus_is_read(recipe, frametk):
    def shown():
        return yaml.safe_load(frametk("config", cwd=recipe).out)

    assert shown()["frontend"]["sample_rate"] == shown()["open_keys"]["frontend.sample_rate"] == 16000
    assert frametk("status", cwd=recipe).out.count("missing") == 9
    assert recorded(frametk, recipe)["frontend.sample_rate"] == shown()["frontend"]["sample_rate"] == 32000
    assert frametk("status", cwd=recipe).out.count(" done") == 3


@pytest.mark.parametrize(
    ("line", "override", "shift"),
    [
        ("", "frontend.sample_rate=16000", 0.004),
        ("", "frontend={sample_rate:16000}", 0.004),
        ("", "events.frontend.sample_rate=16000", 0.004),
        ("frontend: {sample_rate: 16000}", "seed=0", 0.004),
        ("", "fit=false", 0.01),
    ],
)
def test_a_key_that_is_set_wins_even_at_its_usual_value(recipe, frametk, line, override, shift):
    with (recipe / "conf/config.yaml").open("a") as file:
        file.write(f"{line}\n")
    config = recorded(frametk, recipe, override)
    assert (config["frontend.sample_rate"], config["frontend.frame_shift_seconds"]) == (16000, shift)
    assert config["events.frontend"] is None


@pytest.mark.slow
def test_a_trained_model_outlives_a_new_test_set_and_hands_on_its_front_end(recipe, frametk, tmp_path):
    corpus = tmp_path / "corpus"
    for number, split in enumerate(("train", "train", "dev", "test", "spare")):
        (folder := corpus / split if split != "spare" else tmp_path / split).mkdir(exist_ok=True)
        for file in corpus.glob(f"{number}.*"):
            shutil.move(file, folder)
    brief = ("events.train={steps:1,batch_size:1,evaluations:1}", "runtime.jobs=1", "detect.tune_for=frames")
    run_through(frametk, recipe, STAGES[:6], *brief)
    shutil.copytree(tmp_path / "spare", corpus / "test", dirs_exist_ok=True)
    assert "frames is up to date" in run_through(frametk, recipe, STAGES[:5])

    model = next(recipe.glob("store/decode-*/model"))
    write_calls(tmp_path / "other", 16000, {"a": 1000, "b": 3000}, 0.5, 0.3, clips=4)
    tuning = ("name=tuned", f"start_from={model}", f"corpus.dir={tmp_path / 'other'}")
    run_through(frametk, recipe, STAGES[:5], *tuning, *brief)
    features = recipe / "exp/tuned/stages/features"
    assert (features / "frontend.json").read_text() == (model / "frontend.json").read_text()
