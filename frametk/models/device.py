"""Choosing the device."""

import torch

from frametk.errors import UserError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise UserError(
            f"The device '{name}' is not available ({reason}). Use auto, cpu, cuda:N or mps."
        ) from error
