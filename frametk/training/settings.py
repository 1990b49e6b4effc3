"""The schema of what every trained model has. docs/training.md explains the keys."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from frametk.parts import Spec
from frametk.values import Between, Count, Natural, NonNegative, OneOf, Seconds, Share


@dataclass
class Optim:
    name: Annotated[str, OneOf("muon", "adamw")]
    lr: NonNegative
    weight_decay: NonNegative
    warmup_share: Share
    clip_norm: Annotated[float, Between(1e-6)]
    optimizer: Spec | None = None
    schedule: Spec | None = None
    lr_shares: dict[str, Any] | None = None  # by prefix; a dotted prefix may come as nested keys


@dataclass
class Train:
    steps: Natural
    batch_size: Count
    chunk_seconds: Seconds
    evaluations: Count
    patience: Count
    accumulation: Annotated[int, Between(1, 4096)] | None
    average_best: Count | None


@dataclass
class Training:
    model: Spec
    optim: Optim
    train: Train
    criterion: Spec | None = field(default=None, kw_only=True)
