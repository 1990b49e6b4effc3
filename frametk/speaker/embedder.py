"""What clustering, SOND and identification need from a speaker embedder, and a frametk network as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from frametk.audio.levels import levelled
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.frame_model import FrameModel
from frametk.models.threads import in_parallel, job_count
from frametk.timeline import FrameGrid

_LONGEST_PIECE_SECONDS = 10.0
_SHORTEST_EXCERPT_SECONDS = 0.2
_SECONDS_PER_BATCH = 60.0


class Embedder(Protocol):
    extractor: FeatureExtractor

    @property
    def size(self) -> int: ...

    @property
    def grid(self) -> FrameGrid: ...

    def __call__(self, signal: Signal, segments: np.ndarray | None = None) -> np.ndarray:
        """(frames, size) on `grid`. The embedding of any set of frames is their mean.

        `segments` are (segments, 2) seconds that cover the speech, with the same people talking throughout each.
        """

    def pooled(self, excerpts: Sequence[np.ndarray]) -> np.ndarray:
        """(excerpts, size), for excerpts of one length at the extractor's sample rate."""

    def save(self, folder: Path) -> None: ...


@dataclass
class NetworkEmbedder(FrameModel):
    @property
    def size(self) -> int:
        return self.network.outputs

    def __call__(self, signal: Signal, segments: np.ndarray | None = None) -> np.ndarray:
        return super().__call__(signal)

    @torch.inference_mode()
    def pooled(self, excerpts: Sequence[np.ndarray]) -> np.ndarray:
        inputs = torch.stack([self.inputs(Signal(samples, self.extractor)) for samples in excerpts])
        if (repeats := -(-self.network.shortest_input // inputs.shape[1])) > 1:
            inputs = torch.cat([inputs] * repeats, dim=1)
        return self.network.pooled(inputs.to(self.device)).float().cpu().numpy()

    def save(self, folder: Path) -> None:
        self.extractor.save(folder)
        super().save(folder)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def embed_excerpts(embedder: Embedder, excerpts: Sequence[np.ndarray]) -> np.ndarray:
    """(excerpts, size) unit vectors, for excerpts of one length. Each is heard on its own, at one level."""
    rate = embedder.extractor.sample_rate
    samples = max(len(excerpts[0]), round(_SHORTEST_EXCERPT_SECONDS * rate))  # short ones are repeated
    count = max(1, min(round(_SECONDS_PER_BATCH * rate / samples), -(-len(excerpts) // job_count())))
    batches = (
        [np.resize(levelled(excerpt, rate), samples) for excerpt in excerpts[first : first + count]]
        for first in range(0, len(excerpts), count)
    )
    return unit(np.concatenate(list(in_parallel(embedder.pooled, batches))))


def embed_speech(embedder: Embedder, speech: np.ndarray) -> np.ndarray:
    """(size,) unit vector of one person's speech, of any length but not empty."""
    pieces = -(-len(speech) // round(_LONGEST_PIECE_SECONDS * embedder.extractor.sample_rate))
    return unit(
        embed_excerpts(embedder, np.split(speech[: len(speech) // pieces * pieces], pieces)).mean(axis=0)
    )
