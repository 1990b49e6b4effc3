"""A packed model: one folder of JSON, text and safetensors that runs without its recipe."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from frametk import parts
from frametk.data.pauses import trim_pauses
from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.decoding import EventDecoder
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.stored import load_diarizer, save_diarizer
from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.frontend.sources import Source
from frametk.packing.manifest import Kind, read_manifest, write_manifest
from frametk.packing.names import is_packed
from frametk.progress import track
from frametk.speaker.embedder import Embedder
from frametk.speaker.gallery import Gallery
from frametk.speaker.onnx_embedder import OnnxEmbedder
from frametk.speaker.stored import load_embedder
from frametk.speaker.voiceprint import Strangers, profile_of
from frametk.validation import checked
from frametk.values import Between

_DAMAGE = LookupError, ArithmeticError, TypeError, ValueError, AttributeError, RuntimeError, FileNotFoundError


@contextmanager
def _manifest_of(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        manifest = read_manifest(folder)
        with parts.code_of(folder):
            yield manifest
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"The packed model {folder} is incomplete or damaged ({reason}). Copy or pack it again."
        ) from error


def open_embedder(
    path: Path, device: torch.device, trust_code: bool, onnx_hop_seconds: float | None = 0.5
) -> Embedder:
    """The embedder of a packed model, or an ONNX file or the folder that holds it."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_file():
        return OnnxEmbedder(path, onnx_hop_seconds, device)
    if not is_packed(path) and (files := sorted(path.rglob("*.onnx"))):
        if len(files) > 1:
            raise UserError(f"{path} holds {len(files)} ONNX files, such as {files[0]}. Give one of them.")
        return OnnxEmbedder(files[0], onnx_hop_seconds, device)
    with _manifest_of(path) as manifest:
        if "diarize" not in manifest and "identify" not in manifest:
            raise UserError(
                f"{path} detects sound events and knows no speakers. Give a speaker or diarization model."
            )
        return load_embedder(path / "speaker", device, trust_code)


def _strangers_entry(strangers: Strangers | None) -> dict[str, Any]:
    return {"strangers": dataclasses.asdict(strangers)} if strangers else {}


def _strangers_in(manifest: dict[str, Any], folder: Path) -> Strangers | None:
    return checked(manifest.get("strangers"), Strangers | None, f"{folder / 'model.json'}: strangers")


@dataclass(frozen=True)
class Pauses:
    """What is cut from a person's speech, as in training."""

    below_db: Annotated[float, Between(0, 1e6)] = 32.0
    longest_seconds: Annotated[float, Between(0, 1e6)] = 0.25


@dataclass
class _Identify:
    """The entry `identify` of model.json."""

    speakers: list[str]
    pauses: Pauses


@dataclass
class SpeakerModel:
    """An embedder, and the people whom it knows."""

    embedder: Embedder
    gallery: Gallery
    pauses: Pauses = dataclasses.field(default_factory=Pauses)
    measured: Strangers | None = None

    @classmethod
    def knowing_nobody(cls, embedder: Embedder, measured: Strangers | None = None) -> "SpeakerModel":
        return cls(embedder, Gallery.of({}, embedder.size), measured=measured)

    @property
    def strangers(self) -> Strangers:
        return self.measured or Strangers.usual(self.embedder)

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
        entry = dataclasses.asdict(_Identify(self.gallery.names, self.pauses))
        write_manifest(folder, "speaker", {"identify": entry} | _strangers_entry(self.measured))

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "SpeakerModel":
        with _manifest_of(folder) as manifest:
            entry = checked(manifest.get("identify"), _Identify, f"{folder / 'model.json'}: identify")
            embedder = load_embedder(folder / "speaker", device, trust_code)
            gallery = Gallery.load(entry.speakers, folder / "profiles.safetensors", embedder.size)
            return cls(embedder, gallery, entry.pauses, _strangers_in(manifest, folder))


@dataclass
class PackedModel:
    """A model that labels frames: sound events, or speech, overlap and speakers."""

    classifier: Classifier
    decoder: EventDecoder
    diarizer: Diarizer | None = None
    strangers: Strangers | None = None  # as measured with the diarizer's embedder

    @property
    def counts_voices(self) -> bool:
        """Such a model hears audio at a fixed level. Loudness can tell sound events apart, but not speakers."""
        return self.classifier.labels == list(OVERLAP_LABELS) and list(self.decoder.rules) == list(
            OVERLAP_LABELS[:2]
        )

    def read(self, audio: Path | Source) -> Signal:
        source = Source(audio) if isinstance(audio, Path) else audio
        return source.signal(self.classifier.extractor, level=self.counts_voices)

    def save(self, folder: Path) -> None:
        self.classifier.extractor.save(folder)
        self.classifier.save(folder / "frames")
        entries = save_diarizer(self.diarizer, folder) if self.diarizer else {}
        entries["detect"] = dataclasses.asdict(self.decoder)
        kind: Kind = "diarization" if self.diarizer else "overlap" if self.counts_voices else "events"
        write_manifest(folder, kind, entries | _strangers_entry(self.strangers))

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "PackedModel":
        with _manifest_of(folder) as manifest:
            place = f"{folder / 'model.json'}: "
            decoder = checked(manifest.get("detect"), EventDecoder, place + "detect")
            extractor = FeatureExtractor.load(folder, trust_code)
            classifier = Classifier.load(folder / "frames", extractor, device, trust_code)
            outputs = len(classifier.labels) + (classifier.exclusive and classifier.background)
            is_known = decoder.labels == classifier.labels and set(decoder.rules) <= set(decoder.labels)
            if not is_known or outputs != classifier.network.outputs:
                raise ValueError("the labels in model.json and frames.json are not those of its network")
            is_diarizer = "diarize" in manifest or manifest.get("kind") == "diarization"
            diarizer = (
                load_diarizer(folder, manifest, classifier, device, trust_code) if is_diarizer else None
            )
        return cls(classifier, decoder, diarizer, _strangers_in(manifest, folder))
