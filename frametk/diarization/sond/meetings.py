"""The meetings that SOND learns from: their evidence stays on disk, so that memory does not follow the corpus."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from frametk.data.arrays import ArrayFile, array_path, open_array, save_array
from frametk.data.corpus import Recording
from frametk.diarization.evidence import Evidence
from frametk.diarization.profiles import cleanest_frames
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import unit
from frametk.timeline import FrameGrid, labels_of, runs
from frametk.training.chunks import StoredSet

_PROFILE_SECONDS = (2.0, 60.0)  # of speech in a training profile, drawn evenly on a log scale


def _whitener_path(folder: Path, subset: str, recording: str) -> Path:
    return array_path(folder / "whiteners", subset, recording)


def store_evidence(
    recording: Recording, gain: float, evidence: Evidence, folder: Path, subset: str
) -> dict[str, Any]:
    """Returns the entry that `Meeting` needs."""
    frames = np.concatenate([evidence.embeddings, evidence.voices], axis=1, dtype=np.float16)
    save_array(array_path(folder, subset, recording.id), frames)
    save_array(_whitener_path(folder, subset, recording.id), evidence.whitener)
    return {"gain": gain, "grid": asdict(evidence.grid), "size": evidence.embeddings.shape[1]}


def _widened(halves: np.ndarray) -> np.ndarray:
    """numpy takes several times as long to turn float16 into float32."""
    return torch.from_numpy(halves).float().numpy()


class _FrameSet:
    """Some of a meeting's frames, kept as runs: as few as its turns."""

    def __init__(self, mask: np.ndarray) -> None:
        firsts, self._stops = runs(mask).T
        self._counts = np.cumsum(self._stops - firsts)

    def __len__(self) -> int:
        return int(self._counts[-1]) if len(self._counts) else 0

    def draw(self, rng: np.random.Generator, most: int) -> np.ndarray:
        """Consecutive members from a random one on, going round after the last."""
        places = (rng.integers(len(self)) + np.arange(min(most, len(self)))) % len(self)
        run = np.searchsorted(self._counts, places, side="right")
        return self._stops[run] - self._counts[run] + places


class Meeting:
    def __init__(self, source: StoredSet, recording: Recording, folder: Path, entry: dict[str, Any]) -> None:
        self._source, self._recording, self._gain = source, recording, np.float32(entry["gain"])
        self._path = array_path(folder, source.subset, recording.id)
        self._whitener_path = _whitener_path(folder, source.subset, recording.id)
        self.speakers, self.grid, self.size = (
            labels_of(recording.turns),
            FrameGrid(**entry["grid"]),
            entry["size"],
        )
        self.frames = len(ArrayFile(self._path))
        activity, labelled = self.labels(slice(0, self.frames))
        self.labelled = _FrameSet(labelled)
        self._clean = list(map(_FrameSet, cleanest_frames(activity).T))
        self.heard = [speaker for speaker, frames in enumerate(self._clean) if len(frames)]

    def labels(self, chunk: slice) -> tuple[np.ndarray, np.ndarray]:
        """(frames, speakers) booleans, and (frames,) ones for where they are known."""
        times = chunk.start * self.grid.step_seconds + self.grid.centres(chunk.stop - chunk.start)
        labelled = self._recording.labelled(times)
        return self._source.activity(self._recording, times) & labelled[:, None], labelled

    def outputs(self, chunk: slice) -> list[np.ndarray]:
        """The whitened embeddings, and the overlap detector's probabilities."""
        return np.split(_widened(ArrayFile(self._path)[chunk]), [self.size], axis=1)

    def whitener(self) -> np.ndarray:
        return np.array(open_array(self._whitener_path))

    def evidence(self) -> Evidence:
        embeddings, voices = self.outputs(slice(None))
        return Evidence(embeddings, voices, self.grid, self._recording.seconds, self.whitener())

    def signal(self, start: float = 0.0, end: float | None = None) -> Signal:
        if end is None:
            return Signal.from_file(self._recording.audio, self._source.extractor, level=True)
        excerpt = Signal(self._source.samples(self._recording, start, end), self._source.extractor)
        excerpt.gain = float(self._gain)
        return excerpt

    def draw_profiles(self, rng: np.random.Generator, speakers: list[int]) -> np.ndarray:
        """Each from a part of the speaker's clean frames, as a first pass that found only some would make it."""
        stored, profiles = ArrayFile(self._path).mapped(), []
        for speaker in speakers:
            count = self.grid.frames_in(float(np.exp(rng.uniform(*np.log(_PROFILE_SECONDS)))))
            profiles.append(_widened(stored[self._clean[speaker].draw(rng, count), : self.size]).mean(axis=0))
        return unit(np.array(profiles))
