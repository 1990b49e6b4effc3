"""What a clusterer gets and gives."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from frametk import parts
from frametk.speaker.embedder import unit
from frametk.validation import checked
from frametk.values import Between

Size = Annotated[int, Between(2, 100_000)]


@dataclass(frozen=True)
class Segments:
    """Stretches of about a second in which one person talks alone, in time order. There are at least two."""

    embeddings: np.ndarray  # (segments, size) unit vectors
    starts: np.ndarray  # (segments,) in seconds
    seconds: np.ndarray  # (segments,) their lengths
    overlap_share: float  # of the recording's speech

    def __len__(self) -> int:
        return len(self.seconds)

    def neighbour_distances(self) -> np.ndarray:
        """(segments - 1,) cosine distances from each to the next. Most show how much one voice varies."""
        return np.square(np.diff(self.embeddings, axis=0), dtype=float).sum(axis=1) / 2

    def sample(self, most: int) -> "Segments":
        """For methods that take quadratic time. Random, since turns can have a rhythm, but always the same."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self))[:most])
        return Segments(self.embeddings[kept], self.starts[kept], self.seconds[kept], self.overlap_share)

    def labels_from(self, sample: "Segments", labels: np.ndarray) -> np.ndarray:
        """Segments outside the sample, or with a negative label in it, join the cluster with the nearest mean."""
        names = np.unique(labels[labels >= 0])
        means = unit(((labels == names[:, None]) * sample.seconds) @ sample.embeddings)
        found = names[(self.embeddings @ means.T).argmax(axis=1)]
        found[np.searchsorted(self.starts, sample.starts[labels >= 0])] = labels[labels >= 0]
        return found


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


def build_clusterer(spec: parts.Spec, place: str = "diarize.clustering") -> Clusterer:
    """Its `spec` holds the defaults too, so that a packed model does not change when they do."""
    if (kind := parts.find(spec["_target_"], Clusterer)).__module__.startswith("frametk."):
        checked(parts.arguments(spec), kind, place)
    clusterer = parts.build(spec, Clusterer)
    arguments = inspect.signature(type(clusterer)).parameters.values()
    defaults = {each.name: each.default for each in arguments if isinstance(each.default, int | float | str)}
    clusterer.spec = parts.with_canonical_names({"_target_": None} | defaults | spec)
    return clusterer
