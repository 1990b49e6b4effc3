"""Tiny packed models with random weights, and audio that makes their outputs vary."""

import numpy as np
import torch
from support import RATE, frontend_settings

from frametk.detection.classifier import Classifier
from frametk.detection.decoding import CurvePoint, EventDecoder, Rule
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.sond.model import SondModel
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.network import Shape, build_network
from frametk.packing.packed import PackedModel, SpeakerModel
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.gallery import Gallery

CONVNET = {"_target_": "convnet", "stem": [[4, 2, 2]], "channels": 8, "dilations": [2]}
EMBEDDER = CONVNET | {"embedding_size": 8}
COMPACT_SOND = {
    "_target_": "compact_sond",
    "channels": 8,
    "dilations": [2, 1, 1],
    "cosine_frames": [1, 5],
    "gated_frames": 5,
}


def bursts(seconds, rate=RATE, seed=0):
    """Tones of many pitches, levels and lengths over faint noise, as 16-bit samples."""
    rng = np.random.default_rng(seed)
    samples, first = 0.003 * rng.normal(size=round(seconds * rate)), 0
    while first < len(samples):
        tone = samples[first : first + round(rng.uniform(0.1, 0.7) * rate)]
        tone += rng.uniform(0.05, 0.4) * np.sin(
            rng.uniform(200, 3000) * 2 * np.pi / rate * np.arange(len(tone))
        )
        first += len(tone) + round(rng.uniform(0.05, 0.4) * rate)
    return np.round(samples * 32768).astype(np.int16)


_SOUND = bursts(4).astype(np.float32) / 32768


def extractor_with(**changes):
    settings = frontend_settings(**{"num_mel_bins": 16} | changes)
    return FeatureExtractor(settings, Cmvn.of(FeatureExtractor(settings)(_SOUND).numpy()))


def network_of(spec, extractor, outputs=0):
    """No weight or statistic keeps its starting value, since a zero or a one can hide a fault."""
    torch.manual_seed(0)
    network = build_network(spec, Shape.of(extractor, outputs)).eval()
    for name, values in network.state_dict().items():
        if name.endswith("running_var"):
            values.uniform_(0.5, 2)
        elif values.is_floating_point() and values.min() == values.max():
            values.add_(0.3 * torch.randn_like(values))
    return network


def _classifier(spec, extractor, labels, exclusive):
    network = network_of(spec, extractor, len(labels) + exclusive)
    model = Classifier(network, extractor, 2.0, labels, exclusive, background=True)
    if len(network.head.bias) == network.outputs:  # spread the logits, so that every label comes and goes
        with torch.no_grad():
            logits = network(model.inputs(Signal(_SOUND, extractor, level="speech" in labels))[None])[0]
            scale = 2 / logits.std(dim=0)
            network.head.weight.mul_(scale[:, None])
            network.head.bias.sub_(logits.mean(dim=0)).mul_(scale)
    return model


def _decoder(classifier, reported):
    curves = {label: [CurvePoint(0.5, 0.9, 0.8, 0.85)] for label in reported}
    return EventDecoder(classifier.labels, dict.fromkeys(reported, Rule()), classifier.exclusive, curves)


def _saved(model, folder):
    model.save(folder)
    return folder


def pack_events(folder, spec=CONVNET, exclusive=True, **frontend):
    classifier = _classifier(spec, extractor_with(**frontend), ["beep", "hum"], exclusive)
    return _saved(PackedModel(classifier, _decoder(classifier, classifier.labels)), folder)


def _embedder(spec):
    extractor = extractor_with()
    return NetworkEmbedder(network_of(spec, extractor), extractor, 2.0)


def pack_speakers(folder, spec=EMBEDDER, **more):
    embedder = _embedder(spec)
    people = Gallery.of(dict(zip("AB", np.eye(2, embedder.size), strict=True)), embedder.size)
    return _saved(SpeakerModel(embedder, people, **more), folder)


def pack_diarizer(folder, detector=CONVNET, embedder=EMBEDDER, sond=COMPACT_SOND):
    """`embedder` is a network's spec, or an embedder."""
    classifier = _classifier(detector, extractor_with(), ["speech", "overlap", "three_voices"], False)
    embedder = _embedder(embedder) if isinstance(embedder, dict) else embedder
    diarizer = Diarizer(
        classifier, embedder, sond=sond and SondModel(network_of(sond, embedder.extractor, 3), 2.0, 4, 2)
    )
    return _saved(PackedModel(classifier, _decoder(classifier, ["speech", "overlap"]), diarizer), folder)
