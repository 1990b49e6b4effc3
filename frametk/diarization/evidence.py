"""What the embedder and the overlap detector say about a recording, on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from frametk.data.labels import at_times
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import Embedder
from frametk.timeline import FrameGrid, Turn, labels_of, runs

_NEIGHBOUR_SECONDS = 0.4
_BLOCK_FRAMES = 1 << 14  # hours of embeddings take most of the memory, so they are never copied whole
_HALF_TRUSTED_SECONDS = 40.0  # of speech, at which the recording's scatter counts as much as an even one
_FULLY_TRUSTED_SECONDS = 200.0  # more adds nothing, so thresholds tuned on minutes hold for hours


@dataclass(frozen=True)
class Evidence:
    embeddings: np.ndarray  # (frames, size); a stretch's embedding is the mean of its frames
    voices: np.ndarray  # (frames, k): the probabilities of at least 1, 2, ... k voices
    grid: FrameGrid
    seconds: float
    whitener: np.ndarray  # (size, size), by which the embedder's outputs were multiplied
    encoded: np.ndarray | None = None  # like `embeddings`, from a SOND that has its own speech encoder

    @classmethod
    def gather(
        cls, signal: Signal, embedder: Embedder, voices: np.ndarray, voices_grid: FrameGrid
    ) -> "Evidence":
        """Embed the signal, and move the overlap detector's probabilities to the embedder's grid."""
        embeddings = embedder(signal)[: None if len(voices) else 0]
        voices = at_times(voices, voices_grid, embedder.grid.centres(len(embeddings)))
        matrix = whitener(embeddings, one_voice(voices), embedder.grid)
        return cls(whiten(embeddings, matrix), voices, embedder.grid, signal.seconds, matrix)

    def activity(self, turns: Sequence[Turn]) -> np.ndarray:
        """(frames, speakers) booleans."""
        return self.grid.activity(turns, labels_of(turns), len(self.voices))

    def with_speech(self, turns: Sequence[Turn]) -> "Evidence":
        """With speech exactly where any of the turns is, whatever the detector heard."""
        voices = self.voices.copy()
        voices[:, 0] = 1
        return replace(self, voices=voices * self.activity(turns).any(axis=1, keepdims=True))


def one_voice(voices: np.ndarray) -> np.ndarray:
    """(frames,) booleans: where one person talks alone, erring on the side of caution."""
    return (voices[:, 0] > 0.5) & (voices[:, 1] < 0.4)


def whitener(embeddings: np.ndarray, alone: np.ndarray, grid: FrameGrid) -> np.ndarray:
    """The matrix that shrinks the directions in which one voice varies within this recording.

    Neighbouring stretches of speech are nearly always one person, so their differences show what the
    words, the room and the noise do to an embedding. That needs no labels and no training.
    """
    width, size = grid.frames_in(_NEIGHBOUR_SECONDS), embeddings.shape[1]
    scatter, pairs = np.zeros((size, size)), 0
    blocks = (
        embeddings[start : min(start + _BLOCK_FRAMES, stop)]
        for first, stop in runs(alone)
        for start in range(first, stop, _BLOCK_FRAMES)
    )
    for block in blocks:
        sums = np.cumsum(block, axis=0, dtype=np.float64)
        differences = (
            sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
            if len(sums) > 2 * width
            else sums[:0]
        )
        scatter, pairs = scatter + differences.T @ differences, pairs + len(differences)
    if not scatter.any():
        return np.eye(size, dtype=np.float32)
    seconds = min(pairs * grid.step_seconds, _FULLY_TRUSTED_SECONDS)
    trust = seconds / (seconds + _HALF_TRUSTED_SECONDS)
    variances, axes = np.linalg.eigh(trust * size * scatter / np.trace(scatter) + (1 - trust) * np.eye(size))
    return (axes / np.sqrt(variances) @ axes.T).astype(np.float32)


def whiten(embeddings: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In place."""
    for first in range(0, len(embeddings), _BLOCK_FRAMES):
        embeddings[first : first + _BLOCK_FRAMES] @= matrix
    return embeddings
