"""The ready model `pretrained`: segmentation-3.0, CAM++ and a small detector of our own, without SOND.

docs/models.md says how its settings were chosen.
"""

from pathlib import Path

import torch

from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.decoding import EventDecoder, Rule
from frametk.diarization.clustering.base import build_clusterer
from frametk.diarization.decoding import Decisions
from frametk.diarization.pipeline import Diarizer, SecondDetector
from frametk.diarization.settings import Analysis, Assignment, FirstPass
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import waveform_at
from frametk.models.hub import SEGMENTATION
from frametk.models.network import Shape, build_network, place
from frametk.packing.packed import PackedModel
from frametk.speaker.onnx_embedder import OnnxEmbedder

_DECISIONS = Decisions(
    "clustering_osd",
    merge_threshold=0.2,
    speech_threshold=0.45,
    overlap_threshold=0.35,
    merge_gap_seconds=0.33,
    min_duration_seconds=0.15,
    enrolled_threshold=0.63,
)


def assemble(detector_file: Path, embedder_file: Path, second: Path, device: torch.device) -> PackedModel:
    extractor = FeatureExtractor(waveform_at(16000))
    with torch.random.fork_rng(devices=[]):
        spec = {"_target_": "segmentation", "repository": SEGMENTATION.repository}
        network = build_network(spec, Shape.of(extractor, len(OVERLAP_LABELS)))
    network.load_pretrained(detector_file)
    detector = Classifier(
        place(network, device).eval(), extractor, 10.0, list(OVERLAP_LABELS), False, True, overlap_seconds=2.5
    )
    ours = Classifier.load(second / "frames", FeatureExtractor.load(second), device, trust_code=False)
    diarizer = Diarizer(
        detector,
        OnnxEmbedder(embedder_file, None, device),
        # A call has little overlap, and yet is a conversation.
        build_clusterer({"_target_": "centroid", "conversation_overlap_share": 0.0}),
        decisions=_DECISIONS,
        first_pass=FirstPass(segment_seconds=1.5, shortest_segment_seconds=0.4),
        # A segment's frames share one embedding, so they show nothing of how a voice varies.
        analysis=Analysis(wccn=False, local_speakers=True),
        assignment=Assignment(ridge=0.5),
        second_detector=SecondDetector(ours, [0.15, 0.4, 0.4]),
    )
    rules = {
        "speech": Rule(threshold=_DECISIONS.speech_threshold),
        "overlap": Rule(threshold=_DECISIONS.overlap_threshold),
    }
    return PackedModel(detector, EventDecoder(detector.labels, rules, exclusive=False), diarizer)
