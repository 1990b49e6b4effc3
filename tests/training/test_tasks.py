"""Losses, augmentation and starting weights, in the four tasks as the steps build them."""

import copy
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import RATE, config_of, run_through
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_recipe import write_corpus, write_recipe
from torch.nn import functional

from frametk.audio import rms, write_audio
from frametk.augment.settings import Acoustics
from frametk.augment.waveform import record
from frametk.data.acoustics import Noises
from frametk.data.lists import write_listed_audio
from frametk.detection.task import FrameTask
from frametk.errors import UserError
from frametk.experiment.config import load_config
from frametk.experiment.experiment import Job
from frametk.models.powerset import power_set
from frametk.workflows.steps import frames, sond, speaker, training

CE, BCE = "_target_:torch.nn.CrossEntropyLoss", "_target_:torch.nn.BCEWithLogitsLoss"
STEPS = {"osd": frames.train_overlap, "speaker": speaker.run, "sond": sond.run}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    return write_recipe(folder, write_corpus(folder / "corpus"))


@pytest.fixture
def stages(recipe, frametk):
    if not (recipe / "exp").exists():
        run_through(frametk, recipe, range(8))
    return recipe / "exp/default/stages"


@pytest.fixture
def trainer_of(recipe, stages, tmp_path, monkeypatch):
    """Runs a model's step, and gives its trainer."""
    trainers, threads = [], torch.get_num_threads()

    class Kept(training.Trainer):
        def run(self, jobs):
            trainers.append(self)
            return super().run(jobs)

    monkeypatch.setattr(training, "Trainer", Kept)

    def run(name, *overrides, start_from=None, **inputs):
        out = tmp_path / f"out{len(trainers)}"
        out.mkdir()
        config = replace(load_config(recipe, overrides), start_from=start_from)
        STEPS[name](Job(config, {path.name: path for path in stages.iterdir()} | inputs, out, recipe))
        return trainers[-1]

    yield run
    torch.set_num_threads(threads)


def losses(task):
    """With the criterion and without, on one batch."""
    batch = task.batch(np.random.default_rng(0))
    with_criterion, task.criterion = task.loss(batch)[0].item(), None
    return with_criterion, task.loss(batch)[0].item()


def test_torchs_binary_loss_gets_the_positive_weight(trainer_of):
    task = trainer_of("osd", f"osd.criterion={{{BCE}}}", "osd.loss.pos_weight=4").task
    assert task.criterion.pos_weight.tolist() == [1, 4, 4]
    mean, sum_over_outputs = losses(task)
    assert 3 * mean == pytest.approx(sum_over_outputs)


def test_torchs_cross_entropy_gets_the_class_weights_and_a_binary_loss_needs_sigmoids(trainer_of):
    overlap = trainer_of("osd").task
    two = copy.copy(overlap.train)
    two.labelled_activity = lambda: [np.array([[1, 0]] * 6 + [[0, 1]] * 3 + [[0, 0]], bool)]
    model = replace(overlap.model, labels=["a", "b"], exclusive=True)

    def task(criterion, balance):
        overrides = f"events.criterion={{{criterion}}}", f"events.loss.balance={balance}"
        settings = config_of("events", *overrides, "events.waveform_augment=null").events
        return FrameTask(model, two, overlap.dev, None, settings)

    inputs, classes = torch.randn(2, 40, 80), torch.arange(20).reshape(2, 10) % 3
    batch = {"inputs": inputs, "targets": functional.one_hot(classes)[..., 1:].float()}
    weights = 1 / torch.tensor([2.0, 7.0, 4.0])  # each class's frames, plus one
    expected = functional.cross_entropy(model.network(inputs).mT, classes, weights)
    torch.testing.assert_close(task(CE, "class_weights").loss(batch)[0], expected)
    with pytest.raises(UserError, match=r"set events\.loss\.output=sigmoid"):
        task(BCE, "none")


def test_a_speaker_criterion_gets_the_logits_of_aam_softmax(trainer_of):
    plain = ("speaker.overlap_probability=0", "speaker.margin=0.4")
    task = trainer_of("speaker", f"speaker.criterion={{{CE}}}", *plain).task
    criterion = task.criterion
    ours, built_in = losses(task)
    assert ours == pytest.approx(built_in)

    seen, task.criterion = [], criterion
    criterion.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1]))
    rows = torch.zeros(1000, dtype=torch.long)
    mixed = {"classes": torch.tensor([[0, 1]]), "shares": torch.tensor([[0.75, 0.25]])}
    task._margin_loss(torch.ones(1000, 16), mixed["classes"][rows], mixed["shares"][rows], 0.2)
    assert seen[0].float().mean().item() == pytest.approx(0.25, abs=0.04)


def test_a_frozen_speaker_layer_is_not_replaced_by_lda(trainer_of):
    networks = [
        trainer_of("speaker", "speaker.optim.lr_shares={head:0}", f"speaker.train.steps={steps}").task.module
        for steps in (1, 2)
    ]
    assert torch.equal(networks[0].network.head.weight, networks[1].network.head.weight)
    assert not torch.equal(networks[0].head.weight, networks[1].head.weight)  # the classes still learn


def test_sonds_label_smoothing_spreads_only_over_the_sets_that_can_occur(trainer_of):
    task = trainer_of("sond", f"sond.criterion={{{CE},label_smoothing:0.2}}", "sond.train.batch_size=8").task
    batch = task.batch(np.random.default_rng(0))
    assert len(batch["present"].sum(dim=1).unique()) > 1
    members = torch.from_numpy(power_set(batch["present"].shape[1], 4).members)
    possible = ~(members & ~batch["present"][:, None]).any(dim=2)[:, None]
    logits = torch.where(possible, torch.randn(*batch["classes"].shape, len(members)), -1e4)
    targets = 0.8 * functional.one_hot(batch["classes"], len(members)) + 0.2 * possible / possible.sum(
        2, True
    )
    expected = -(targets * logits.log_softmax(dim=2))[batch["counted"]].sum()
    torch.testing.assert_close(task._summed_loss(logits, batch), expected)


@pytest.mark.parametrize(("has_sond", "first_step", "rate"), [(True, 0, 4e-4), (False, 2, 4e-3)])
def test_sond_starts_afresh_and_at_its_full_rate_from_a_model_without_one(
    trainer_of, stages, tmp_path, has_sond, first_step, rate
):
    for part in ["frames"] + ["sond"] * has_sond:
        shutil.copytree(stages / part / "model", tmp_path / "packed" / part)
    trainer = trainer_of("sond", start_from=tmp_path / "packed")
    assert trainer.progress.history[0]["step"] == first_step
    logged = EventAccumulator(str(trainer.folder / "tensorboard")).Reload().Scalars("train/learning_rate")
    assert logged[0].value == pytest.approx(rate * (1 + 3 / 4) / 2)
    if not has_sond:
        weights = "model/weights.safetensors"
        assert (trainer.folder / weights).read_bytes() == (stages / "sond" / weights).read_bytes()


def test_other_classes_get_a_new_output_layer_on_the_packed_network(trainer_of, stages, tmp_path):
    packed = shutil.copytree(stages / "frames/model", tmp_path / "packed/frames")
    same = trainer_of("osd", "osd.train.steps=0", start_from=packed.parent).task
    described = json.loads((packed / "frames.json").read_text())
    (packed / "frames.json").write_text(json.dumps(described | {"labels": ["a", "b", "c"]}))
    other = trainer_of("osd", "osd.train.steps=0", start_from=packed.parent).task
    weights = other.module.state_dict()
    changed = {name for name, value in same.module.state_dict().items() if not value.equal(weights[name])}
    assert (changed, same.starts_trained, other.starts_trained) == ({"head.weight", "head.bias"}, True, False)


def test_a_detector_hears_the_rirs_that_its_corpus_comes_with(trainer_of, tmp_path):
    write_audio(tmp_path / "hall/seat.wav", np.eye(1, 4000, 0)[0] / 2 + np.eye(1, 4000, 3200)[0] / 2, RATE)
    write_listed_audio(tmp_path / "rooms", [tmp_path / "hall/seat.wav"])
    click = np.eye(1, 4000, dtype=np.float32)[0]

    def share_with_the_echo(augment, **inputs):
        task, rng = (
            trainer_of("osd", f"osd.waveform_augment={augment}", **inputs).task,
            np.random.default_rng(0),
        )
        heard = [task._in_a_room(rng, click, task.settings.waveform_augment) for _ in range(300)]
        return np.mean([samples[3200] > 0.7 for samples in heard]), np.mean([s is not click for s in heard])

    assert share_with_the_echo("{gain_db:0}") == (0, 0)
    assert share_with_the_echo("{reverb_probability:0}", prepare=tmp_path) == (0, 0)
    assert share_with_the_echo("{gain_db:0}", prepare=tmp_path) == pytest.approx((0.3 * 0.6, 0.3), abs=0.06)


def test_a_channel_changes_the_spectrum_and_not_the_level():
    rng = np.random.default_rng(0)
    white = rng.normal(0, 0.1, RATE).astype(np.float32)
    heard = record(rng, white, rms(white), Noises([], RATE), Acoustics(channel_probability=1), RATE)
    gains_db = 20 * np.log10(np.abs(np.fft.rfft(heard) / np.fft.rfft(white)))
    assert rms(heard) == pytest.approx(rms(white))
    assert np.ptp(np.median(gains_db[:8000].reshape(40, -1), axis=1)) > 6


def test_batches_from_memory_are_those_from_disk(trainer_of, monkeypatch):
    augment = "osd.waveform_augment={speeds:{low:0.9,high:1.1},gain_db:6,mix_probability:0.5}"
    held = trainer_of("osd", augment).task
    monkeypatch.setattr("frametk.training.chunks._MOST_HELD_BYTES", 0)
    on_disk = trainer_of("osd", augment).task
    expected = [on_disk.batch(np.random.default_rng(seed)) for seed in range(6)]
    monkeypatch.delattr("frametk.training.chunks.read_audio")
    torch.testing.assert_close(
        [held.batch(np.random.default_rng(seed)) for seed in range(6)], expected, atol=0, rtol=0
    )


def test_a_long_dev_set_is_evaluated_in_part(trainer_of):
    whole = trainer_of("osd").task
    first, dev = whole.dev.recordings[0], copy.copy(whole.dev)
    dev.recordings = [first] * 6

    def hits(most_seconds):
        settings = replace(whole.settings, most_dev_seconds=most_seconds)
        counts = type(whole)(whole.model, whole.train, dev, None, settings)._dev_counts()[0][0]
        return counts.hits + counts.misses

    assert hits(None) == hits(36000) == 3 * hits(2.1 * first.seconds) == 6 * hits(0.01) > 0
