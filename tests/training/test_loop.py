import copy
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import toy
from sklearn.metrics import roc_curve
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy import CONFIG, Regression, train

from frametk.errors import UserError
from frametk.scoring.verification import equal_error_rate
from frametk.training.loop import compute_dtype
from frametk.training.optimizer import orthogonalise


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_it_learns_and_logs_to_tensorboard(tmp_path, optimizer):
    assert train(Regression(), tmp_path, optim={"name": optimizer})["best_metrics"]["error"] < 0.1
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [point.step for point in board.Scalars("dev/error")] == [10, 20, 30, 40]
    assert len(board.Scalars("train/loss")) == len(board.Scalars("train/waiting_share")) == 12


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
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


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_batch_workers_change_nothing(tmp_path):
    alone, helped = Regression(), Regression()
    train(alone, tmp_path / "alone", accumulation=2)
    train(helped, tmp_path / "helped", accumulation=2, workers=2)
    assert torch.equal(alone.weights(), helped.weights())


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


class Spoiled(Regression):
    """Some steps get inputs of the given value."""

    def __init__(self, steps, value, **options):
        super().__init__(**options)
        self.spoiled, self.value, self.before = steps, value, []

    def loss(self, batch):
        self.before.append(self.weights())
        if self.steps + 1 in self.spoiled:
            batch["x"][0, 1] = self.value
        return super().loss(batch)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 1e21])  # the last overflows only the variance
def test_a_nan_step_leaves_weights_and_statistics_as_they_were(tmp_path, value):
    task = Spoiled({3, 10, 11}, value)
    summary = train(task, tmp_path)
    assert torch.equal(task.before[2], task.before[3]) and torch.equal(task.before[9], task.before[11])
    assert summary["skipped_steps"] == 3 and summary["best_metrics"]["error"] < 0.1
    assert "NaN" not in (tmp_path / "training.json").read_text()


def test_a_nan_on_dev_is_never_the_best(tmp_path):
    task = Regression(scripted=[float("nan"), 3, float("nan"), 4])
    assert train(task, tmp_path / "some")["best_step"] == 20
    assert torch.equal(task.weights(), task.seen[1])
    with pytest.raises(UserError, match="dev error was NaN at every evaluation"):
        train(Regression(scripted=[float("nan")] * 4), tmp_path / "all")


def test_a_kill_while_the_checkpoint_is_written_loses_only_that_one(tmp_path):
    folder = tmp_path / "killed"
    killed = subprocess.run([sys.executable, toy.__file__, folder, "25"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert (folder / "checkpoint.draft").stat().st_size == (folder / "checkpoint.pt").stat().st_size // 2
    unbroken, resumed = Regression(), Regression()
    assert train(resumed, folder)["history"] == train(unbroken, tmp_path / "unbroken")["history"]
    assert resumed.steps == 20
    assert torch.equal(resumed.weights(), unbroken.weights())
    assert {path.name for path in folder.iterdir()} == {"checkpoint.pt", "tensorboard", "training.json"}


def flip(contents, place):
    return contents[:place] + bytes([contents[place] ^ 1]) + contents[place + 1 :]


DAMAGE = {
    "empty": lambda contents: b"",
    "cut": lambda contents: contents[:-100],
    "header": lambda contents: flip(contents, 0),
    "weight": lambda contents: flip(contents, contents.index(b"archive/data/0") + 200),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, damage, capsys):
    folder = tmp_path / "damaged"
    for steps in (17, 7):  # twice, since the damaged one must not become the one before
        with pytest.raises(KeyboardInterrupt):
            train(Regression(fail_after=steps), folder)
        (folder / "checkpoint.pt").write_bytes(DAMAGE[damage]((folder / "checkpoint.pt").read_bytes()))
    unbroken, resumed = Regression(), Regression()
    train(resumed, folder)
    train(unbroken, tmp_path / "unbroken")
    assert capsys.readouterr().err.count("checkpoint.pt is damaged") == 2
    assert resumed.steps == 30
    assert torch.equal(resumed.weights(), unbroken.weights())


def test_without_a_whole_checkpoint_training_stops_and_deletes_nothing(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04 half")
    with pytest.raises(UserError, match=r"checkpoint\.pt is damaged"):
        train(Regression(), tmp_path)
    assert (tmp_path / "checkpoint.pt").exists()


def test_accumulation_takes_the_mean_of_gradients_and_of_statistics(tmp_path):
    task = Regression(scale=0.1)
    task.module[2].p = 0
    task.module.unused = torch.nn.Parameter(torch.ones(2, 2))
    oracle = copy.deepcopy(task)
    train(task, tmp_path, steps=1, accumulation=3)
    batches = [oracle.batch(np.random.default_rng([0, 1, index])) for index in range(3)]
    (sum(oracle.loss(batch)[0] for batch in batches) / 3).backward()
    for ours, expected in zip(task.module.parameters(), oracle.module.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, expected.grad)
    heard = oracle.module[0](torch.cat([batch["x"] for batch in batches]))
    torch.testing.assert_close(task.module[1].running_mean, 0.1 * heard.mean(dim=0))
    assert task.module[1].num_batches_tracked == 1


@pytest.mark.parametrize(("of_average", "averaged"), [(1, [20, 40]), (2.5, [])])
def test_the_best_weights_are_averaged_if_dev_agrees(tmp_path, of_average, averaged):
    first = Regression(scripted=[5, 2], fail_after=27)
    with pytest.raises(KeyboardInterrupt):
        train(first, tmp_path, average_best=2)
    task = Regression(scripted=[4, 3, of_average])
    summary = train(task, tmp_path, average_best=2)
    assert (summary["averaged_steps"], summary["best_metrics"]) == (averaged, {"error": min(of_average, 2)})
    torch.testing.assert_close(
        task.weights(), (first.seen[1] + task.seen[1]) / 2 if averaged else first.seen[1]
    )


def test_waiting_is_the_share_of_time_without_a_batch(tmp_path, monkeypatch):
    clock = [0.0]

    class Slow(Regression):
        def batch(self, rng):
            clock[0] += 1
            return super().batch(rng)

        def loss(self, batch):
            clock[0] += 3
            return super().loss(batch)

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    summary = train(Slow(), tmp_path)
    assert (summary["seconds"], summary["waiting_share"]) == (160, 0.25)


def test_an_error_in_a_batch_worker_keeps_its_message(tmp_path):
    class Unreadable(Regression):
        def batch(self, rng):
            raise UserError("a.npy is damaged.")

    with pytest.raises(UserError, match=r"^a\.npy is damaged\.$"):
        train(Unreadable(), tmp_path, workers=1)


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
