"""The schema of the `osd`, `events` and `detect` sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from frametk.augment.settings import FeatureAugment, WaveformAugment
from frametk.frontend.settings import FrontendSettings
from frametk.training.settings import Training
from frametk.values import NonNegative, OneOf, Seconds, Share


@dataclass
class FrameLoss:
    output: Annotated[str, OneOf("auto", "softmax", "sigmoid")]
    balance: Annotated[str, OneOf("none", "class_weights", "downsample_background")]
    pos_weight: NonNegative


@dataclass
class Frames(Training):
    """A frame model: the overlap detector, or a classifier of sound events."""

    window_seconds: Seconds | None
    loss: FrameLoss
    augment: FeatureAugment
    waveform_augment: WaveformAugment | None
    pretrained_from: Path | None = None
    frontend: FrontendSettings | None = None
    most_dev_seconds: Seconds | None = None


@dataclass
class Detect:
    priors: dict[str, Any]
    threshold: Share | None
    smoothing_seconds: NonNegative | None
    min_duration_seconds: NonNegative | None
    merge_gap_seconds: NonNegative | None
    min_confidence: Share | None
    target_recall: Share | None
    target_precision: Share | None
    tune_for: Annotated[str, OneOf("frames", "sequences")] = "frames"
