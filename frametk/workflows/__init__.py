"""What a recipe does. Each workflow's module lists its settings, steps, checks and results."""

from collections.abc import Mapping
from typing import Any

from frametk.errors import UserError

NAMES = ("diarization", "overlap", "events", "speaker")
TRAINED_STEPS = ("speaker", "frames", "sond")
# Recipes that were copied from version 0.1 name no workflow, and each has one of these sections.
_UNNAMED = {"identification": "speaker", "events": "events", "diarize": "diarization"}


def name_in(settings: Mapping[str, Any]) -> str:
    name = settings.get("workflow") or next((_UNNAMED[key] for key in _UNNAMED if settings.get(key)), "null")
    if name not in NAMES:
        raise UserError(
            f"workflow is {name}, but must be one of {', '.join(NAMES)}. Set it in conf/config.yaml."
        )
    return name
