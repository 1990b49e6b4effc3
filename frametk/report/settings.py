"""The schema of the `report` section."""

from dataclasses import dataclass


@dataclass
class Report:
    clips: bool
    tolerance_seconds: float | None = None
