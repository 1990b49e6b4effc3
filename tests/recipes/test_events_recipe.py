import json
import re
import shutil

import numpy as np
import pytest
import torch
from support import RATE, config_of, copy_recipe

from frametk.audio import write_audio
from frametk.data.acoustics import Noises
from frametk.data.labels import PADDING
from frametk.detection.classifier import Classifier
from frametk.detection.task import FrameTask
from frametk.formats.annotations import read_annotations
from frametk.models.network import Shape, build_network
from frametk.training.chunks import StoredSet

STAGES = (0, 1, 3, 4, 6, 8, 9, 10)
TINY = (
    "events.model.stem=[[8,2,2]]",
    "events.model.pool_frequency=false",
    "events.model.channels=32",
    "events.model.dilations=[1]",
    "events.waveform_augment=null",
    "events.optim.lr=0.02",
    "events.train={steps:60,batch_size:8,chunk_seconds:2,evaluations:2}",
)
HOSTILE = "<b>$x^$ |_狗"


@pytest.fixture
def model(events):
    return events / "exp/default/model"


@pytest.fixture
def clips(events):
    return events / "exp/default/stages/download"


@pytest.fixture
def train_on(frametk, tmp_path):
    def run(corpus, *overrides, stages=STAGES):
        recipe, log = copy_recipe("events", tmp_path), ""
        for stage in stages:
            done = frametk("stage", stage, f"corpus.dir={corpus}", *TINY, *overrides, cwd=recipe)
            log += done.err
            if done.status:
                break
        return recipe / "exp/default", log

    return run


def scores_of(experiment):
    return json.loads((experiment / "results.json").read_text())["sets"]["test"]


def write_tones(folder, name, events, seconds):
    """A label's tone wherever it is active, over faint noise."""
    time = np.arange(round(seconds * RATE)) / RATE
    samples = np.random.default_rng(0).normal(0, 0.001, len(time))
    for start, end, label in events:
        samples += (
            0.1
            * np.sin(2 * np.pi * (500 if label == "low" else 3000) * time)
            * ((time >= start) & (time < end))
        )
    write_audio(folder / f"{name}.wav", samples, RATE)


def test_the_synthetic_example_is_learned_and_pictured(events):
    experiment = events / "exp/default"
    scores = scores_of(experiment)
    assert scores["overall"]["macro_frame_f1"] > 0.85
    assert scores["overall"]["event_f1"] > 0.85
    assert scores["overall"]["median_onset_error_seconds"] < 0.04
    assert {path.name for path in (experiment / "plots").glob("test-*")} == {
        f"test-{n}.png" for n in ("timelines", "durations", "thresholds")
    }
    assert (experiment / "report.html").read_text().count("data:image/png") == 6


@pytest.mark.parametrize("file_format", ["json", "audacity", "textgrid"])
def test_detect_gives_the_reported_score_in_every_format(events, model, frametk, tmp_path, file_format):
    listed = (events / "exp/default/stages/prepare/recordings/test/wav.scp").read_text().splitlines()
    audio = [line.split(maxsplit=1)[1] for line in listed]
    (tmp_path / "truth").mkdir()
    for path in audio:
        shutil.copy(path.replace(".wav", ".txt"), tmp_path / "truth")
    assert frametk("detect", model, *audio, "-o", tmp_path / "out", "--format", file_format).status == 0
    scored = json.loads(frametk("score", "events", tmp_path / "truth", tmp_path / "out", "--json").out)[
        "overall"
    ]
    for measure in ("frame_f1", "segment_f1", "event_f1"):
        assert scored[measure] == pytest.approx(
            scores_of(events / "exp/default")["overall"][measure], abs=0.005
        )


def test_tuned_values_can_be_overridden(model, clips, frametk, tmp_path):
    def detected(*options):
        assert frametk("detect", model, clips / "clip000.wav", "-o", tmp_path, *options).status == 0
        return json.loads((tmp_path / "clip000.json").read_text())

    def seconds(events):
        return sum(event["end"] - event["start"] for event in events)

    plain = detected()
    assert set(plain[0]) == {"start", "end", "label", "confidence"}
    assert (
        plain
        != detected("--min-duration", 0.7)
        == [event for event in plain if event["end"] - event["start"] >= 0.7]
    )
    assert seconds(detected("--threshold", 0.01)) > seconds(plain)
    assert seconds(detected("--target-recall", 0.99)) > seconds(detected("--target-precision", 0.999))
    assert "the labels are beep" in frametk("detect", model, clips, "-o", tmp_path, "--prior", "bep=2").err
    assert "frametk detect" in frametk("diarize", model, clips, "-o", tmp_path).err


def test_detected_labels_can_be_trained_on(model, clips, frametk, train_on, tmp_path):
    (tmp_path / "mine").mkdir()
    for path in sorted(clips.glob("*.wav"))[:12]:
        shutil.copy(path, tmp_path / "mine")
    frametk("detect", model, tmp_path / "mine", "-o", tmp_path / "mine", "--format", "textgrid", "--scores")
    experiment, _ = train_on(tmp_path / "mine", "corpus.allow_model_labels=true", stages=STAGES[:4])
    assert json.loads((experiment / "stages/labels/classes.json").read_text()) == [
        "beep",
        "buzz",
        "knock",
        "siren",
    ]


def test_detect_never_overwrites_the_users_labels(model, clips, frametk, tmp_path):
    for suffix in ("wav", "txt"):
        shutil.copy(clips / f"clip000.{suffix}", tmp_path)
    assert frametk("detect", model, tmp_path, "-o", tmp_path, "--format", "audacity").status == 1
    assert read_annotations(tmp_path, "events") == read_annotations(clips / "clip000.txt", "events")


@pytest.fixture
def overlapping(tmp_path):
    """Clips of different lengths, labelled in milliseconds in one table."""
    rng, rows = np.random.default_rng(0), ["filename,onset,offset,event_label"]
    for number in range(14):
        at = round(rng.uniform(0.1, 0.5), 2)
        events = [(at, at + 0.7, "low"), (at + 0.3, at + 1, HOSTILE)]
        write_tones(tmp_path / "corpus", f"c{number}", events, rng.uniform(1.6, 3))
        rows += [f"c{number}.wav,{start * 1000:.0f},{end * 1000:.0f},{label}" for start, end, label in events]
    (tmp_path / "corpus/labels.csv").write_text("\n".join(rows), encoding="utf-8")
    return tmp_path / "corpus"


def test_overlapping_classes_are_all_found_and_names_stay_text(overlapping, train_on):
    experiment, log = train_on(overlapping, "corpus.time_unit=milliseconds")
    assert "recall_low" in log
    assert min(own["frame"]["f1"] for own in scores_of(experiment)["classes"].values()) > 0.9
    assert "<b>" not in (experiment / "report.html").read_text() + re.sub(
        r"\\.", "", (experiment / "RESULTS.md").read_text()
    )


def test_a_softmax_is_refused_when_it_would_lose_labels(overlapping, train_on):
    assert (
        "Classes overlap"
        in train_on(overlapping, "corpus.time_unit=milliseconds", "events.loss.output=softmax")[1]
    )


def test_the_log_says_when_only_background_is_predicted(overlapping, train_on):
    _, log = train_on(
        overlapping, "corpus.time_unit=milliseconds", "events.loss.pos_weight=0", stages=STAGES[:5]
    )
    assert "predicts only background" in log


def test_frame_arrays_without_a_background_class(train_on, frametk, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        classes = np.repeat(rng.permutation([0, 1] * 4), 25)
        events = [(i / 4, (i + 1) / 4, ("low", "high")[c]) for i, c in enumerate(classes[::25])]
        write_tones(tmp_path / "corpus", f"c{number}", events, 2)
        np.save(tmp_path / f"corpus/c{number}.npy", classes)
    (tmp_path / "corpus/classes.txt").write_text("low\nhigh\n")
    experiment, log = train_on(tmp_path / "corpus", "frontend=mfcc")
    assert "without background" in log
    assert scores_of(experiment)["overall"]["frame_f1"] > 0.9
    frametk("detect", experiment / "model", tmp_path / "corpus/c0.wav", "-o", tmp_path / "out")
    found = json.loads((tmp_path / "out/c0.json").read_text())
    assert [0, *(event["end"] for event in found)] == [*(event["start"] for event in found), 2]


def task_of(events, *overrides):
    stages, settings = events / "exp/default/stages", config_of("events", *overrides).events
    train, dev = (StoredSet(stages / "features", stages / "labels", name) for name in ("train", "dev"))
    torch.manual_seed(0)
    network = build_network(settings.model, Shape.of(train.extractor, 5)).eval()
    model = Classifier(
        network, train.extractor, 5.0, ["beep", "buzz", "knock", "siren"], exclusive=True, background=True
    )
    return FrameTask(model, train, dev, Noises([], RATE), settings)


def test_background_downsampling_evens_the_classes(events):
    def background_to_commonest(balance):
        task = task_of(
            events,
            f"events.loss.balance={balance}",
            "events.waveform_augment=null",
            "events.train.batch_size=200",
            "events.train.chunk_seconds=10",  # whole clips, since crops see less of their quiet ends
        )
        targets = task.batch(np.random.default_rng(0))["targets"].flatten(0, 1)
        targets = targets[targets[:, 0] != PADDING]
        return ((targets.sum(dim=1) == 0).sum() / targets.sum(dim=0).max()).item()

    assert background_to_commonest("none") > 1.5
    assert background_to_commonest("downsample_background") == pytest.approx(1, abs=0.2)


def test_class_weights_equal_torchs_inverse_frequency_loss(events):
    task = task_of(events, "events.loss.balance=class_weights", "events.waveform_augment=null")
    everything = np.concatenate(list(task.train.labelled_activity()))
    weights = 1 / torch.tensor(np.bincount(everything @ [1, 2, 3, 4])).float()
    batch = task.batch(np.random.default_rng(0))
    classes = (batch["targets"] @ torch.arange(1.0, 5)).long()
    expected = torch.nn.functional.cross_entropy(task.module(batch["inputs"]).mT, classes, weights)
    assert task.loss(batch)[0].item() == pytest.approx(expected.item(), rel=1e-3)


def test_labels_follow_the_audio_through_a_change_of_speed(events):
    plain = "events.augment={time_masks:0,frequency_masks:0,colour:0}"
    only_speed = (
        "events.waveform_augment={speeds:{low:1.5,high:1.5},gain_db:0,noise_probability:0,mix_probability:0}"
    )
    batch = task_of(events, plain, only_speed).batch(np.random.default_rng(0))
    loudest = batch["inputs"][:, ::4].amax(dim=2)
    loud = loudest > loudest.quantile(0.1, dim=1, keepdim=True) + 0.5
    beep = batch["targets"][..., 0] == 1
    assert loud[beep].float().mean() > 0.9


def test_points_and_labels_that_differ_in_case_are_refused(train_on, tmp_path):
    for name, line in {
        "a": "0\t1\tsnore",
        "b": "0\t1\tSnore",
        "c": "0.5\t0.5\tclick",
        "d": "0\t1\ts\n1\t2\tS",
    }.items():
        write_tones(tmp_path / "corpus", name, [], 2)
        (tmp_path / "corpus" / f"{name}.txt").write_text(line)
    _, log = train_on(tmp_path / "corpus")
    for part in ("2 problem(s)", "first 'click' at 0.5 s", "differ only in case"):
        assert part in log
