"""Speaker profiles: the mean embedding of each speaker's cleanest frames."""

import numpy as np

from frametk.speaker.embedder import unit


def cleanest_frames(activity: np.ndarray) -> np.ndarray:
    """(frames, speakers) `activity`, only where each speaker is alone or, if that is nowhere, least overlapped."""
    voices = activity.sum(axis=1, keepdims=True, dtype=np.int16)
    fewest = np.min(
        np.broadcast_to(voices, activity.shape), axis=0, where=activity, initial=activity.shape[1]
    )
    return activity & (voices == fewest)


def profiles_from(embeddings: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """(speakers, size) unit vectors, for those speakers who are ever active."""
    weights = cleanest_frames(activity)[:, activity.any(axis=0)].T.astype(np.float32)
    return unit(weights @ embeddings).astype(np.float32)
