"""Each network of a packed model, and export.json, which says how to feed and read them."""

import dataclasses
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from frametk.audio import INT16_SCALE
from frametk.detection.classifier import Classifier
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.sond.funasr import FunasrSond
from frametk.export.graphs import Forward, write_graph
from frametk.files import write_json
from frametk.formats.cmvn import mean_and_scale
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.fbank import PREEMPHASIS
from frametk.frontend.settings import FbankSettings, as_dict
from frametk.models.frame_model import FrameModel
from frametk.models.network import Network
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs, SondNetwork
from frametk.packing.packed import PackedModel, SpeakerModel
from frametk.progress import say
from frametk.speaker.chunk_sincnet import ChunkSincNet
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.speaker.onnx_embedder import OnnxEmbedder
from frametk.timeline import FrameGrid

FORMAT_VERSION = 1
Entry = dict[str, Any]


def _front_end(extractor: FeatureExtractor) -> Entry | None:
    if extractor.is_waveform:
        return None
    entry = as_dict(extractor.settings) | {"cmvn": None}
    if isinstance(extractor.settings, FbankSettings):
        entry |= {"sample_scale": INT16_SCALE, "preemphasis": PREEMPHASIS}
    else:
        say(f"  its features come from {entry['_target_']}, which is named in export.json but not exported")
    if extractor.cmvn:
        mean, scale = mean_and_scale(extractor.cmvn.statistics)
        entry["cmvn"] = {"mean": mean.tolist(), "scale": scale.tolist()}
    return entry


def _timing(grid: FrameGrid, window: int, hop: int, stride: int) -> Entry:
    return {
        "window": window,
        "hop": hop,
        "stride": stride,
        "frame_step_seconds": grid.step_seconds,
        "first_frame_centre_seconds": grid.first_centre_seconds,
    }


def _frame_network(
    path: Path, model: FrameModel, forward: Forward, output: str, sizes: tuple[int, int] | None = None
) -> Entry:
    say(f"Exporting {path.name}")
    (window, hop), network = sizes or model.window_and_hop, model.network

    def examples(batch: int) -> dict[str, Tensor]:
        if model.extractor.is_waveform:
            return {"samples": 0.1 * torch.randn(batch, window)}
        return {"features": torch.randn(batch, window, model.extractor.size)}

    return write_graph(path, network, forward, examples, output) | {
        "sample_rate": model.extractor.sample_rate,
        **_timing(model.grid, window, hop, network.stride),
        "frontend": _front_end(model.extractor),
    }


def _classifier(path: Path, model: Classifier) -> Entry:
    def probabilities(network: Network, inputs: Tensor) -> Tensor:
        return model.activate(network(inputs))

    outputs = {"labels": model.labels, "exclusive": model.exclusive, "background": model.background}
    return _frame_network(path, model, probabilities, "probabilities") | outputs


def _embedder(path: Path, model: Embedder) -> Entry:
    if isinstance(model, OnnxEmbedder):
        path.write_bytes(model.content)
        return {
            "file": path.name,
            "format": model.toolkit,
            "floor": model.floor,
            "hop_seconds": model.hop_seconds,
            "sample_rate": model.extractor.sample_rate,
            "frontend": _front_end(model.extractor),
        }
    assert isinstance(model, NetworkEmbedder)
    if isinstance(model.network, ChunkSincNet):
        # Its chunks are independent, and a whole window's take gigabytes.
        sizes = model.network.shortest_input, model.network.stride
        return _frame_network(
            path, model, lambda net, chunks: net.embed(chunks)[:, None], "embeddings", sizes
        )
    return _frame_network(path, model, lambda network, inputs: network(inputs), "embeddings")


def _sond(path: Path, diarizer: Diarizer, voice_counts: int) -> Entry:
    say(f"Exporting {path.name}")
    model, grid, size = diarizer.sond, diarizer.embedder.grid, diarizer.embedder.size
    assert model
    window, slots = grid.frames_in(model.window_seconds), model.max_speakers

    def examples(batch: int) -> dict[str, Tensor]:
        return {
            "embeddings": torch.randn(batch, window, size),
            "voices": torch.rand(batch, window, voice_counts).cumprod(dim=2),
            "profiles": torch.randn(batch, slots, size),
            "present": torch.arange(slots) <= 2 * torch.arange(batch)[:, None],
        }

    def logits(
        network: SondNetwork, embeddings: Tensor, voices: Tensor, profiles: Tensor, present: Tensor
    ) -> Tensor:
        inputs = SondInputs(embeddings, voices, profiles, present, model.max_overlap)
        return (
            cast(FunasrSond, network).all_logits(inputs)
            if model.decoding == "funasr"
            else network.logits(inputs)
        )

    classes = [np.flatnonzero(members).tolist() for members in power_set(slots, model.max_overlap).members]
    return write_graph(path, model.network, logits, examples, "logits") | {
        **_timing(grid, window, round(model.hop_share * window), 1),
        "power_set": classes,
        "decoding": model.decoding,
        "detector_weight": model.detector_weight,
    }


@torch.random.fork_rng(devices=[])
def export_model(frames: PackedModel | None, speakers: SpeakerModel | None, folder: Path) -> None:
    """The parts of a model that is loaded on the CPU, into an empty folder."""
    torch.manual_seed(0)
    networks: Entry = {}
    decisions: Entry = {}
    if frames:
        name = "osd" if frames.counts_voices else "events"
        networks[name] = _classifier(folder / f"{name}.onnx", frames.classifier)
        decisions["detect"] = {
            label: dataclasses.asdict(rule) for label, rule in frames.decoder.rules.items()
        }
    if speakers:
        networks["speaker"] = _embedder(folder / "speaker.onnx", speakers.embedder)
        decisions["identify"] = {
            "pauses": dataclasses.asdict(speakers.pauses),
            "profiles": dict(zip(speakers.gallery.names, speakers.gallery.profiles.tolist(), strict=True)),
        }
    if frames and (diarizer := frames.diarizer):
        if second := diarizer.second_detector:
            entry = _classifier(folder / "second_osd.onnx", second.detector)
            networks["second_osd"] = entry | {"weights": second.weights}
        if diarizer.sond:
            networks["sond"] = _sond(folder / "sond.onnx", diarizer, len(frames.classifier.labels))
            if (encoder := diarizer.sond.network.encoder) and isinstance(diarizer.embedder, NetworkEmbedder):
                encoding = dataclasses.replace(diarizer.embedder, network=encoder)
                networks["sond_encoder"] = _embedder(folder / "sond_encoder.onnx", encoding)
        decisions["diarize"] = dataclasses.asdict(diarizer.decisions)
    about = {
        "format_version": FORMAT_VERSION,
        "frametk_version": version("frametk"),
        "levelled": bool(speakers or (frames and frames.counts_voices)),
    }
    write_json(folder / "export.json", about | {"networks": networks} | decisions)
