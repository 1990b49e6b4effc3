"""Everything that training needs to carry on, in one file that is replaced whole."""

import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from frametk.errors import UserError
from frametk.files import replacing


@dataclass
class Progress:
    """No random state is needed: each step seeds itself from its number."""

    step: int = 0
    seconds: float = 0.0  # spent on batches and steps
    best_step: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_metrics: dict[str, float] = field(default_factory=dict)
    evaluations_without_gain: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(
    path: Path, progress: Progress, module: nn.Module, optimizers: list[torch.optim.Optimizer]
) -> None:
    state = {
        "progress": vars(progress),
        "weights": module.state_dict(),
        "optimizers": [optimizer.state_dict() for optimizer in optimizers],
    }
    with replacing(path) as draft, draft.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path, module: nn.Module, optimizers: list[torch.optim.Optimizer]) -> Progress:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise UserError(
            f"The checkpoint {path} is damaged. Delete it to train this model from the start."
        ) from error
    module.load_state_dict(state["weights"])
    for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
        optimizer.load_state_dict(saved)
    return Progress(**state["progress"])
