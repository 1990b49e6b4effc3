"""The optimisers and their learning-rate schedule."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from frametk.training.settings import Optim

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


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose updates are orthogonalised (Jordan et al., 2024), for weight matrices.

    It learns more from a step than AdamW, which matters when a CPU allows only a few thousand.
    Updates are scaled to AdamW's usual size, so that one learning rate serves both.
    """

    momentum = 0.95

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                velocity = state["velocity"].lerp_(weight.grad, 1 - self.momentum)
                update = orthogonalise(weight.grad.lerp(velocity, self.momentum).flatten(1).to(self.dtype))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * 0.2 * math.sqrt(max(update.shape))
                )


def build_optimizers(module: nn.Module, settings: Optim, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Weight decay spares biases and norms. Muon takes the hidden matrices; output layers are called `head`."""
    hidden, matrices, vectors = [], [], []
    for name, weight in module.named_parameters():
        if weight.ndim < 2:
            vectors.append(weight)
        elif (
            settings.name == "muon"
            and "head" not in name
            and min(weight.flatten(1).shape) >= _SMALLEST_MATRIX_SIDE
        ):
            hidden.append(weight)
        else:
            matrices.append(weight)
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
    adam = torch.optim.AdamW(
        groups, settings.lr, (0.9, 0.98), weight_decay=settings.weight_decay, foreach=True
    )
    return [adam, Muon(hidden, settings.lr, settings.weight_decay, dtype)] if hidden else [adam]


def learning_rate(step: int, steps: int, settings: Optim) -> float:
    """For steps 1 to `steps`: a linear warm-up, then a linear decay towards zero."""
    warmup = max(1, round(settings.warmup_share * steps))
    return settings.lr * min(step / warmup, (steps + 1 - step) / (steps + 1 - warmup))
