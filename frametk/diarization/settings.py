"""The schema of the `diarize` and `score` sections."""

from dataclasses import dataclass
from pathlib import Path

from frametk.values import Count, NonNegative


@dataclass
class Diarize:
    sond_passes: Count
    oracle_speech: bool
    oracle_speaker_count: bool
    speech_from: list[Path]
    first_pass_from: list[Path]


@dataclass
class Score:
    collar_seconds: NonNegative
    skip_overlap: bool
