"""The schema of the `corpus` section."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from frametk.settings.values import Natural, OneOf


@dataclass
class Corpus:
    dir: Path | None
    script: str
    options: dict[str, Any]
    extra_speech: list[Path]
    noise_dir: Path | None
    dev_meetings: Path | None
    test_meetings: list[Path]
    exclude: list[str]
    encoding: str | None
    time_unit: Annotated[str, OneOf("seconds", "milliseconds", "samples")]
    split_seed: Natural


# The keys that say how any folder of labelled audio is read, and those that the training lists depend on.
READING_KEYS = ("corpus.encoding", "corpus.time_unit", "corpus.exclude")
CORPUS_KEYS = tuple(f"corpus.{field.name}" for field in fields(Corpus) if field.name != "test_meetings")
