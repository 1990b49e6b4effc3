"""The meetings that SOND learns from: their evidence stays on disk, so that memory does not follow the corpus."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from frametk.data.arrays import array_path, open_array, save_array
from frametk.data.corpus import Recording
from frametk.data.levels import level_gain
from frametk.inference.embedder import Embedder, unit
from frametk.inference.evidence import Evidence
from frametk.inference.frame_model import Classifier, Signal
from frametk.inference.profiles import cleanest_frames
from frametk.tasks.chunks import StoredSet
from frametk.timeline import FrameGrid, labels_of

_PROFILE_SECONDS = (2.0, 60.0)  # of speech in a training profile, drawn evenly on a log scale


def _whitener_path(folder: Path, subset: str, recording: str) -> Path:
    return array_path(folder / "whiteners", subset, recording)


def store_evidence(
    signal: Signal, embedder: Embedder, osd: Classifier, folder: Path, subset: str, recording: str
) -> dict[str, Any]:
    """Returns the entry that `Meeting` needs."""
    gain = level_gain(signal.samples, signal.extractor.sample_rate)
    signal = Signal(signal.samples * np.float32(gain), signal.extractor)
    evidence = Evidence.gather(signal, embedder, osd(signal), osd.grid)
    frames = np.concatenate([evidence.embeddings, evidence.voices], axis=1)
    save_array(array_path(folder, subset, recording), frames.astype(np.float16))
    save_array(_whitener_path(folder, subset, recording), evidence.whitener)
    return {"gain": gain, "grid": asdict(evidence.grid)}


class Meeting:
    def __init__(self, source: StoredSet, recording: Recording, folder: Path, entry: dict[str, Any]) -> None:
        self._source, self._recording, self._gain = source, recording, np.float32(entry["gain"])
        self._path = array_path(folder, source.subset, recording.id)
        self._whitener_path = _whitener_path(folder, source.subset, recording.id)
        self.speakers, self.grid = labels_of(recording.turns), FrameGrid(**entry["grid"])
        self.frames = len(open_array(self._path))
        times = self.grid.centres(self.frames)
        self.labelled = source.labelled(recording, times)
        self.activity = source.activity(recording, times) & self.labelled[:, None]
        self.clean = [cleanest_frames(self.activity, speaker) for speaker in range(len(self.speakers))]
        self.heard = [speaker for speaker, frames in enumerate(self.clean) if len(frames)]

    def evidence(self, frames: slice = slice(None)) -> Evidence:
        whitener = np.array(open_array(self._whitener_path))
        stored = np.asarray(open_array(self._path)[frames]).astype(np.float32)
        embeddings, voices = np.split(stored, [len(whitener)], axis=1)
        return Evidence(embeddings, voices, self.grid, self._recording.seconds, whitener)

    def signal(self, start: float = 0.0, end: float | None = None) -> Signal:
        return Signal(self._source.samples(self._recording, start, end) * self._gain, self._source.extractor)

    def draw_profiles(self, rng: np.random.Generator, speakers: list[int], size: int) -> np.ndarray:
        """Each from a part of the speaker's clean frames, as a first pass that found only some would make it."""
        stored, profiles = np.asarray(open_array(self._path)), []
        for clean in (self.clean[speaker] for speaker in speakers):
            count = self.grid.frames_in(float(np.exp(rng.uniform(*np.log(_PROFILE_SECONDS)))))
            chosen = np.roll(clean, rng.integers(len(clean)))[:count]
            profiles.append(stored[chosen, :size].mean(axis=0, dtype=np.float32))
        return unit(np.array(profiles))
