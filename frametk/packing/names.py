"""Telling a model from other arguments. Nothing here imports torch."""

import os
from pathlib import Path

READY_MODELS = ("pretrained", "builtin")


def is_packed(path: Path) -> bool:
    """Also when model.json is lost, or the embedder inside would pass for the whole model."""
    return any(os.path.exists(path / name) for name in ("model.json", "speaker/onnx.json"))  # noqa: PTH110


def is_ready_name(model: object) -> bool:
    """Whether this is the text `pretrained` or `builtin`, and no packed folder here has that name."""
    return isinstance(model, str) and model in READY_MODELS and not is_packed(Path(model))
