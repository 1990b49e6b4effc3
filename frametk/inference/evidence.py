"""What the embedder and the overlap detector say about a recording, on one grid."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from frametk.data.labels import at_times
from frametk.inference.frame_model import FrameModel, Signal
from frametk.timeline import FrameGrid


@dataclass(frozen=True)
class Evidence:
    embeddings: np.ndarray  # (frames, size); a stretch's embedding is the mean of its frames
    voices: np.ndarray  # (frames, k): the probabilities of at least 1, 2, ... k voices
    grid: FrameGrid
    seconds: float

    @classmethod
    def gather(
        cls, signal: Signal, embedder: FrameModel, voices: np.ndarray, voices_grid: FrameGrid
    ) -> "Evidence":
        """Embed the signal, and move the overlap detector's probabilities to the embedder's grid."""
        embeddings = embedder(signal)
        if not len(voices):
            return cls(embeddings[:0], voices, embedder.grid, signal.seconds)
        voices = at_times(voices, voices_grid, embedder.grid.centres(len(embeddings)))
        return cls(embeddings, voices, embedder.grid, signal.seconds)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def smooth(values: np.ndarray, grid: FrameGrid, seconds: float) -> np.ndarray:
    """A centred moving average along the first axis, over at most that long."""
    reach = (int(seconds / grid.step_seconds + 1e-6) - 1) // 2
    return uniform_filter1d(values, 2 * reach + 1, axis=0, mode="nearest") if reach > 0 else values
