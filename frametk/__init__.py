"""Models that label audio frame by frame. docs/python.md describes `load`."""

import os
from typing import TYPE_CHECKING

from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.api import Model

__all__ = ["UserError", "load"]


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    embedder: str | os.PathLike[str] | None = None,
    device: str = "auto",
    trust_code: bool = False,
    jobs: int | None = None,
) -> "Model":
    """A packed folder, an ONNX embedder, "pretrained" or "builtin". By default the better of those two that can be had.

    `embedder` is a local ONNX file, in place of the one that `pretrained` fetches. `trust_code` lets a model
    import parts from outside frametk. `jobs` is the number of threads, by default one for every core, up to 8.
    """
    from frametk.api import Model  # here, so that commands without a model start without torch

    return Model(path, device, trust_code, embedder, jobs)
