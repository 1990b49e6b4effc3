"""Speaker profiles: the mean embedding of each speaker's cleanest frames."""

import numpy as np

from frametk.inference.embedder import unit


def cleanest_frames(activity: np.ndarray, speaker: int) -> np.ndarray:
    """Where a speaker is alone or, if that is nowhere, least overlapped. `activity` is (frames, speakers)."""
    active = np.flatnonzero(activity[:, speaker])
    voices = activity[active].sum(axis=1)
    return active[voices == voices.min()] if len(active) else active


def profiles_from(embeddings: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """(speakers, size) unit vectors, for those speakers who are ever active."""
    frames = (cleanest_frames(activity, speaker) for speaker in range(activity.shape[1]))
    means = [embeddings[own].mean(axis=0) for own in frames if len(own)]
    return unit(np.array(means, dtype=np.float32).reshape(len(means), embeddings.shape[1]))
