"""The settings that every recipe has. Each workflow adds its own sections; conf/ has the defaults and meanings."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from frametk.data.settings import Corpus, Labels
from frametk.detection.settings import Detect
from frametk.frontend.settings import FrontendSettings
from frametk.report.settings import Report
from frametk.runtime import Runtime
from frametk.values import Between, Natural, NonNegative


@dataclass(kw_only=True)
class Config:
    """A key that is added to any section needs a default that keeps results as they were, and never changes.

    Copied YAML files then still work, and a key at that default makes no stored step stale.
    """

    workflow: str
    name: str
    seed: Natural
    accumulation: Annotated[int, Between(1, 4096)] | None  # steps read it only through `train.accumulation`
    runtime: Runtime
    corpus: Corpus
    frontend: FrontendSettings
    cmvn_file: Path | None
    start_from: Path | None
    start_from_lr_share: NonNegative
    labels: Labels
    detect: Detect
    report: Report
    fit: bool = True
    # The keys that the user left to the corpus, each with its value until then. Filled in while composing.
    open_keys: dict[str, Any] = field(default_factory=dict)
