"""What diarizing one recording gives: turns with confidences, figures for each speaker, and any words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from frametk.formats.cues import Cue
from frametk.speaker.voiceprint import Voiceprint
from frametk.timeline import FrameGrid, Turn, clip_turns, spans_with_voices, total_seconds


class Frames(NamedTuple):
    times: np.ndarray  # (frames,) centres in seconds
    probabilities: np.ndarray  # (frames, labels)
    labels: list[str]


class Match(NamedTuple):
    name: str
    score: float  # a cosine
    needed: float  # the cosine from which the name is given


class Speaker(NamedTuple):
    seconds: float  # of talk
    turns: int
    overlap_seconds: float  # of that talk, while somebody else talks too
    embedding: np.ndarray  # (size,) unit vector
    voiceprint: Voiceprint | None = None
    enrolled: Match | None = None  # the closest such person, whether or not close enough
    linked: Match | None = None  # the closest speaker of the same name in another recording

    @classmethod
    def of(cls, own: Sequence[Turn], everybody: Sequence[Turn], embedding: np.ndarray) -> "Speaker":
        overlapped = clip_turns(own, spans_with_voices(everybody, 2))
        return cls(total_seconds(own), len(own), total_seconds(overlapped), embedding.astype(np.float32))


@dataclass(frozen=True)
class Diarization:
    turns: list[Turn]
    seconds: float  # of the recording
    frames: Frames
    confidences: list[float]  # of each turn, from 0 to 1
    speakers: dict[str, Speaker]  # in the order in which they first speak
    cues: list[Cue] | None = None  # of a transcript
    enrolled: list[str] = field(default_factory=list)  # the names that were sought

    def renamed(self, names: Mapping[str, str]) -> "Diarization":
        def new(name: str) -> str:
            return names.get(name, name)

        return replace(
            self,
            turns=[turn._replace(label=new(turn.label)) for turn in self.turns],
            frames=self.frames._replace(labels=list(map(new, self.frames.labels))),
            speakers={new(name): speaker for name, speaker in self.speakers.items()},
            cues=self.cues and [cue._replace(speaker=new(cue.speaker)) for cue in self.cues],
        )


def turn_confidences(
    turns: Sequence[Turn], grid: FrameGrid, confidence: np.ndarray, names: Sequence[str]
) -> list[float]:
    """The mean over each turn of (frames, speakers) `confidence`."""
    columns = dict(zip(names, confidence.T, strict=True))
    firsts = grid.nearest(np.array([turn.start + grid.step_seconds / 2 for turn in turns]), len(confidence))
    return [
        float(columns[turn.label][first : max(grid.frames_before(turn.end), first + 1)].mean())
        for turn, first in zip(turns, firsts, strict=True)
    ]
