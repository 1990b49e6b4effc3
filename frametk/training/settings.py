"""The schema of a model's `optim` and `train` sections."""

from dataclasses import dataclass
from typing import Annotated

from frametk.values import Between, Count, Natural, NonNegative, OneOf, Seconds, Share


@dataclass
class Optim:
    name: Annotated[str, OneOf("muon", "adamw")]
    lr: NonNegative
    weight_decay: NonNegative
    warmup_share: Share
    clip_norm: Annotated[float, Between(1e-6)]


@dataclass
class Train:
    steps: Natural
    batch_size: Count
    chunk_seconds: Seconds
    evaluations: Count
    patience: Count
    accumulation: Annotated[int, Between(1, 4096)] | None
    average_best: Count | None
