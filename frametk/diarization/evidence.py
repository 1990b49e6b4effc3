"""What the networks say about a recording: frame embeddings, speech activity (VAD) and overlap (OSD)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from frametk.diarization.local_speakers import LocalSpeakers
from frametk.diarization.settings import Analysis
from frametk.timeline import FrameGrid, Turn, labels_of, runs


@dataclass(frozen=True)
class Evidence:
    embeddings: np.ndarray  # (frames, size); a stretch's embedding is the mean of its frames
    voices: np.ndarray  # (frames, k): the probabilities of at least 1, 2, ... k voices
    grid: FrameGrid
    seconds: float
    whitener: np.ndarray  # (size, size): the WCCN matrix by which the embedder's outputs were multiplied
    encoded: np.ndarray | None = None  # what a SOND with its own speech encoder hears; only SOND reads it
    local_speakers: LocalSpeakers | None = None
    settings: Analysis = field(default_factory=Analysis)
    given_speech: np.ndarray | None = None  # (frames,) booleans, if somebody has said where speech is

    @property
    def one_voice(self) -> np.ndarray:
        return one_voice(self.voices, self.settings)

    def activity(self, turns: Sequence[Turn]) -> np.ndarray:
        """(frames, speakers) booleans."""
        return self.grid.activity(turns, labels_of(turns), len(self.voices))

    def with_speech(self, turns: Sequence[Turn]) -> "Evidence":
        voices = with_speech(self.voices, self.grid, turns)
        return replace(self, voices=voices, given_speech=voices[:, 0] > 0)


def one_voice(voices: np.ndarray, settings: Analysis) -> np.ndarray:
    """(frames,) booleans: where one person talks alone, erring on the side of caution."""
    return (voices[:, 0] > settings.solo_speech_above) & (voices[:, 1] < settings.solo_overlap_below)


def with_speech(voices: np.ndarray, grid: FrameGrid, turns: Sequence[Turn]) -> np.ndarray:
    """With speech exactly where any of the turns is, whatever the detector heard."""
    voices = voices.copy()
    voices[:, 0] = 1
    return voices * grid.activity(turns, labels_of(turns), len(voices)).any(axis=1, keepdims=True)


def speech_segments(
    voices: np.ndarray, grid: FrameGrid, local: LocalSpeakers | None, settings: Analysis
) -> np.ndarray:
    """(segments, 2) seconds: all speech, cut where overlap starts or ends or the speaker changes, then evenly."""
    speech, overlap = (
        voices[:, 0] > settings.segment_speech_above,
        voices[:, 1] >= settings.solo_overlap_below,
    )
    cuts = np.zeros(0, int)
    if local:
        change = local.changes(settings.change_reach_seconds, len(voices))
        cuts = np.array([a + change[a:b].argmax() for a, b in runs(change > settings.change_above)], int)
    margin, size = grid.frames_in(settings.change_reach_seconds), settings.segment_seconds / grid.step_seconds
    spans: list[tuple[float, float]] = []
    for first, stop in sorted([*runs(speech & ~overlap).tolist(), *runs(speech & overlap).tolist()]):
        inside = cuts[slice(*np.searchsorted(cuts, [first + margin + 1, stop - margin]))]
        for a, b in itertools.pairwise([first, *inside, stop]):
            spans += itertools.pairwise(np.linspace(a, b, max(1, round((b - a) / size)) + 1))
    return grid.starts(np.reshape(spans, (-1, 2)))
