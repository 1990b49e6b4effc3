"""The one training loop."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from frametk.errors import UserError
from frametk.files import write_json
from frametk.models.device import choose_device
from frametk.models.network import place
from frametk.progress import say, track
from frametk.runtime import Runtime
from frametk.training import processes
from frametk.training.accumulation import Accumulator
from frametk.training.batches import Batch, Batches, default_workers
from frametk.training.checkpoint import (
    Evaluated,
    Progress,
    drop_previous_checkpoint,
    read_checkpoint,
    restore,
    save_checkpoint,
)
from frametk.training.optimizer import build_optimizers, learning_rate
from frametk.training.settings import Optim, Train

_MOST_NAN_STEPS = 10


class Task(ABC):
    """What a model learns from: batches, a loss and dev metrics."""

    name: str
    module: nn.Module  # everything that has weights
    metric: str  # the dev metric that picks the checkpoint
    lower_is_better: bool
    starts_trained = False  # if so, the starting weights stay unless dev improves

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> Batch:
        """A training batch. It must depend on nothing but `rng`."""

    @abstractmethod
    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        """The loss, and other figures to log."""

    @abstractmethod
    def evaluate(self) -> dict[str, float]:
        """The metrics on dev. Every process calls this, so they can share the work."""

    def show(self, board: SummaryWriter, step: int) -> None:  # noqa: B027
        """After each evaluation, add pictures or advice."""


def compute_dtype(device: torch.device, precision: str) -> torch.dtype:
    """bfloat16 only where the hardware has instructions for it; emulated, it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def _figures(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in values.items())


def _means(figures: Sequence[dict[str, float]]) -> dict[str, float]:
    return {
        name: float(np.mean([each[name] for each in figures])) for name in (figures[0] if figures else ())
    }


def _are_finite(tensors: Iterable[Tensor]) -> bool:
    flat = [tensor.flatten() for tensor in tensors]
    return not flat or bool(torch.cat(flat).isfinite().all())


def _mean_weights(evaluated: Sequence[Evaluated]) -> dict[str, Tensor]:
    return {
        name: torch.stack([each["weights"][name] for each in evaluated]).double().mean(dim=0).to(value.dtype)
        for name, value in evaluated[0]["weights"].items()
    }


class Trainer:
    """Trains `task.module`, and leaves it with the weights that did best on dev.

    `folder` gets the TensorBoard log, training.json and the checkpoint. Under torchrun the processes share
    out each step's batches and all hold the same weights; the first one's folder is the one that counts.
    """

    def __init__(
        self, task: Task, optim: Optim, schedule: Train, runtime: Runtime, seed: int, folder: Path
    ) -> None:
        self.task, self.optim, self.schedule, self.runtime = task, optim, schedule, runtime
        self.seed, self.folder = seed, folder
        self.device = choose_device(runtime.device)
        self.dtype = compute_dtype(self.device, runtime.precision)
        place(task.module, self.device)
        self.optimizers = build_optimizers(task.module, optim, self.dtype)
        self.progress = Progress()
        self._is_first = processes.rank() == 0
        self._batches_a_step = schedule.accumulation or 1
        self._own_indices = range(self._batches_a_step)[processes.rank() :: processes.count()]
        self._accumulator = Accumulator(task.module) if self._batches_a_step * processes.count() > 1 else None

    def run(self, jobs: int = 1) -> None:
        task, steps = self.task, self.schedule.steps
        size = sum(weight.numel() for weight in task.module.parameters())
        self._announce(size)
        if saved := processes.from_first(read_checkpoint(self.folder)):
            self.progress = restore(saved, task.module, self.optimizers)
            say(f"  resuming after step {self.progress.step}")
        progress, remaining = self.progress, range(self.progress.step + 1, steps + 1)
        workers = self.runtime.batch_workers
        workers = default_workers(jobs, self.device) if workers is None else workers
        batches = Batches(task.batch, self.seed, remaining, self._own_indices).stream(workers, jobs)

        threads = torch.get_num_threads()
        torch.set_num_threads(max(threads - workers, 1))
        with (
            SummaryWriter(self.folder / "tensorboard", purge_step=remaining.start) as board,
            closing(batches),
        ):
            if progress.step == 0 and (task.starts_trained or steps == 0):
                self._evaluate(board, {})
            for _ in track(remaining, f"Training {task.name}", steps, progress.step):
                if progress.evaluations_without_gain >= self.schedule.patience:
                    say(
                        f"  stopping early: {self.schedule.patience} evaluations without a better dev {task.metric}"
                    )
                    break
                self._step(batches)
                self._record(board)
        torch.set_num_threads(threads)

        waiting_share = progress.waiting_seconds / progress.seconds if progress.seconds else 0.0
        say(
            f"  {progress.seconds:.0f} s of training, {waiting_share:.1%} of it waiting for data"
            + f"; {progress.skipped_steps} steps skipped as NaN or infinite" * bool(progress.skipped_steps)
        )
        kept = self._keep_best()
        summary = {name: vars(progress)[name] for name in ("step", "skipped_steps", "seconds")}
        write_json(
            self.folder / "training.json",
            {
                "parameters": size,
                **summary,
                "waiting_share": waiting_share,
                **kept,
                "history": progress.history,
            },
        )
        drop_previous_checkpoint(self.folder)

    def _announce(self, size: int) -> None:
        name, count, batches = self.task.name, processes.count(), self._batches_a_step
        steps = f"{self.schedule.steps} steps" + f" of {batches} batches" * (batches > 1)
        where = f"{self.device} in {str(self.dtype)[6:]}" + f", by {count} processes" * (count > 1)
        say(f"  {name}: {size:,} parameters, {steps} on {where}")
        if spare := -batches % count:
            say(
                f"  {spare} of them will stand idle, for want of a batch. "
                f"{name}.train.accumulation={batches + spare} would give each the same work."
            )

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _backward(self, batch: Batch, index: int) -> dict[str, float]:
        """The figures of one batch, whose gradients are left in the module."""
        seed = self.seed * 1_000_003 + self.progress.step + index * 2_654_435_761
        torch.default_generator.manual_seed(seed)  # for dropout
        if self.device.type != "cpu":
            torch.manual_seed(seed)
        self.task.module.train()
        self.task.module.zero_grad()
        with self._autocast():
            loss, figures = self.task.loss({name: value.to(self.device) for name, value in batch.items()})
        loss.backward()
        return {"loss": loss.item(), **figures}

    def _step(self, batches: Iterator[Batch]) -> None:
        module, progress, began = self.task.module, self.progress, time.perf_counter()
        progress.step += 1
        before = [buffer.clone() for buffer in module.buffers()]

        def reset_statistics() -> None:
            for buffer, value in zip(module.buffers(), before, strict=True):
                buffer.copy_(value)

        own: list[dict[str, float]] = []
        waited = 0.0
        for index in self._own_indices:
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            if own:
                reset_statistics()
            own.append(self._backward(batch, index))
            if self._accumulator:
                self._accumulator.add()
        if self._accumulator:
            self._accumulator.put_back(self._batches_a_step)
        shares, waits = zip(*processes.gather((own, waited)), strict=True)
        figures = _means(list(itertools.chain(*shares)))

        norm = nn.utils.clip_grad_norm_(module.parameters(), self.optim.clip_norm, foreach=True).item()
        if math.isfinite(norm + figures["loss"]) and _are_finite(module.buffers()):
            rate = learning_rate(progress.step, self.schedule.steps, self.optim)
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = rate
                optimizer.step()
            progress.unlogged.append(figures | {"gradient_norm": norm, "learning_rate": rate})
            progress.skipped_in_a_row = 0
        else:
            reset_statistics()
            progress.skipped_steps += 1
            progress.skipped_in_a_row += 1
        if progress.skipped_in_a_row >= min(_MOST_NAN_STEPS, self.schedule.steps):
            raise self._diverged(
                f"loss has been NaN or infinite for {progress.skipped_in_a_row} steps, up to step {progress.step}"
            )
        progress.waiting_seconds += max(waits)  # the slowest process holds up all
        progress.seconds += time.perf_counter() - began

    def _diverged(self, what: str) -> UserError:
        name = self.task.name
        return UserError(f"The {name} {what}. Lower {name}.optim.lr, or try runtime.precision=float32.")

    def _record(self, board: SummaryWriter) -> None:
        """After a step: log, evaluate and save, each if it is due."""
        progress, steps = self.progress, self.schedule.steps
        evaluating = (
            progress.step % math.ceil(steps / self.schedule.evaluations) == 0 or progress.step == steps
        )
        if evaluating or progress.step % self.runtime.log_every == 0:
            means, progress.unlogged = _means(progress.unlogged), []
            for name, value in (
                means | {"waiting_share": progress.waiting_seconds / progress.seconds}
            ).items():
                board.add_scalar(f"train/{name}", value, progress.step)
            if evaluating:
                self._evaluate(board, means)
        if self._is_first and (evaluating or progress.step % self.runtime.checkpoint_every == 0):
            save_checkpoint(self.folder, progress, self.task.module, self.optimizers)

    def _dev_metrics(self) -> dict[str, float]:
        """Those that are numbers. All processes get the first one's, and so make the same decisions."""
        self.task.module.eval()
        with torch.no_grad(), self._autocast():
            metrics = self.task.evaluate() if _are_finite(self.task.module.parameters()) else {}
        return processes.gather(
            {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        )[0]

    def _error(self, metrics: dict[str, float]) -> float:
        """Lower is better."""
        sign = 1 if self.task.lower_is_better else -1
        return sign * metrics.get(self.task.metric, sign * math.inf)

    def _evaluate(self, board: SummaryWriter, training: dict[str, float]) -> None:
        task, progress, metrics = self.task, self.progress, self._dev_metrics()
        for name, value in metrics.items():
            board.add_scalar(f"dev/{name}", value, progress.step)
        shown = {
            name: value for name, value in training.items() if name not in ("gradient_norm", "learning_rate")
        }
        progress.history.append({"step": progress.step, "train": shown, "dev": metrics})
        say(f"  step {progress.step}: {_figures(shown) or 'no training'} | dev {_figures(metrics) or 'NaN'}")

        best = self._error(progress.best[0]["metrics"] if progress.best else {})
        progress.evaluations_without_gain = (
            0 if self._error(metrics) < best else progress.evaluations_without_gain + 1
        )
        if task.metric not in metrics:
            return
        if self._is_first:
            task.show(board, progress.step)
        weights = {name: value.to("cpu", copy=True) for name, value in task.module.state_dict().items()}
        progress.best.append(Evaluated(step=progress.step, metrics=metrics, weights=weights))
        # A tie goes to the later weights, except against pretrained ones.
        progress.best.sort(key=lambda each: (self._error(each["metrics"]), each["step"] > 0, -each["step"]))
        del progress.best[self.schedule.average_best or 1 :]

    def _keep_best(self) -> dict[str, object]:
        """Load the best weights or, if dev finds it no worse, the mean of the best few."""
        module, metric, best = self.task.module, self.task.metric, self.progress.best
        if not best:
            raise self._diverged(f"dev {metric} was NaN at every evaluation")
        metrics, averaged = best[0]["metrics"], []
        if len(best) > 1 and best[0]["step"] > 0:
            module.load_state_dict(_mean_weights(best))
            of_mean, steps = self._dev_metrics(), sorted(each["step"] for each in best)
            say(f"  the average of steps {', '.join(map(str, steps))}: dev {_figures(of_mean) or 'NaN'}")
            if self._error(of_mean) <= self._error(metrics):
                metrics, averaged = of_mean, steps
        if not averaged:
            module.load_state_dict(best[0]["weights"])
        module.eval()
        kept = "the average" if averaged else f"step {best[0]['step']}"
        say(f"  keeping {kept}: dev {metric} {metrics[metric]:.3f}")
        return {"best_step": best[0]["step"], "averaged_steps": averaged, "best_metrics": metrics}
