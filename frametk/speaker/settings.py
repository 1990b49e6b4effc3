"""The schema of the `speaker`, `identification` and `verification` sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from frametk.augment.settings import Acoustics, FeatureAugment
from frametk.frontend.settings import FrontendSettings
from frametk.training.settings import Training
from frametk.values import Between, NonNegative, Share, Speed


@dataclass
class Speaker(Training):
    from_: Path | None  # `from` in YAML and on the command line
    hub: str | None
    onnx_hop_seconds: Annotated[float, Between(0.04, 1.5)] | None
    speeds: list[Speed]
    margin: Share
    scale: NonNegative
    overlap_probability: Share
    acoustics: Acoustics
    augment: FeatureAugment
    frontend: FrontendSettings | None = None

    @property
    def is_given(self) -> bool:
        """Whether stage 5 takes a ready embedder, and trains none."""
        return bool(self.from_ or self.hub)


@dataclass
class Identification:
    dev_share: Annotated[float, Between(0, 0.4)]
    test_share: Annotated[float, Between(0, 0.5)]
    chunk_seconds: Annotated[float, Between(0.05, 10)]


@dataclass
class Verification:
    trials: Path | None
    window_seconds: Annotated[float, Between(0.05, 60)]
    windows_per_speaker: Annotated[int, Between(2, 100)]
    max_speakers: Annotated[int, Between(2, 200)]
