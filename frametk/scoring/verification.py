"""Speaker verification error."""

import numpy as np


def equal_error_rate(scores: np.ndarray, same_speaker: np.ndarray) -> float:
    """The rate, from 0 to 1, at which misses and false alarms meet as the threshold rises."""
    order = np.argsort(scores)
    targets = same_speaker[order]
    last_of_tie = np.append(np.diff(scores[order]) > 0, True)
    misses = np.append(0, np.cumsum(targets)[last_of_tie] / targets.sum())
    false_alarms = np.append(1, 1 - np.cumsum(~targets)[last_of_tie] / (~targets).sum())
    return float(np.interp(0, misses - false_alarms, misses))
