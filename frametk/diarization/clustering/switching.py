"""Another clusterer in a model that is already packed."""

from dataclasses import replace

from frametk.diarization.clustering.base import build_clusterer
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.settings import CLUSTERERS
from frametk.errors import UserError


def with_clusterer(diarizer: Diarizer, name: str) -> Diarizer:
    """The packed clusterer keeps its tuned threshold, and any other takes its usual one."""
    if name not in CLUSTERERS:
        raise UserError(f"There is no clusterer '{name}'. Give one of {', '.join(CLUSTERERS)}.")
    if name == diarizer.clusterer.spec["_target_"]:
        return diarizer
    clusterer = build_clusterer({"_target_": name})
    decisions = replace(diarizer.decisions, merge_threshold=clusterer.threshold)
    return replace(diarizer, clusterer=clusterer, decisions=decisions)
