"""What a clusterer gets and gives."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frametk import parts


@dataclass(frozen=True)
class Segments:
    """Stretches of about a second in which one person talks alone, in time order. There are at least two."""

    embeddings: np.ndarray  # (segments, size) unit vectors
    starts: np.ndarray  # (segments,) in seconds
    seconds: np.ndarray  # (segments,) their lengths
    overlap_share: float  # of the recording's speech

    def __len__(self) -> int:
        return len(self.seconds)


class Clusterer:
    """Finds the speakers of a recording. A subclass's constructor takes the keys of its YAML."""

    threshold = 1.0  # the usual value of the one number that is tuned on dev, above 0
    thresholds: Sequence[float] = ()  # the values to try
    spec: parts.Spec

    def __call__(
        self, segments: Segments, threshold: float, min_speakers: int, max_speakers: int | None
    ) -> np.ndarray:
        """(segments,) whole numbers, one for each speaker. A negative one leaves its segment out of all."""
        raise NotImplementedError


def build_clusterer(spec: parts.Spec) -> Clusterer:
    """Its `spec` holds the defaults too, so that a packed model does not change when they do."""
    clusterer = parts.build(spec, Clusterer)
    arguments = inspect.signature(type(clusterer)).parameters.values()
    defaults = {each.name: each.default for each in arguments if isinstance(each.default, int | float | str)}
    clusterer.spec = parts.with_canonical_names({"_target_": None} | defaults | spec)
    return clusterer
