"""Loading an embedder of either kind."""

from pathlib import Path

import torch

from frametk.frontend.extractor import FeatureExtractor
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.speaker.onnx_embedder import OnnxEmbedder


def load_embedder(folder: Path, device: torch.device, trust_code: bool) -> Embedder:
    """What an embedder's `save` wrote."""
    if (folder / "onnx.json").is_file():
        return OnnxEmbedder.load(folder, device)
    return NetworkEmbedder.load(folder, FeatureExtractor.load(folder, trust_code), device, trust_code)
