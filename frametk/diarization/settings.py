"""The schema of the `diarize` and `score` sections. conf/diarize/default.yaml says what each key means."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from frametk.parts import Spec
from frametk.values import Between, Count, NonNegative, Seconds, Share

CLUSTERERS = ("centroid", "ahc", "spectral", "vbx")
Weight = Annotated[float, Between(0, 1000)]


@dataclass
class Analysis:
    """From the audio to frame embeddings and counts of voices. SOND trains on the result."""

    solo_speech_above: Share = 0.5
    solo_overlap_below: Share = 0.4
    wccn: bool = True
    wccn_neighbour_seconds: Seconds = 0.4
    wccn_half_trusted_seconds: Seconds = 40.0
    wccn_fully_trusted_seconds: Seconds = 200.0
    local_speakers: bool = False
    segment_seconds: Seconds = 1.5
    segment_speech_above: Share = 0.4
    change_above: Share = 0.3
    change_reach_seconds: Seconds = 0.1


@dataclass
class FirstPass:
    """From those to a profile for each speaker, apart from the clusterer's own settings."""

    segment_seconds: Seconds = 1.0
    shortest_segment_seconds: Seconds = 0.24
    faint_speech_above: Share = 0.2
    hidden_voice_above: Share = 0.7
    hidden_speech_share: Share = 0.04
    hidden_least_seconds: Seconds = 1.0
    wccn: bool = False


@dataclass
class Assignment:
    """From the profiles to each frame's speakers, where SOND does not do that."""

    window_seconds: Seconds = 0.7
    ridge: Annotated[float, Between(1e-3, 1000)] | None = None
    local_weight: Weight = 0.4
    local_temperature: Annotated[float, Between(1e-3, 1000)] = 0.05
    local_exclusion: Weight = 3.0


@dataclass
class Diarize:
    sond_passes: Count
    oracle_speech: bool
    oracle_speaker_count: bool
    speech_from: list[Path]
    first_pass_from: list[Path]
    clustering: Spec = field(default_factory=lambda: {"_target_": "centroid"})
    analysis: Analysis = field(default_factory=Analysis)
    first_pass: FirstPass = field(default_factory=FirstPass)
    assignment: Assignment = field(default_factory=Assignment)
    oracle_profiles: bool = False
    most_merge_gap_seconds: NonNegative = 0.0


@dataclass
class Score:
    collar_seconds: NonNegative
    skip_overlap: bool
