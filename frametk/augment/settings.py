"""The schema of data augmentation."""

from dataclasses import dataclass
from typing import Annotated

from frametk.values import Between, Natural, NonNegative, Range, Share


@dataclass
class Acoustics:
    reverb_probability: Share
    rt60_seconds: Range
    direct_to_reverberant_db: Range
    noise_probability: Share
    snr_db: Range
    level_dbfs: Range


@dataclass
class FeatureAugment:
    time_masks: Natural
    time_mask_seconds: NonNegative
    frequency_masks: Natural
    frequency_mask_share: Share
    gain: NonNegative
    colour: NonNegative


@dataclass
class WaveformAugment:
    speeds: Range
    gain_db: NonNegative
    noise_probability: Share
    snr_db: Range
    mix_probability: Share


@dataclass
class SpecAugment:
    time_masks: Natural
    time_mask_seconds: NonNegative
    band_share: Annotated[float, Between(0, 0.9)]
