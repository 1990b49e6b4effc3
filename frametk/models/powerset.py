"""Power-set coding: each set of at most K of N speakers is one class."""

import functools
import itertools
import math

import numpy as np

from frametk.errors import UserError

MAX_CLASSES = 100_000


class PowerSet:
    """Class 0 is silence, and classes go by ascending bitmask with speaker 0 as the low bit."""

    def __init__(self, speakers: int, max_overlap: int) -> None:
        self.speakers, self.max_overlap = speakers, min(max_overlap, speakers)
        sizes = range(self.max_overlap + 1)
        if (classes := sum(math.comb(speakers, size) for size in sizes)) > MAX_CLASSES:
            raise UserError(
                f"{speakers} speakers with {max_overlap} at once make {classes} classes, and the limit is "
                f"{MAX_CLASSES}. Lower power_set.max_speakers or power_set.max_overlap."
            )
        self._bits = 1 << np.arange(speakers, dtype=np.int64)
        sets = (members for size in sizes for members in itertools.combinations(range(speakers), size))
        self._masks = np.array(sorted(sum(1 << member for member in members) for members in sets))
        self.members = (self._masks[:, None] & self._bits) > 0  # (classes, speakers)

    def __len__(self) -> int:
        return len(self._masks)

    def encode(self, activity: np.ndarray) -> np.ndarray:
        """(frames, speakers) booleans as (frames,) classes.

        A frame with too many voices keeps those who speak most in `activity`. It never becomes silence.
        """
        order = np.argsort(-activity.sum(axis=0), kind="stable")
        ranked = activity[:, order].astype(bool)
        kept = ranked & (ranked.cumsum(axis=1) <= self.max_overlap)
        return np.searchsorted(self._masks, kept @ self._bits[order])

    def decode(self, classes: np.ndarray) -> np.ndarray:
        return self.members[classes]


power_set = functools.cache(PowerSet)
