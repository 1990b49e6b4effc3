"""The one training loop."""

import io
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter

from frametk.errors import UserError
from frametk.files import write_json
from frametk.models.device import choose_device
from frametk.models.network import place
from frametk.progress import say, track
from frametk.runtime import Runtime
from frametk.training import processes
from frametk.training.batches import Batch, Batches, default_workers
from frametk.training.checkpoint import (
    Candidate,
    Evaluation,
    Figures,
    Progress,
    drop_previous_checkpoint,
    read_checkpoint,
    save_checkpoint,
)
from frametk.training.optimizer import Optimisation
from frametk.training.settings import Training

_MOST_NAN_STEPS = 10


class Task(ABC):
    """What a model learns from: batches, a loss and dev metrics."""

    name: str
    module: nn.Module  # the network, with any layers that only training needs
    criterion: nn.Module | None = None  # the config's loss, in place of the task's own
    metric: str  # the dev metric that picks the checkpoint
    lower_is_better: bool
    starts_trained = False  # if so, the starting weights stay unless dev improves

    @property
    def network(self) -> nn.Module:
        """The part of `module` whose weights `optim.lr_shares` names."""
        return self.module

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> Batch:
        """A training batch. It must depend on nothing but `rng`."""

    @abstractmethod
    def loss(self, batch: Batch) -> tuple[Tensor, Figures]:
        """The loss, and other figures to log."""

    @abstractmethod
    def evaluate(self) -> Figures:
        """The metrics on dev. Every process calls this, so they can share the work."""

    def show(self, board: SummaryWriter, step: int) -> None:  # noqa: B027
        """After each evaluation, add pictures or advice."""


class _Objective(nn.Module):
    """A task's loss as one module, as DistributedDataParallel needs it."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.module, self.criterion, self._loss = task.module, task.criterion or nn.Module(), task.loss

    def forward(self, batch: Batch) -> tuple[Tensor, Figures]:
        return self._loss(batch)


@dataclass(frozen=True)
class Summary:
    """training.json."""

    parameters: int
    step: int
    skipped_steps: int
    seconds: float
    waiting_share: float
    best_step: int
    averaged_steps: list[int]
    best_metrics: Figures
    history: list[Evaluation]


def compute_dtype(device: torch.device, precision: str) -> torch.dtype:
    """bfloat16 only where the hardware has instructions for it; emulated, it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def _figures(values: Figures) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in values.items())


def _means(figures: Sequence[Figures]) -> Figures:
    return {
        name: float(np.mean([each[name] for each in figures])) for name in (figures[0] if figures else ())
    }


def _are_finite(tensors: Iterable[Tensor]) -> bool:
    flat = [tensor.flatten() for tensor in tensors]
    return not flat or bool(torch.cat(flat).isfinite().all())


def _mean(tensors: Sequence[Tensor]) -> Tensor:
    """On the CPU, since Apple's GPUs have no float64."""
    return torch.stack(list(tensors)).cpu().double().mean(dim=0).to(tensors[0])


class Trainer:
    """Trains `task.module`, and leaves it with the weights that did best on dev.

    `folder` gets the TensorBoard log, training.json and the checkpoint. Under torchrun the processes share
    out each step's batches and all hold the same weights; the first one's folder is the one that counts.
    """

    def __init__(
        self, task: Task, settings: Training, runtime: Runtime, seed: int, folder: Path, lr_share: float = 1.0
    ) -> None:
        self.task, self.optim, self.schedule, self.runtime = task, settings.optim, settings.train, runtime
        self.seed, self.folder, self.progress = seed, folder, Progress()
        self.device = choose_device(runtime.device)
        self.dtype = compute_dtype(self.device, runtime.precision)
        self._objective = place(_Objective(task), self.device)
        self._optimisation = Optimisation(
            task.name, settings, task.network, self._objective, self.dtype, lr_share
        )
        self._parallel = processes.with_shared_gradients(self._objective)
        self._is_first = processes.rank() == 0
        self._batches_a_step = self.schedule.accumulation or 1
        own = np.array_split(np.arange(self._batches_a_step), processes.count())[processes.rank()].tolist()
        # A process without a batch must still join in the averaging, so it repeats the first with no weight.
        self._own_indices, self._is_idle = own or [0], not own

    def _weights(self) -> dict[str, Tensor]:
        """Without the frozen ones, which stay as they began and may be a large encoder's."""
        module = self.task.module
        frozen = {name for name, weight in module.named_parameters() if not weight.requires_grad}
        return {name: value for name, value in module.state_dict().items() if name not in frozen}

    def _load(self, weights: dict[str, Tensor]) -> None:
        self.task.module.load_state_dict(self.task.module.state_dict() | weights)

    def _save(self) -> None:
        state = {
            "progress": vars(self.progress),
            "weights": self._weights(),
            "criterion": self._objective.criterion.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimisation.optimizers],
        }
        save_checkpoint(self.folder, state)

    def _resume(self, checkpoint: bytes) -> None:
        state = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
        self.progress = Progress(**state["progress"])
        self._load(state["weights"])
        self._objective.criterion.load_state_dict(state.get("criterion", {}))
        on_dev = [self._error(each["dev"]) for each in self.progress.history]
        self._optimisation.resume(state["optimizers"], self.progress.step, on_dev)
        say(f"  resuming after step {self.progress.step}")

    def run(self, jobs: int = 1) -> Summary:
        task, steps = self.task, self.schedule.steps
        size = sum(weight.numel() for weight in task.module.parameters())
        self._announce(size)
        if checkpoint := processes.from_first(read_checkpoint(self.folder)):
            self._resume(checkpoint)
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
        summary = Summary(
            size,
            progress.step,
            progress.skipped_steps,
            progress.seconds,
            waiting_share,
            *self._keep_best(),
            progress.history,
        )
        write_json(self.folder / "training.json", asdict(summary))
        drop_previous_checkpoint(self.folder)
        return summary

    def _announce(self, size: int) -> None:
        name, count, batches = self.task.name, processes.count(), self._batches_a_step
        steps = f"{self.schedule.steps} steps" + f" of {batches} batches" * (batches > 1)
        where = f"{self.device} in {str(self.dtype)[6:]}" + f", by {count} processes" * (count > 1)
        say(f"  {name}: {size:,} parameters, {steps} on {where}")
        for part in filter(None, (self.optim.optimizer, self.optim.schedule)):
            say(f"  with {part['_target_']}")
        if spare := -batches % count:
            say(
                f"  {spare} of them will stand idle, for want of a batch. "
                f"{name}.train.accumulation={batches + spare} would give each the same work."
            )

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _forward(self, batch: Batch, index: int) -> tuple[Tensor, Figures]:
        seed = self.seed * 1_000_003 + self.progress.step + index * 2_654_435_761
        torch.default_generator.manual_seed(seed)  # for dropout
        if self.device.type != "cpu":
            torch.manual_seed(seed)
        with self._autocast():
            loss, figures = self._parallel({name: value.to(self.device) for name, value in batch.items()})
        if not loss.requires_grad:
            name = self.task.name
            raise UserError(
                f"{name}.optim.lr_shares freezes all that the {name} loss depends on. Free a part."
            )
        return loss, {"loss": loss.item(), **figures}

    def _set_buffers(self, values: Iterable[Tensor]) -> None:
        for buffer, value in zip(self._objective.buffers(), values, strict=True):
            buffer.copy_(value)

    def _gradients(self, batches: Iterator[Batch], buffers: Sequence[Tensor]) -> Figures:
        """Leave the means over the step's batches in the module: of gradients, and of batch norm's statistics.

        Each batch starts from the same `buffers`, so the statistics do not depend on which process had it.
        """
        parallel, many = self._parallel, self._batches_a_step * processes.count() > 1
        own: list[tuple[Figures, list[Tensor]]] = []
        waited = 0.0
        for index in self._own_indices:
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            if own:
                self._set_buffers(buffers)
            is_last = index == self._own_indices[-1]
            holds_back = isinstance(parallel, DistributedDataParallel) and not is_last
            with parallel.no_sync() if holds_back else nullcontext():  # type: ignore[operator]
                loss, figures = self._forward(batch, index)
                own.append((figures, [each.to("cpu", copy=True) for each in parallel.buffers() if many]))
                if is_last:
                    everyones, waits = zip(
                        *processes.gather(([] if self._is_idle else own, waited)), strict=True
                    )
                (0 * loss if self._is_idle else loss).backward()
        self.progress.waiting_seconds += max(waits)  # the slowest process holds up all
        all_figures, statistics = zip(*(each for own in everyones for each in own), strict=True)
        if many:
            self._set_buffers(map(_mean, zip(*statistics, strict=True)))
            for weight in parallel.parameters():
                if weight.grad is not None:  # the sum over a process's batches, averaged over the processes
                    weight.grad.mul_(processes.count() / self._batches_a_step)
        return _means(all_figures)

    def _step(self, batches: Iterator[Batch]) -> None:
        module, progress, began = self._objective, self.progress, time.perf_counter()
        progress.step += 1
        module.train().zero_grad()
        for layer in self._optimisation.frozen_layers:
            layer.eval()
        before = [buffer.clone() for buffer in module.buffers()]
        figures = self._gradients(batches, before)

        norm = nn.utils.clip_grad_norm_(module.parameters(), self.optim.clip_norm, foreach=True).item()
        if math.isfinite(norm + figures["loss"]) and _are_finite(module.buffers()):
            rate = self._optimisation.update(progress.step)
            progress.unlogged.append(figures | {"gradient_norm": norm, "learning_rate": rate})
            progress.skipped_in_a_row = 0
        else:
            self._set_buffers(before)
            progress.skipped_steps += 1
            progress.skipped_in_a_row += 1
        self._optimisation.advance()
        if progress.skipped_in_a_row >= min(_MOST_NAN_STEPS, self.schedule.steps):
            raise self._diverged(
                f"loss has been NaN or infinite for {progress.skipped_in_a_row} steps, up to step {progress.step}"
            )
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
            self._save()

    def _dev_metrics(self) -> Figures:
        """Those that are numbers. All processes get the first one's, and so make the same decisions."""
        self.task.module.eval()
        with torch.no_grad(), self._autocast():
            metrics = self.task.evaluate() if _are_finite(self.task.module.parameters()) else {}
        return processes.gather(
            {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        )[0]

    def _error(self, metrics: Figures) -> float:
        """Lower is better. A metric that should rise is a share, such as F1."""
        if (value := metrics.get(self.task.metric)) is None:
            return math.inf
        return value if self.task.lower_is_better else 1 - value

    def _evaluate(self, board: SummaryWriter, training: Figures) -> None:
        task, progress, metrics = self.task, self.progress, self._dev_metrics()
        for name, value in metrics.items():
            board.add_scalar(f"dev/{name}", value, progress.step)
        shown = {
            name: value for name, value in training.items() if name not in ("gradient_norm", "learning_rate")
        }
        progress.history.append({"step": progress.step, "train": shown, "dev": metrics})
        self._optimisation.advance(self._error(metrics))
        say(f"  step {progress.step}: {_figures(shown) or 'no training'} | dev {_figures(metrics) or 'NaN'}")

        best = self._error(progress.best[0]["metrics"] if progress.best else {})
        progress.evaluations_without_gain = (
            0 if self._error(metrics) < best else progress.evaluations_without_gain + 1
        )
        if task.metric not in metrics:
            return
        if self._is_first:
            task.show(board, progress.step)
        weights = {name: value.to("cpu", copy=True) for name, value in self._weights().items()}
        progress.best.append(Candidate(step=progress.step, metrics=metrics, weights=weights))
        # A tie goes to the later weights, except against pretrained ones.
        progress.best.sort(key=lambda each: (self._error(each["metrics"]), each["step"] > 0, -each["step"]))
        del progress.best[self.schedule.average_best or 1 :]

    def _keep_best(self) -> tuple[int, list[int], Figures]:
        """Load the best weights or, if dev finds it no worse, the mean of the best few.

        Returns the best step, the steps that were averaged, and the dev metrics of what was loaded.
        """
        module, metric, best = self.task.module, self.task.metric, self.progress.best
        if not best:
            raise self._diverged(f"dev {metric} was NaN at every evaluation")
        metrics, averaged = best[0]["metrics"], []
        if len(best) > 1 and best[0]["step"] > 0:
            self._load({name: _mean([each["weights"][name] for each in best]) for name in self._weights()})
            of_mean, steps = self._dev_metrics(), sorted(each["step"] for each in best)
            say(f"  the average of steps {', '.join(map(str, steps))}: dev {_figures(of_mean) or 'NaN'}")
            if self._error(of_mean) <= self._error(metrics):
                metrics, averaged = of_mean, steps
        if not averaged:
            self._load(best[0]["weights"])
        module.eval()
        kept = "the average" if averaged else f"step {best[0]['step']}"
        say(f"  keeping {kept}: dev {metric} {metrics[metric]:.3f}")
        return best[0]["step"], averaged, metrics
