"""A diarizer's part of a packed model."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from frametk import parts
from frametk.detection.classifier import Classifier
from frametk.diarization.clustering.base import build_clusterer
from frametk.diarization.decoding import Decisions
from frametk.diarization.pipeline import Diarizer, SecondDetector
from frametk.diarization.settings import Analysis, Assignment, FirstPass
from frametk.diarization.sond.model import SondModel
from frametk.frontend.extractor import FeatureExtractor
from frametk.speaker.stored import load_embedder
from frametk.validation import checked
from frametk.values import Share


@dataclass
class _Pipeline:
    """The entry `pipeline` of model.json. Format 3 had none, and ran with these defaults."""

    clustering: parts.Spec = field(default_factory=lambda: {"_target_": "centroid"})
    has_sond: bool = True
    analysis: Analysis = field(default_factory=Analysis)
    first_pass: FirstPass = field(default_factory=FirstPass)
    assignment: Assignment = field(default_factory=Assignment)
    second_detector_weights: list[Share] | None = None


def save_diarizer(diarizer: Diarizer, folder: Path) -> dict[str, Any]:
    """All but its detector. Returns its entries for model.json."""
    diarizer.embedder.save(folder / "speaker")
    if diarizer.sond:
        diarizer.sond.save(folder / "sond")
    if second := diarizer.second_detector:
        second.detector.extractor.save(folder / "second_detector")
        second.detector.save(folder / "second_detector")
    settings = diarizer.analysis, diarizer.first_pass, diarizer.assignment
    pipeline = _Pipeline(
        diarizer.clusterer.spec, diarizer.sond is not None, *settings, second.weights if second else None
    )
    return {"diarize": asdict(diarizer.decisions), "pipeline": asdict(pipeline)}


def load_diarizer(
    folder: Path, manifest: dict[str, Any], detector: Classifier, device: torch.device, trust_code: bool
) -> Diarizer:
    place = folder / "model.json"
    decisions = checked(manifest.get("diarize"), Decisions, f"{place}: diarize")
    stored = checked(manifest.get("pipeline", {}), _Pipeline, f"{place}: pipeline")
    checked(stored.clustering.get("_target_"), str, f"{place}: pipeline.clustering._target_")
    parts.require_trust(stored.clustering, folder, trust_code)
    second = None
    if weights := stored.second_detector_weights:
        own = folder / "second_detector"
        second = SecondDetector(
            Classifier.load(own, FeatureExtractor.load(own, trust_code), device, trust_code), weights
        )
    return Diarizer(
        detector,
        load_embedder(folder / "speaker", device, trust_code),
        build_clusterer(stored.clustering, f"{place}: pipeline.clustering"),
        SondModel.load(folder / "sond", device, trust_code) if stored.has_sond else None,
        decisions,
        stored.analysis,
        stored.first_pass,
        stored.assignment,
        second,
    )
