"""The schema of the `sond` and `power_set` sections."""

from dataclasses import dataclass
from typing import Annotated, Literal

from frametk.augment.settings import FeatureAugment
from frametk.training.settings import Training
from frametk.values import Between, Natural, NonNegative, Share

Decoding = Literal["average", "funasr"]


@dataclass
class PowerSetSize:
    max_speakers: Annotated[int, Between(1, 32)]
    max_overlap: Annotated[int, Between(1, 6)]


@dataclass
class Sond(Training):
    unfrozen_steps: Natural
    unfrozen_lr_share: NonNegative
    absent_speakers: Natural
    shuffle_speakers: bool
    profile_noise: NonNegative
    profile_blend_probability: Share
    profile_split_probability: Share
    profile_merge_probability: Share
    spec_augment: FeatureAugment | None
    decoding: Decoding = "average"
    detector_weight: Share = 0.0
