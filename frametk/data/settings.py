"""The schema of the `corpus` and `labels` sections."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from frametk.values import Between, Count, Natural, OneOf, Seconds


@dataclass
class Corpus:
    dir: Path | None
    script: str
    options: dict[str, Any]
    extra_speech: list[Path]
    references: Path | None
    noise_dir: Path | None
    noise_url: str | None
    rir_dir: Path | None
    rir_url: str | None
    dev_meetings: Path | None
    test_meetings: list[Path]
    exclude: list[str]
    encoding: str | None
    time_unit: Annotated[str, OneOf("seconds", "milliseconds", "samples")]
    channel: Count | None
    speaker_names: Annotated[str, OneOf("local", "global")] | None
    allow_shared_speakers: bool | None
    allow_commands: bool | None
    split_seed: Natural
    allow_model_labels: bool | None = None
    tier: str | None = None
    held_out_share: Annotated[float, Between(0, 0.5)] = 0.0


@dataclass
class Labels:
    method: Annotated[str, OneOf("centre", "majority")]
    vote_seconds: Seconds
    least_gap_seconds: Seconds | None = None


# The keys that say how any folder of labelled audio is read, and those that the training lists depend on.
READING_KEYS = (
    "corpus.encoding",
    "corpus.time_unit",
    "corpus.tier",
    "corpus.exclude",
    "corpus.channel",
    "corpus.speaker_names",
    "corpus.allow_shared_speakers",
    "corpus.allow_commands",
    "corpus.allow_model_labels",
)
CORPUS_KEYS = tuple(f"corpus.{field.name}" for field in fields(Corpus) if field.name != "test_meetings")
