"""Recipes for models that label audio frame by frame. docs/python.md describes `load`."""

import os
from typing import TYPE_CHECKING

from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.api import Model

__all__ = ["UserError", "load"]


def load(path: str | os.PathLike[str], *, device: str = "auto", trust_code: bool = False) -> "Model":
    """A packed model, or an ONNX embedder. `trust_code` lets it import networks from outside frametk."""
    from frametk.api import Model  # here, so that commands without a model start without torch

    return Model(path, device, trust_code)
