"""A packed model: one folder of JSON, text and safetensors that runs without its recipe."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from frametk.audio import read_audio
from frametk.data.levels import levelled
from frametk.errors import UserError
from frametk.files import read_versioned_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.diarization import Decisions
from frametk.inference.embedder import Embedder, NetworkEmbedder
from frametk.inference.events import EventDecoder
from frametk.inference.evidence import Evidence
from frametk.inference.frame_model import Classifier, Signal
from frametk.inference.gallery import Gallery
from frametk.inference.onnx_embedder import OnnxEmbedder
from frametk.inference.sond import SondModel
from frametk.timeline import FrameGrid

FORMAT_VERSION = 2


def _write_manifest(folder: Path, entries: dict[str, Any]) -> None:
    versions = {"format_version": FORMAT_VERSION, "frametk_version": version("frametk")}
    write_json(folder / "model.json", versions | entries)


@contextmanager
def _manifest_of(folder: Path) -> Iterator[dict[str, Any]]:
    if not (folder / "model.json").is_file():
        raise UserError(f"{folder} is not a packed model: it has no model.json. Give exp/<name>/model.")
    try:
        yield read_versioned_json(folder / "model.json", FORMAT_VERSION)
    except (KeyError, TypeError, FileNotFoundError) as error:
        raise UserError(
            f"The packed model {folder} is incomplete ({error}). Copy or pack it again."
        ) from error


def load_embedder(folder: Path, device: torch.device, trust_code: bool) -> Embedder:
    """What an embedder's `save` wrote."""
    if (folder / "onnx.json").is_file():
        return OnnxEmbedder.load(folder, device)
    return NetworkEmbedder.load(folder, FeatureExtractor.load(folder), device, trust_code)


def open_embedder(
    path: Path, device: torch.device, trust_code: bool, onnx_hop_seconds: float = 0.5
) -> Embedder:
    """The embedder of a packed model, or an ONNX file or the folder that holds it."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_file():
        return OnnxEmbedder(path, onnx_hop_seconds, device)
    if not (path / "model.json").exists() and (files := sorted(path.rglob("*.onnx"))):
        if len(files) > 1:
            raise UserError(f"{path} holds {len(files)} ONNX files, such as {files[0]}. Give one of them.")
        return OnnxEmbedder(files[0], onnx_hop_seconds, device)
    with _manifest_of(path) as manifest:
        if "diarize" not in manifest and "identify" not in manifest:
            raise UserError(
                f"{path} detects sound events and knows no speakers. Give a speaker or diarization model."
            )
        return load_embedder(path / "speaker", device, trust_code)


@dataclass
class SpeakerModel:
    """An embedder, and the people whom it knows."""

    embedder: Embedder
    gallery: Gallery

    def save(self, folder: Path) -> None:
        self.embedder.save(folder / "speaker")
        self.gallery.save_profiles(folder / "profiles.safetensors")
        _write_manifest(folder, {"identify": {"speakers": self.gallery.names}})

    @classmethod
    def load(cls, path: Path, device: torch.device, trust_code: bool = False) -> "SpeakerModel":
        """A diarization model or an ONNX embedder loads too, and knows nobody."""
        embedder = open_embedder(path, device, trust_code)
        if (path / "model.json").is_file():
            with _manifest_of(path) as manifest:
                if "identify" in manifest:
                    names = manifest["identify"]["speakers"]
                    return cls(embedder, Gallery.load(names, path / "profiles.safetensors", embedder.size))
        return cls(embedder, Gallery.of({}, embedder.size))


@dataclass
class Diarizer:
    """What a diarization model has besides its overlap detector."""

    embedder: Embedder
    sond: SondModel
    decisions: Decisions

    def listen(self, signal: Signal, voices: np.ndarray, voices_grid: FrameGrid) -> Evidence:
        """`voices` are the overlap detector's probabilities."""
        evidence = Evidence.gather(signal, self.embedder, voices, voices_grid)
        return self.sond.with_encoded(evidence, signal, self.embedder)


@dataclass
class PackedModel:
    """A model that labels frames: sound events, or speech, overlap and speakers."""

    classifier: Classifier
    decoder: EventDecoder
    diarizer: Diarizer | None = None

    def read(self, audio: Path, channel: int | None = None) -> Signal:
        extractor = self.classifier.extractor
        samples = read_audio(audio, extractor.sample_rate, channel=channel)
        # Loudness can tell sound events apart, but should not decide who speaks.
        return Signal(levelled(samples, extractor.sample_rate) if self.diarizer else samples, extractor)

    def save(self, folder: Path) -> None:
        self.classifier.extractor.save(folder)
        self.classifier.save(folder / "frames")
        manifest = {}
        if self.diarizer:
            self.diarizer.embedder.save(folder / "speaker")
            self.diarizer.sond.save(folder / "sond")
            manifest["diarize"] = dataclasses.asdict(self.diarizer.decisions)
        _write_manifest(folder, manifest | {"detect": dataclasses.asdict(self.decoder)})

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "PackedModel":
        with _manifest_of(folder) as manifest:
            if "identify" in manifest:
                raise UserError(f"{folder} is a speaker model, for `frametk identify` and `frametk embed`.")
            classifier = Classifier.load(folder / "frames", FeatureExtractor.load(folder), device, trust_code)
            model = cls(classifier, EventDecoder.from_json(manifest["detect"]))
            if "diarize" in manifest:
                embedder = load_embedder(folder / "speaker", device, trust_code)
                sond = SondModel.load(folder / "sond", device, trust_code)
                model.diarizer = Diarizer(embedder, sond, Decisions(**manifest["diarize"]))
        return model
