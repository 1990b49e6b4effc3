"""A packed model: one folder of JSON, text and safetensors that runs without its recipe."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from frametk.data.pauses import trim_pauses
from frametk.detection.classifier import Classifier
from frametk.detection.decoding import EventDecoder
from frametk.diarization.evidence import Evidence
from frametk.diarization.pipeline import Decisions
from frametk.diarization.sond.model import SondModel
from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.frontend.sources import Source
from frametk.packing.manifest import read_manifest, write_manifest
from frametk.progress import track
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.speaker.gallery import Gallery, profile_of
from frametk.speaker.onnx_embedder import OnnxEmbedder
from frametk.timeline import FrameGrid
from frametk.validation import checked
from frametk.values import Between


@contextmanager
def _manifest_of(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        yield read_manifest(folder)
    except (
        LookupError,
        ArithmeticError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        FileNotFoundError,
    ) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"The packed model {folder} is incomplete or damaged ({reason}). Copy or pack it again."
        ) from error


def _is_packed(path: Path) -> bool:
    """Also when model.json is lost, or the embedder inside would pass for the whole model."""
    return (path / "model.json").exists() or (path / "speaker" / "onnx.json").exists()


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
    if not _is_packed(path) and (files := sorted(path.rglob("*.onnx"))):
        if len(files) > 1:
            raise UserError(f"{path} holds {len(files)} ONNX files, such as {files[0]}. Give one of them.")
        return OnnxEmbedder(files[0], onnx_hop_seconds, device)
    with _manifest_of(path) as manifest:
        if "diarize" not in manifest and "identify" not in manifest:
            raise UserError(
                f"{path} detects sound events and knows no speakers. Give a speaker or diarization model."
            )
        return load_embedder(path / "speaker", device, trust_code)


@dataclass(frozen=True)
class Pauses:
    """What is cut from a person's speech, as in training."""

    below_db: Annotated[float, Between(0, 1e6)] = 32.0
    longest_seconds: Annotated[float, Between(0, 1e6)] = 0.25


@dataclass
class SpeakerModel:
    """An embedder, and the people whom it knows."""

    embedder: Embedder
    gallery: Gallery
    pauses: Pauses = dataclasses.field(default_factory=Pauses)

    @classmethod
    def knowing_nobody(cls, embedder: Embedder) -> "SpeakerModel":
        return cls(embedder, Gallery.of({}, embedder.size))

    def speech_in(self, source: Source) -> np.ndarray:
        """One person's speech, without its pauses."""
        extractor, pauses = self.embedder.extractor, self.pauses
        samples = source.signal(extractor).samples
        speech = trim_pauses(samples, extractor.sample_rate, pauses.below_db, pauses.longest_seconds)
        if not len(speech):
            raise UserError(f"{source} is silent, or has under 0.1 s of sound. Give a recording of speech.")
        return speech

    def enrol(self, people: Mapping[str, Sequence[Source]]) -> Gallery:
        profiles = {
            name: profile_of(self.embedder, map(self.speech_in, own))
            for name, own in track(people.items(), "Enrolling", len(people))
        }
        return Gallery.of(profiles, self.embedder.size)

    def save(self, folder: Path) -> None:
        self.embedder.save(folder / "speaker")
        self.gallery.save_profiles(folder / "profiles.safetensors")
        entry = {"speakers": self.gallery.names, "pauses": dataclasses.asdict(self.pauses)}
        write_manifest(folder, {"identify": entry})

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "SpeakerModel":
        with _manifest_of(folder) as manifest:
            entry, place = manifest["identify"], f"{folder / 'model.json'}: identify"
            embedder = load_embedder(folder / "speaker", device, trust_code)
            names = checked(entry["speakers"], list[str], f"{place}.speakers")
            gallery = Gallery.load(names, folder / "profiles.safetensors", embedder.size)
            return cls(embedder, gallery, checked(entry["pauses"], Pauses, f"{place}.pauses"))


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

    def read(self, audio: Path | Source) -> Signal:
        source = Source(audio) if isinstance(audio, Path) else audio
        # Loudness can tell sound events apart, but should not decide who speaks.
        return source.signal(self.classifier.extractor, level=self.diarizer is not None)

    def save(self, folder: Path) -> None:
        self.classifier.extractor.save(folder)
        self.classifier.save(folder / "frames")
        manifest = {}
        if self.diarizer:
            self.diarizer.embedder.save(folder / "speaker")
            self.diarizer.sond.save(folder / "sond")
            manifest["diarize"] = dataclasses.asdict(self.diarizer.decisions)
        write_manifest(folder, manifest | {"detect": dataclasses.asdict(self.decoder)})

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "PackedModel":
        with _manifest_of(folder) as manifest:
            place = f"{folder / 'model.json'}: "
            decoder = checked(manifest["detect"], EventDecoder, place + "detect")
            classifier = Classifier.load(folder / "frames", FeatureExtractor.load(folder), device, trust_code)
            if decoder.labels != classifier.labels or not set(decoder.rules) <= set(decoder.labels):
                raise ValueError("the labels in model.json are not those of its network")
            model = cls(classifier, decoder)
            if "diarize" in manifest:
                decisions = checked(manifest["diarize"], Decisions, place + "diarize")
                embedder = load_embedder(folder / "speaker", device, trust_code)
                model.diarizer = Diarizer(
                    embedder, SondModel.load(folder / "sond", device, trust_code), decisions
                )
        return model


def open_model(
    path: Path, device: torch.device, trust_code: bool
) -> tuple[PackedModel | None, SpeakerModel | None]:
    """What labels frames, and what tells people apart. A diarization model has both."""
    if not _is_packed(path):
        return None, SpeakerModel.knowing_nobody(open_embedder(path, device, trust_code))
    if (path / "profiles.safetensors").exists():
        return None, SpeakerModel.load(path, device, trust_code)
    model = PackedModel.load(path, device, trust_code)
    return model, SpeakerModel.knowing_nobody(model.diarizer.embedder) if model.diarizer else None
