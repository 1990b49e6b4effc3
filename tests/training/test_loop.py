import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve
from support import config_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from frametk.errors import UserError
from frametk.scoring.verification import equal_error_rate
from frametk.training.loop import Task, Trainer, compute_dtype
from frametk.training.optimizer import learning_rate, orthogonalise

CONFIG = config_of("demo", "runtime.checkpoint_every=5", "runtime.log_every=5", "runtime.device=cpu")


class Regression(Task):
    name, metric, lower_is_better = "toy", "error", True

    def __init__(self, scripted=None, fail_after=None, scale=1.0):
        torch.manual_seed(0)
        self.module = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.Dropout(0.1), nn.Linear(32, 1))
        self.scripted, self.fail_after, self.scale = scripted, fail_after, scale
        self.steps, self.seen = 0, []

    def batch(self, rng):
        return {"x": torch.tensor(rng.normal(size=(32, 16))).float()}

    def loss(self, batch):
        if self.steps == self.fail_after:
            raise KeyboardInterrupt
        self.steps += 1
        return self.scale * (self.module(batch["x"])[:, 0] - batch["x"][:, 0]).square().mean(), {}

    def evaluate(self):
        self.seen.append(self.weights())
        x = self.batch(np.random.default_rng(99))["x"]
        return {
            "error": self.scripted.pop(0)
            if self.scripted
            else (self.module(x)[:, 0] - x[:, 0]).square().mean().item()
        }

    def weights(self):
        return torch.cat([value.flatten().float() for value in self.module.state_dict().values()])


def train(task, folder, seed=0, jobs=1, optimizer="muon", **schedule):
    schedule = replace(CONFIG.osd.train, **{"steps": 40, "evaluations": 4} | schedule)
    Trainer(
        task, replace(CONFIG.osd.optim, name=optimizer, lr=0.03), schedule, CONFIG.runtime, seed, folder
    ).run(jobs)
    return json.loads((folder / "training.json").read_text())


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_it_learns_and_logs_to_tensorboard(tmp_path, optimizer):
    assert train(Regression(), tmp_path, optimizer=optimizer)["best_metrics"]["error"] < 0.1
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [point.step for point in board.Scalars("dev/error")] == [10, 20, 30, 40]
    assert len(board.Scalars("train/loss")) == 8


def test_a_seed_reproduces_with_any_number_of_jobs(tmp_path):
    tasks = [Regression() for _ in range(3)]
    for number, (task, seed, jobs) in enumerate(zip(tasks, (1, 1, 2), (1, 3, 1), strict=True)):
        train(task, tmp_path / str(number), seed, jobs)
    assert torch.equal(tasks[0].weights(), tasks[1].weights())
    assert not torch.equal(tasks[0].weights(), tasks[2].weights())


@pytest.mark.parametrize("stopped_at", [7, 20, 39])
def test_resuming_gives_exactly_the_unbroken_weights(tmp_path, stopped_at):
    unbroken, resumed = Regression(), Regression()
    train(unbroken, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        train(Regression(fail_after=stopped_at), tmp_path / "broken")
    train(resumed, tmp_path / "broken")
    assert resumed.steps == 40 - stopped_at // 5 * 5
    assert torch.equal(resumed.weights(), unbroken.weights())


def test_it_stops_early_and_keeps_the_best_weights(tmp_path):
    task = Regression(scripted=[5, 2, 3, 4, 1])
    summary = train(task, tmp_path, evaluations=8, patience=2)
    assert (summary["step"], summary["best_step"]) == (20, 10)
    assert torch.equal(task.weights(), task.seen[1])


@pytest.mark.parametrize(("errors", "kept"), [([2, 3, 2, 3, 3], 0), ([2, 3, 1, 3, 3], 2)])
def test_pretrained_weights_stay_unless_dev_improves(tmp_path, errors, kept):
    task = Regression(scripted=errors)
    task.starts_trained, start = True, task.weights()
    train(task, tmp_path)
    assert torch.equal(task.weights(), task.seen[kept])
    assert torch.equal(task.weights(), start) == (kept == 0)


def test_a_loss_that_stays_nan_stops_training(tmp_path):
    with pytest.raises(UserError, match=r"NaN.*toy\.optim\.lr"):
        train(Regression(scale=float("nan")), tmp_path)


def test_gradients_are_clipped(tmp_path):
    task = Regression(scale=1e4)
    train(task, tmp_path, steps=1)
    norm = torch.cat([weight.grad.flatten() for weight in task.module.parameters()]).norm()
    assert norm.item() == pytest.approx(CONFIG.osd.optim.clip_norm, rel=1e-3)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04 half")
    with pytest.raises(UserError, match=r"checkpoint\.pt is damaged"):
        train(Regression(), tmp_path)


def test_the_rate_warms_up_and_decays():
    rates = [
        learning_rate(step, 10, replace(CONFIG.osd.optim, lr=9, warmup_share=0.2)) for step in range(1, 11)
    ]
    assert rates == pytest.approx([4.5, 9, 8, 7, 6, 5, 4, 3, 2, 1])


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_mixed_precision_needs_the_hardware(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8 if native else 7, 0))
    assert {compute_dtype(torch.device(name), "auto") for name in ("cpu", "cuda")} == {dtype}


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    matrix = torch.tensor(np.random.default_rng(0).normal(size=(40, 16))).float()
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalise(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert ((values.diag() > 0.65) & (values.diag() < 1.25)).all()


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_equal_error_rate_agrees_with_scikit_learn(decimals):
    rng = np.random.default_rng(0)
    same = rng.random(2000) < 0.2
    scores = (rng.normal(size=2000) + 2 * same).round(decimals)
    false_alarms, hits, _ = roc_curve(same, scores, drop_intermediate=False)
    assert equal_error_rate(scores, same) == pytest.approx(
        np.interp(0, false_alarms + hits - 1, false_alarms)
    )
