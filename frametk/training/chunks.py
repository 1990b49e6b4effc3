"""Reading labelled stretches of the recordings that stages 3 and 4 stored, without loading the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.audio import read_audio
from frametk.data.arrays import ArrayFile, array_path, row_blocks
from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Rows, Signal
from frametk.timeline import Span

_MOST_HELD_BYTES = 1 << 28


@dataclass(frozen=True)
class _Normalised:
    stored: ArrayFile
    extractor: FeatureExtractor

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: slice) -> Tensor:
        return self.extractor.normalise(torch.from_numpy(self.stored[rows]).float())


class StoredSet:
    def __init__(self, features: Path, labels: Path, subset: str) -> None:
        self._features, self._labels, self.subset = features, labels, subset
        self.extractor = FeatureExtractor.load(features, trust_code=True)
        self.recordings = read_recordings(features / subset)
        self._ends = np.cumsum([recording.labelled_seconds for recording in self.recordings])
        self._held_samples: dict[str, np.ndarray] = {}
        self._held_labels: dict[str, np.ndarray] = {}

    def hold_if_small(self) -> None:
        """Keep samples and labels in memory, which forked workers share. Reading is a third of a chunk's cost."""
        sample_bytes = 4 * sum(each.seconds for each in self.recordings) * self.extractor.sample_rate
        if sample_bytes > _MOST_HELD_BYTES:  # known without opening a file for each recording
            return
        labels = {each.id: self._stored(self._labels, each) for each in self.recordings}
        if sample_bytes + sum(math.prod(each.shape) for each in labels.values()) <= _MOST_HELD_BYTES:
            self._held_samples = {each.id: self.samples(each) for each in self.recordings}
            self._held_labels = {name: stored[:] for name, stored in labels.items()}

    def draw(self, rng: np.random.Generator) -> Recording:
        """A recording, with a chance that follows its labelled length."""
        return self.recordings[np.searchsorted(self._ends, rng.uniform(0, self._ends[-1]))]

    def draw_region(self, rng: np.random.Generator, recording: Recording) -> Span:
        """One of its labelled stretches, likewise."""
        if recording.regions is None:
            return 0.0, recording.seconds
        ends = np.cumsum([end - start for start, end in recording.regions])
        return recording.regions[np.searchsorted(ends, rng.uniform(0, ends[-1]))]

    def _stored(self, folder: Path, recording: Recording) -> ArrayFile:
        return ArrayFile(array_path(folder, self.subset, recording.id))

    def inputs(self, recording: Recording, extractor: FeatureExtractor) -> Rows:
        """For a model with this front end: the stored (frames, size), normalised, or else (samples,)."""
        if extractor.is_waveform:
            return Signal.from_file(recording.audio, extractor).features(extractor)
        return _Normalised(self._stored(self._features, recording), self.extractor)

    def samples(self, recording: Recording, start: float = 0.0, end: float | None = None) -> np.ndarray:
        rate = self.extractor.sample_rate
        if (held := self._held_samples.get(recording.id)) is None:
            return read_audio(recording.audio, rate, start, end)
        return held[round(start * rate) : None if end is None else round(end * rate)].copy()

    def activity(self, recording: Recording, seconds: np.ndarray) -> np.ndarray:
        """(times, speakers or classes) booleans at the given rising times."""
        stored = (
            self._held_labels[recording.id] if self._held_labels else self._stored(self._labels, recording)
        )
        frames = self.extractor.label_frames.grid.nearest(seconds, len(stored))
        first, last = frames[[0, -1]] if len(frames) else (0, 0)
        return stored[first : last + 1][frames - first]

    def labelled_activity(self) -> Iterator[np.ndarray]:
        """Of every labelled frame of the set, in blocks."""
        for recording in self.recordings:
            stored = self._stored(self._labels, recording)
            labelled = recording.labelled(self.extractor.label_frames.grid.centres(len(stored)))
            yield from (stored[rows][labelled[rows]] for rows in row_blocks(len(stored)))
