"""The schema of data augmentation, for every model and for simulated meetings. See docs/training.md.

Any key may be null, which switches its effect off or gives a range its usual value.
"""

from dataclasses import dataclass
from typing import Annotated

from frametk.values import Between, Natural, NonNegative, Range, Share


@dataclass
class Acoustics:
    """How a sound is recorded: a room impulse response (RIR), a channel, additive noise, a line and a level."""

    reverb_probability: Share | None = None
    rt60_seconds: Range | None = None
    direct_to_reverberant_db: Range | None = None
    channel_probability: Share | None = None
    noise_probability: Share | None = None
    snr_db: Range | None = None
    level_dbfs: Range | None = None
    suppression_probability: Share | None = None
    telephone_probability: Share | None = None
    low_pass_probability: Share | None = None


@dataclass
class WaveformAugment(Acoustics):
    """Adds what happens to the sources first. The simulator and the speaker task do that for each voice."""

    speeds: Range | None = None
    gain_db: NonNegative | None = None
    mix_probability: Share | None = None


@dataclass
class FeatureAugment:
    """SpecAugment's masks, and gain and channel as they look in a log spectrum."""

    time_masks: Natural | None = None
    time_mask_seconds: NonNegative | None = None
    frequency_masks: Natural | None = None
    frequency_mask_share: Share | None = None
    band_share: Annotated[float, Between(0, 0.9)] | None = None
    gain: NonNegative | None = None
    colour: NonNegative | None = None
