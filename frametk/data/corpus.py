"""What a corpus script hands over: single-speaker utterances, labelled recordings, or both."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from frametk.data.findings import Findings
from frametk.errors import UserError
from frametk.formats.annotations import Kind
from frametk.formats.ledger import ModelLabels
from frametk.frontend.settings import FrontendSettings
from frametk.timeline import Span, Turn, clip_turns, total_seconds

SPLITS = ("train", "dev", "test")
EVALUATION_SHARE = 0.1  # of a corpus without splits, for each of dev and test


@dataclass(frozen=True, slots=True)
class Utterance:
    """One speaker's speech, from `start` to `end` seconds of a file. None is the end of the file."""

    id: str
    speaker: str
    audio: Path
    start: float = 0.0
    end: float | None = None

    @property
    def seconds(self) -> float:
        assert self.end is not None, "stage 1 fills in the end"
        return self.end - self.start


@dataclass(frozen=True)
class Recording:
    """A whole audio file with its turns or events. Stage 1 measures `seconds`."""

    id: str
    audio: Path
    turns: Sequence[Turn]
    seconds: float = 0.0
    regions: Sequence[Span] | None = None  # the labelled stretches, from a UEM; None is all of it

    @property
    def labelled_seconds(self) -> float:
        return self.seconds if self.regions is None else total_seconds(self.regions)

    @property
    def labelled_turns(self) -> Sequence[Turn]:
        """`turns` are kept whole, since a cut would be a new boundary for a collar."""
        return self.turns if self.regions is None else list(clip_turns(self.turns, self.regions))

    def labelled(self, seconds: np.ndarray) -> np.ndarray:
        """For each time, whether the labels cover it. Times past the audio count as its last instant."""
        if self.regions is None:
            return np.ones(len(seconds), dtype=bool)
        within = np.clip(seconds, 0, np.nextafter(self.seconds, 0))
        return np.searchsorted(np.ravel(self.regions), within, side="right") % 2 == 1


@dataclass(frozen=True)
class Reading:
    """How to read a corpus: mostly the keys of `corpus`, and somewhere to report what is wrong."""

    kind: Kind = "speakers"
    encoding: str | None = None
    time_unit: str = "seconds"
    exclude: Collection[str] = ()
    split_seed: int = 0
    frontend: FrontendSettings | None = None  # whose frames the rows of ready label arrays are
    channel: int | None = None
    speaker_names: str | None = None
    allow_commands: bool = False
    allow_shared_speakers: bool = False
    not_speech: re.Pattern[str] | None = None  # the texts in a speaker's TextGrid tier that are no turn
    references: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    downloads: Path = Path("downloads")
    out: Path = Path()  # the step's folder, for audio that has to be decoded
    jobs: int = 1
    findings: Findings = field(default_factory=Findings)
    allow_model_labels: bool = False
    model_labels: ModelLabels = field(default_factory=ModelLabels)
    tier: str | None = None

    def copy_path(self, *source: object) -> Path:
        """Where decoded audio goes. It is named after its source, so that one sound in two splits is one file."""
        name = hashlib.sha256(os.fsencode(" ".join(map(str, source)))).hexdigest()[:20]
        return self.out / "audio" / f"{name}.wav"


@dataclass
class Contents:
    """All are keyed by split. Given only recordings, stage 1 draws a missing dev or test from train."""

    speech: dict[str, list[Utterance]] = field(default_factory=dict)
    recordings: dict[str, list[Recording]] = field(default_factory=dict)
    # For closed-set identification: dev and test utterances of the training speakers.
    known_speech: dict[str, list[Utterance]] = field(default_factory=dict)


def split_names(names: Iterable[str], what: str, seed: int, at_least: int = 1) -> dict[str, str]:
    """The seeded rule for a corpus without splits: each name's split, with `at_least` names in each."""
    ordered = sorted(set(names))
    if len(ordered) < 3 * at_least:
        raise UserError(
            f"Found {len(ordered)} {what}, but train, dev and test need {3 * at_least}. Add more."
        )
    size = max(at_least, round(EVALUATION_SHARE * len(ordered)))
    splits = ["dev"] * size + ["test"] * size + ["train"] * (len(ordered) - 2 * size)
    return {
        name: splits[i]
        for name, i in zip(ordered, np.random.default_rng(seed).permutation(len(ordered)), strict=True)
    }


def split_by_speaker(utterances: Sequence[Utterance], seed: int) -> dict[str, list[Utterance]]:
    split_of = split_names((utterance.speaker for utterance in utterances), "speakers", seed, at_least=2)
    return {split: [u for u in utterances if split_of[u.speaker] == split] for split in SPLITS}
