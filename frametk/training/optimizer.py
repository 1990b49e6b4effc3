"""The optimisers and their learning-rate schedule."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from frametk.errors import UserError
from frametk.models.network import Network
from frametk.training.custom import Given, blaming, build
from frametk.training.settings import Training
from frametk.values import flatten

Group = dict[str, Any]  # a torch parameter group
_SMALLEST_MATRIX_SIDE = 16


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values to about 1, by five steps of a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


class Muon(Optimizer):
    """Nesterov momentum whose updates are orthogonalised (Jordan et al., 2024), for weight matrices.

    It learns more from a step than AdamW, which matters when a CPU allows only a few thousand.
    Updates are scaled to AdamW's usual size, so that one learning rate serves both.
    """

    def __init__(self, groups: list[Group], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                velocity = state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalise(
                    weight.grad.lerp(velocity, group["momentum"]).flatten(1).to(self.dtype)
                )
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * 0.2 * math.sqrt(max(update.shape))
                )


def _suits_muon(name: str, weight: Tensor) -> bool:
    """Hidden matrices do. Output layers, which do not, are called `head`."""
    return weight.ndim > 1 and "head" not in name and min(weight.flatten(1).shape) >= _SMALLEST_MATRIX_SIDE


def _lr_shares(key: str, by_prefix: dict[str, Any], network: nn.Module) -> dict[Tensor, float]:
    """Of the weights that a prefix names. The longest prefix counts, and `body.1` is no prefix of `body.10`."""
    shares, weights = dict[Tensor, float](), dict(network.named_parameters())
    for prefix, share in sorted(by_prefix.items(), key=lambda item: len(item[0])):
        if type(share) not in (int, float) or not 0 <= share < math.inf:
            raise UserError(f"{key}.{prefix} is {share!r}, but must be a number of at least 0.")
        named = [weight for name, weight in weights.items() if f"{name}.".startswith(f"{prefix}.")]
        if not named:
            choices = {".".join(name.split(".")[:depth]): None for name in weights for depth in (1, 2)}
            raise UserError(
                f"{key}: no weight's name starts with '{prefix}'. Choose from {', '.join(choices)}."
            )
        shares |= dict.fromkeys(named, share)
    if shares and not any(shares.get(weight, 1) for weight in weights.values()):
        raise UserError(f"{key} freezes the whole network. Leave a part of it to train.")
    return shares


class Optimisation:
    """A run's optimisers and their schedules.

    A weight's learning rate is the schedule's, times the warm-up, times its part's share, times `lr_share`.
    Those factors hold only during an update, so they work with any schedule, which never sees them.
    """

    def __init__(
        self,
        name: str,
        settings: Training,
        network: nn.Module,
        everything: nn.Module,
        dtype: torch.dtype = torch.float32,
        lr_share: float = 1.0,
    ) -> None:
        """`everything` holds the network, and the weights that only training needs, such as the loss's."""
        self._key, self._optim, self._steps = f"{name}.optim", settings.optim, settings.train.steps
        self._lr_share, self._warmup_steps = lr_share, max(1, round(self._optim.warmup_share * self._steps))
        pretrained = network.lr_shares if isinstance(network, Network) else {}
        by_prefix = {**pretrained, **flatten(self._optim.lr_shares or {})}
        shares = _lr_shares(f"{self._key}.lr_shares", by_prefix, network)
        self._pretrained = _lr_shares(name, {**pretrained}, network)
        for weight in (weight for weight, share in shares.items() if not share):
            weight.requires_grad_(False)
        # Layers such as batch normalisation, whose statistics must stand still along with their weights.
        self.frozen_layers = [
            layer
            for layer in network.modules()
            if list(layer.buffers(recurse=False))
            and {shares.get(weight) for weight in layer.parameters()} == {0}
        ]
        self.optimizers = self._optimizers(everything, shares, dtype)
        self._schedules = [self._schedule(optimizer) for optimizer in self.optimizers]

    def _optimizers(
        self, module: nn.Module, shares: dict[Tensor, float], dtype: torch.dtype
    ) -> list[Optimizer]:
        """Weight decay spares vectors: biases and the scales of norms."""
        optim, groups, for_muon = self._optim, list[Group](), list[Group]()
        for share in sorted({shares.get(weight, 1) for weight in module.parameters()} - {0}, reverse=True):
            matrices, vectors, hidden = list[Tensor](), list[Tensor](), list[Tensor]()
            for name, weight in module.named_parameters():
                if shares.get(weight, 1) == share:
                    is_hidden = optim.name == "muon" and not optim.optimizer and _suits_muon(name, weight)
                    is_hidden &= weight not in self._pretrained  # which were made with Adam
                    (hidden if is_hidden else matrices if weight.ndim > 1 else vectors).append(weight)
            groups += [
                {"params": matrices, "share": share},
                {"params": vectors, "share": share, "weight_decay": 0.0},
            ]
            for_muon += [{"params": hidden, "share": share}] * bool(hidden)
        if optim.optimizer:
            lr = Given(f"{self._key}.lr", optim.lr, off=0)
            decay = Given(f"{self._key}.weight_decay", optim.weight_decay, off=0)
            return [
                build(f"{self._key}.optimizer", optim.optimizer, Optimizer, groups, lr=lr, weight_decay=decay)
            ]
        adam = torch.optim.AdamW(groups, optim.lr, (0.9, 0.98), weight_decay=optim.weight_decay, foreach=True)
        return [adam, Muon(for_muon, optim.lr, optim.weight_decay, dtype)] if for_muon else [adam]

    def _schedule(self, optimizer: Optimizer) -> LRScheduler:
        """By default constant during the warm-up, and then falling linearly towards zero."""
        if not (spec := self._optim.schedule):
            falling = max(self._steps + 1 - self._warmup_steps, 1)
            return LambdaLR(optimizer, lambda done: min(1, (self._steps - done) / falling))
        peak = Given(f"{self._key}.lr", self._optim.lr)
        return build(f"{self._key}.schedule", spec, LRScheduler, optimizer, max_lr=peak)

    def _groups(self) -> list[Group]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def update(self, step: int) -> float:
        """Change the weights by their gradients. Returns the learning rate of a part whose share is 1."""
        groups, factor = self._groups(), self._lr_share * min(1, step / self._warmup_steps)
        scheduled = [group["lr"] for group in groups]
        for group in groups:
            group["lr"] *= factor * group["share"]
        for optimizer in self.optimizers:
            optimizer.step()
        for group, rate in zip(groups, scheduled, strict=True):
            group["lr"] = rate
        return float(scheduled[0] * factor)

    def advance(self, dev_error: float | None = None) -> None:
        """Move the schedules on: after each step or, for one that follows dev, after each evaluation."""
        with warnings.catch_warnings(action="ignore"):  # that no update came first, as on resuming
            for schedule in self._schedules:
                if not isinstance(schedule, ReduceLROnPlateau):
                    if dev_error is None:
                        schedule.step()
                elif dev_error is not None:
                    schedule.step(dev_error if schedule.mode == "min" else 1 - dev_error)
        for group in self._groups():
            group["lr"] = float(group["lr"])  # a checkpoint cannot hold numpy's numbers

    def resume(self, saved: Sequence[dict[str, Any]], steps: int, dev_errors: Sequence[float]) -> None:
        """The schedules are played again up to here, which restores whatever they hold without pickling it."""
        for dev_error in [*[None] * steps, *dev_errors]:
            self.advance(dev_error)
        replayed = self._groups()
        for optimizer, state in zip(self.optimizers, saved, strict=True):
            optimizer.load_state_dict(state)
        for group, own in zip(self._groups(), replayed, strict=True):
            group.update(own | group | {"lr": own["lr"]})

    def rehearse(self) -> None:
        """One update and the whole schedule, to find now what would fail in training. It spoils this object."""
        for weight in (weight for group in self._groups() for weight in group["params"]):
            weight.grad = torch.ones_like(weight)
        with blaming(f"{self._key}.optimizer"):
            self.update(1)
        with blaming(f"{self._key}.schedule", f"It must last for {self._steps} steps."):
            for _ in range(self._steps if self._optim.schedule else 0):
                self.advance()
