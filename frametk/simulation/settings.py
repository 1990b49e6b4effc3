"""The schema of the `voices` and `simulate` sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from frametk.augment.settings import Acoustics
from frametk.values import Between, Count, NonNegative, Range, Share


@dataclass
class Voices:
    trim_below_db: NonNegative
    longest_pause_seconds: NonNegative
    held_out_share: Annotated[float, Between(0, 0.5)]
    shortest_seconds: NonNegative = 0.0
    least_voicing: Share = 0.0
    keep_pauses: bool = False


@dataclass
class Simulate:
    train_meetings: Count
    held_out_meetings: Count
    dev_meetings: Count
    test_meetings: Count
    meeting_seconds: Annotated[float, Between(5, 3600)]
    min_speakers: Count
    max_speakers: Count
    turn_patterns: list[Path]
    lively_share: Share
    clatter_share: Share
    speeds: Range
    speaker_gain_db: NonNegative
    turn_gain_db: NonNegative
    acoustics: Acoustics
    call_share: Share | None = None
    next_door_share: Share | None = None
    longest_silence_seconds: NonNegative | None = None
    longest_fade_seconds: Annotated[float, Between(0.005, 1)] | None = None
