"""A recipe's whole config. The defaults, and what each key means, are in conf/."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from frametk.data.settings import Corpus, Labels
from frametk.detection.settings import Detect, Frames
from frametk.diarization.settings import Diarize, Score
from frametk.diarization.sond.settings import PowerSetSize, Sond
from frametk.frontend.settings import Frontend
from frametk.report.settings import Report
from frametk.runtime import Runtime
from frametk.simulation.settings import Simulate, Voices
from frametk.speaker.settings import Identification, Speaker, Verification
from frametk.values import Between, Natural, NonNegative


@dataclass
class Config:
    """A recipe has the sections that its stages need, and None for the others."""

    name: str
    seed: Natural
    accumulation: Annotated[int, Between(1, 4096)] | None  # steps read it only through `train.accumulation`
    runtime: Runtime
    corpus: Corpus
    frontend: Frontend
    cmvn_file: Path | None
    start_from: Path | None
    start_from_lr_share: NonNegative
    labels: Labels
    detect: Detect
    report: Report
    voices: Voices | None = None
    simulate: Simulate | None = None
    power_set: PowerSetSize | None = None
    speaker: Speaker | None = None
    identification: Identification | None = None
    verification: Verification | None = None
    osd: Frames | None = None
    events: Frames | None = None
    sond: Sond | None = None
    diarize: Diarize | None = None
    score: Score | None = None
