"""Within-class covariance normalisation (WCCN) of embeddings, estimated from one recording without labels."""

import numpy as np

from frametk.diarization.settings import Analysis
from frametk.timeline import FrameGrid, runs

BLOCK_FRAMES = 1 << 14  # hours of embeddings take most of the memory, so they are never copied whole


def whitener(embeddings: np.ndarray, alone: np.ndarray, grid: FrameGrid, settings: Analysis) -> np.ndarray:
    """The (size, size) matrix that shrinks the directions in which one voice varies.

    Neighbouring stretches of the frames that are `alone` are nearly always one person, so their
    differences show what the words, the room and the noise do to an embedding.
    """
    width, size = grid.frames_in(settings.wccn_neighbour_seconds), embeddings.shape[1]
    scatter, pairs = np.zeros((size, size)), 0
    blocks = (
        embeddings[start : min(start + BLOCK_FRAMES, stop)]
        for first, stop in runs(alone & settings.wccn)
        for start in range(first, stop, BLOCK_FRAMES)
    )
    for block in (block for block in blocks if len(block) > 2 * width):
        sums = np.cumsum(block, axis=0, dtype=np.float64)
        differences = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
        scatter, pairs = scatter + differences.T @ differences, pairs + len(differences)
    if not scatter.any():
        return np.eye(size, dtype=np.float32)
    seconds = min(pairs * grid.step_seconds, settings.wccn_fully_trusted_seconds)
    trust = seconds / (seconds + settings.wccn_half_trusted_seconds)
    variances, axes = np.linalg.eigh(trust * size * scatter / np.trace(scatter) + (1 - trust) * np.eye(size))
    return (axes / np.sqrt(variances) @ axes.T).astype(np.float32)


def whiten(embeddings: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In place."""
    for first in range(0, len(embeddings), BLOCK_FRAMES):
        embeddings[first : first + BLOCK_FRAMES] @= matrix
    return embeddings
