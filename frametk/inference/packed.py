"""A packed model: one folder of JSON, text and safetensors that runs without its recipe."""

import dataclasses
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from frametk.audio import read_audio
from frametk.errors import UserError
from frametk.files import read_versioned_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.diarization import Decisions
from frametk.inference.events import EventDecoder
from frametk.inference.frame_model import Classifier, FrameModel, Signal
from frametk.inference.sond import SondModel

FORMAT_VERSION = 1


@dataclass
class Diarizer:
    """What a diarization model has besides its overlap detector."""

    embedder: FrameModel
    sond: SondModel
    decisions: Decisions


@dataclass
class PackedModel:
    classifier: Classifier
    decoder: EventDecoder
    diarizer: Diarizer | None = None

    def read(self, audio: Path) -> Signal:
        extractor = self.classifier.extractor
        return Signal(read_audio(audio, extractor.sample_rate), extractor)

    def save(self, folder: Path) -> None:
        self.classifier.extractor.save(folder)
        self.classifier.save(folder / "frames")
        manifest = {"format_version": FORMAT_VERSION, "frametk_version": version("frametk")}
        if self.diarizer:
            self.diarizer.embedder.save(folder / "speaker")
            self.diarizer.sond.save(folder / "sond")
            manifest["diarize"] = dataclasses.asdict(self.diarizer.decisions)
        write_json(folder / "model.json", manifest | {"detect": dataclasses.asdict(self.decoder)})

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "PackedModel":
        if not (folder / "model.json").is_file():
            raise UserError(f"{folder} is not a packed model: it has no model.json. Give exp/<name>/model.")
        manifest = read_versioned_json(folder / "model.json", FORMAT_VERSION)
        try:
            extractor = FeatureExtractor.load(folder)
            classifier = Classifier.load(folder / "frames", extractor, device, trust_code)
            model = cls(classifier, EventDecoder.from_json(manifest["detect"]))
            if "diarize" in manifest:
                embedder = FrameModel.load(folder / "speaker", extractor, device, trust_code)
                sond = SondModel.load(folder / "sond", device, trust_code)
                model.diarizer = Diarizer(embedder, sond, Decisions(**manifest["diarize"]))
        except (KeyError, TypeError, FileNotFoundError) as error:
            raise UserError(
                f"The packed model {folder} is incomplete ({error}). Copy or pack it again."
            ) from error
        return model
