"""The one training loop."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from frametk.errors import UserError
from frametk.files import write_json
from frametk.inference.device import choose_device
from frametk.models.network import place
from frametk.progress import say, track
from frametk.settings import Optim, Runtime, Train
from frametk.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from frametk.training.optimizer import build_optimizers, learning_rate

Batch = dict[str, Tensor]
_MOST_NAN_STEPS = 10
_BATCHES_PER_JOB = 4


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
        """The metrics on dev."""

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


def _batches(task: Task, seed: int, steps: range, jobs: int, read_ahead: bool) -> Iterator[Batch]:
    """Each step's batch, made in rounds by `jobs` threads.

    With a GPU the next round is made while this one trains. On a CPU the two would fight for the cores.
    """

    def make(step: int) -> Batch:
        return task.batch(np.random.default_rng([seed, step]))

    size = _BATCHES_PER_JOB * jobs
    with ThreadPoolExecutor(jobs, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        ready: list[Batch] = []
        for first in range(0, len(steps), size):
            upcoming = pool.map(make, steps[first : first + size])
            yield from ready
            ready = list(upcoming)
            if not read_ahead:
                yield from ready
                ready = []
        yield from ready


def _figures(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in values.items())


class Trainer:
    """Trains `task.module`, and leaves it with the weights that did best on dev.

    `folder` gets the TensorBoard log, training.json and the checkpoint.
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
        self._nan_steps = 0

    def run(self, jobs: int = 1) -> None:
        task, steps, checkpoint = self.task, self.schedule.steps, self.folder / "checkpoint.pt"
        size = sum(weight.numel() for weight in task.module.parameters())
        say(f"  {task.name}: {size:,} parameters, {steps} steps on {self.device} in {str(self.dtype)[6:]}")
        if checkpoint.exists():
            self.progress = load_checkpoint(checkpoint, task.module, self.optimizers)
            say(f"  resuming after step {self.progress.step}")
        progress = self.progress
        every = max(1, math.ceil(steps / self.schedule.evaluations))

        with SummaryWriter(self.folder / "tensorboard", purge_step=progress.step + 1) as board:
            if progress.step == 0 and (task.starts_trained or steps == 0):
                self._evaluate(board, {})
            recent, since = [], time.perf_counter()
            batches = _batches(
                task, self.seed, range(progress.step + 1, steps + 1), jobs, self.device.type != "cpu"
            )
            for batch in track(batches, f"Training {task.name}", steps, progress.step):
                if progress.evaluations_without_gain >= self.schedule.patience:
                    say(
                        f"  stopping early: {self.schedule.patience} evaluations without a better dev {task.metric}"
                    )
                    break
                progress.step += 1
                recent.append(self._step(batch))
                progress.seconds += time.perf_counter() - since
                evaluating = progress.step % every == 0 or progress.step == steps
                if evaluating or progress.step % self.runtime.log_every == 0:
                    means = {
                        name: float(np.mean([figures[name] for figures in recent])) for name in recent[0]
                    }
                    recent.clear()
                    for name, value in means.items():
                        board.add_scalar(f"train/{name}", value, progress.step)
                    if evaluating:
                        self._evaluate(board, means)
                if evaluating or progress.step % self.runtime.checkpoint_every == 0:
                    save_checkpoint(checkpoint, progress, task.module, self.optimizers)
                since = time.perf_counter()

        task.module.load_state_dict(progress.best_weights)
        task.module.eval()
        say(
            f"  keeping step {progress.best_step}: dev {task.metric} {progress.best_metrics[task.metric]:.3f}"
        )
        summary = {
            name: vars(progress)[name] for name in ("step", "seconds", "best_step", "best_metrics", "history")
        }
        write_json(self.folder / "training.json", {"parameters": size, **summary})

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _step(self, batch: Batch) -> dict[str, float]:
        module, step = self.task.module, self.progress.step
        torch.default_generator.manual_seed(self.seed * 1_000_003 + step)  # for dropout
        if self.device.type != "cpu":
            torch.manual_seed(torch.initial_seed())
        rate = learning_rate(step, self.schedule.steps, self.optim)
        module.train()
        module.zero_grad()
        with self._autocast():
            loss, figures = self.task.loss({name: value.to(self.device) for name, value in batch.items()})
        loss.backward()
        norm = nn.utils.clip_grad_norm_(module.parameters(), self.optim.clip_norm, foreach=True).item()

        self._nan_steps = 0 if math.isfinite(norm + loss.item()) else self._nan_steps + 1
        if self._nan_steps >= min(_MOST_NAN_STEPS, self.schedule.steps):
            raise UserError(
                f"The {self.task.name} loss has been NaN or infinite for {self._nan_steps} steps, up to step "
                f"{step}. Lower {self.task.name}.optim.lr, or try runtime.precision=float32."
            )
        for optimizer in self.optimizers if not self._nan_steps else []:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        return {"loss": loss.item(), **figures, "gradient_norm": norm, "learning_rate": rate}

    def _evaluate(self, board: SummaryWriter, training: dict[str, float]) -> None:
        task, progress = self.task, self.progress
        task.module.eval()
        with torch.no_grad(), self._autocast():
            metrics = task.evaluate()
        for name, value in metrics.items():
            board.add_scalar(f"dev/{name}", value, progress.step)
        shown = {
            name: value for name, value in training.items() if name not in ("gradient_norm", "learning_rate")
        }
        progress.history.append({"step": progress.step, "train": shown, "dev": metrics})
        say(f"  step {progress.step}: {_figures(shown) or 'no training yet'} | dev {_figures(metrics)}")
        task.show(board, progress.step)

        gain = metrics[task.metric] - progress.best_metrics.get(task.metric, math.nan)
        gain *= -1 if task.lower_is_better else 1
        progress.evaluations_without_gain = (
            0 if gain > 0 or not progress.best_metrics else progress.evaluations_without_gain + 1
        )
        # A tie goes to the later weights, except against pretrained ones.
        if not progress.best_metrics or gain > 0 or (gain == 0 and progress.best_step > 0):
            progress.best_step, progress.best_metrics = progress.step, metrics
            progress.best_weights = copy.deepcopy(task.module.state_dict())
