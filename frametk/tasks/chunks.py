"""Reading labelled stretches of the recordings that stages 3 and 4 stored, without loading the rest."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.audio import read_audio
from frametk.data.arrays import array_path, open_array
from frametk.data.corpus import Recording
from frametk.data.labels import at_times
from frametk.data.lists import read_recordings
from frametk.frontend.extractor import FeatureExtractor
from frametk.timeline import Span


class StoredSet:
    def __init__(self, features: Path, labels: Path, subset: str) -> None:
        self._features, self._labels, self.subset = features, labels, subset
        self.extractor = FeatureExtractor.load(features)
        self.recordings = read_recordings(features / subset)
        self._ends = np.cumsum([recording.labelled_seconds for recording in self.recordings])

    def draw(self, rng: np.random.Generator) -> Recording:
        """A recording, with a chance that follows its labelled length."""
        return self.recordings[np.searchsorted(self._ends, rng.uniform(0, self._ends[-1]))]

    def draw_region(self, rng: np.random.Generator, recording: Recording) -> Span:
        """One of its labelled stretches, likewise."""
        if recording.regions is None:
            return 0.0, recording.seconds
        ends = np.cumsum([end - start for start, end in recording.regions])
        return recording.regions[np.searchsorted(ends, rng.uniform(0, ends[-1]))]

    def features(self, recording: Recording, first: int = 0, stop: int | None = None) -> Tensor:
        stored = open_array(array_path(self._features, self.subset, recording.id))
        return self.extractor.normalise(torch.tensor(stored[first:stop]).float())

    def samples(self, recording: Recording, start: float = 0.0, end: float | None = None) -> np.ndarray:
        return read_audio(recording.audio, self.extractor.sample_rate, start, end)

    def activity(self, recording: Recording, seconds: np.ndarray | None = None) -> np.ndarray:
        """(times, speakers or classes) booleans at the given times, or at every frame of the features."""
        stored = open_array(array_path(self._labels, self.subset, recording.id))
        return stored if seconds is None else np.asarray(at_times(stored, self.extractor.grid, seconds))

    def labelled(self, recording: Recording, seconds: np.ndarray | None = None) -> np.ndarray:
        """(times,) booleans: where `activity` is known. Elsewhere a UEM says that nobody has listened."""
        if seconds is None:
            seconds = self.extractor.grid.centres(len(self.activity(recording)))
        return recording.labelled(seconds)
