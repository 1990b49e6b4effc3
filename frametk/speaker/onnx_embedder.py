"""A pretrained speaker embedder in WeSpeaker's or 3D-Speaker's ONNX format. An ONNX file holds no code."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.nn import functional
from typing_extensions import TypedDict

from frametk.audio import INT16_SCALE
from frametk.errors import UserError
from frametk.files import read_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import FbankSettings
from frametk.frontend.signal import Rows, Signal
from frametk.models.threads import in_parallel
from frametk.models.windows import run_windows
from frametk.progress import say
from frametk.speaker.embedder import unit
from frametk.validation import checked
from frametk.values import Between

Toolkit = Literal["wespeaker", "3d-speaker"]

_MODEL_FILE = "embedder.onnx"
_CUDA = "CUDAExecutionProvider"
_WINDOW_FRAMES = 150
_SHORTEST_FRAMES = 25
_STRIDE_FRAMES = 4
# A segment's length is rounded to a multiple of the first, so that segments can share a batch.
_ROUNDED_FRAMES, _SHORTEST_SEGMENT_FRAMES, _BATCH_FRAMES = 20, 40, 1000


class _Stored(TypedDict):
    hop_seconds: Annotated[float, Between(0.01, 60)] | None
    toolkit: Toolkit


def _session(content: bytes, provider: str | tuple[str, dict[str, object]]) -> onnxruntime.InferenceSession:
    """From bytes, so that the file cannot name other files to be read."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # batches run side by side instead
    return onnxruntime.InferenceSession(content, options, [provider], enable_fallback=False)


def _briefly(error: Exception) -> str:
    return " ".join(str(error).split())[:160]


@functools.cache
def _say_once(message: str) -> None:
    say(message)


class OnnxEmbedder:
    """The model maps (batch, frames, 80) of fbank, less its mean over the frames, to (batch, size).

    It runs on windows of 1.5 s every `hop_seconds`, or with None on each segment of speech once.
    """

    def __init__(
        self, path: Path, hop_seconds: float | None, device: torch.device, toolkit: Toolkit | None = None
    ) -> None:
        self.hop_seconds, self.content = hop_seconds, path.read_bytes()
        try:
            self._session = _session(self.content, "CPUExecutionProvider")
            framework = self._session.get_modelmeta().custom_metadata_map.get("framework")
            self.toolkit: Toolkit = toolkit or ("3d-speaker" if framework == "3d-speaker" else "wespeaker")
            (self._input,) = (each.name for each in self._session.get_inputs())
            names = [each.name for each in self._session.get_outputs()]
            self._output = "embs" if "embs" in names else names[-1]
            _, self.size = self._run(torch.ones(2, _SHORTEST_SEGMENT_FRAMES + 1, 80)).shape
        except Exception as error:  # onnxruntime's errors have no other class in common
            raise UserError(
                f"{path} is not a speaker embedder in ONNX format ({_briefly(error)}). "
                "Give one that maps (batch, frames, 80) of fbank to (batch, size), as WeSpeaker's do."
            ) from error
        if device.type != "cpu" and (obstacle := self._move_to(device)):
            _say_once(f"The ONNX embedder runs on the CPU, not on {device.type}: {obstacle}.")
        window = "povey" if self.toolkit == "3d-speaker" else "hamming"
        self.extractor = FeatureExtractor(
            FbankSettings("fbank", 16000, 80, 13, 0.025, 0.01, window, 0.0, 0, 1, 1)
        )
        self.grid = self.extractor.grid.strided(_STRIDE_FRAMES)

    def _move_to(self, device: torch.device) -> str | None:
        """Returns why that cannot be done, if it cannot."""
        if device.type != "cuda":
            return "frametk uses onnxruntime only with CUDA"
        if _CUDA not in onnxruntime.get_available_providers():
            return (
                "this onnxruntime has no CUDA. Run: pip uninstall onnxruntime && pip install onnxruntime-gpu"
            )
        # By default cuDNN would time every algorithm again for each new length of a segment.
        settings = {"device_id": device.index or 0, "cudnn_conv_algo_search": "HEURISTIC"}
        remedy = "Install the onnxruntime-gpu that is built for torch's versions of CUDA and cuDNN"
        try:
            session = _session(self.content, (_CUDA, settings))
            if _CUDA not in session.get_providers():  # where a library is missing, it raises nothing
                return f"onnxruntime could not load CUDA. {remedy}"
            session.run([self._output], {self._input: np.ones((2, _SHORTEST_SEGMENT_FRAMES, 80), np.float32)})
        except Exception as error:
            return f"onnxruntime failed there ({_briefly(error)}). {remedy}"
        self._session = session
        return None

    @property
    def floor(self) -> float:
        """Of the log energies. 3D-Speaker's samples have full scale at 1, so Kaldi's floor lies higher for it."""
        return math.log(torch.finfo().eps * (INT16_SCALE**2 if self.toolkit == "3d-speaker" else 1))

    def _run(self, features: Tensor) -> np.ndarray:
        features = features.repeat(1, -(-_SHORTEST_FRAMES // features.shape[1]), 1).clamp_(min=self.floor)
        centred = (features - features.mean(dim=1, keepdim=True)).numpy()
        # The deviation of constant features can come out as the root of a negative number.
        return unit(np.nan_to_num(self._session.run([self._output], {self._input: centred})[0]))

    def pooled(self, excerpts: Sequence[np.ndarray]) -> np.ndarray:
        return self._run(torch.stack([self.extractor(samples) for samples in excerpts]))

    def __call__(self, signal: Signal, segments: np.ndarray | None = None) -> np.ndarray:
        if not len(features := signal.features(self.extractor)):
            return np.zeros((0, self.size), np.float32)
        if self.hop_seconds is None:
            assert segments is not None
            return self._by_segment(features, segments)
        return self._by_window(features, self.extractor.grid.frames_in(self.hop_seconds))

    def _by_window(self, features: Rows, hop: int) -> np.ndarray:
        """The frames between two windows' centres are interpolated."""
        windows = run_windows(
            lambda batch: torch.from_numpy(self._run(batch))[:, None], features, _WINDOW_FRAMES, hop, hop
        )
        frames = np.arange(0, len(features), _STRIDE_FRAMES)
        places = np.clip((frames - (_WINDOW_FRAMES - 1) / 2) / hop, 0, len(windows) - 1)
        neighbours = torch.from_numpy(np.stack([np.floor(places), np.ceil(places)], axis=1)).long()
        shares = torch.from_numpy(np.stack([1 - places % 1, places % 1], axis=1)).float()
        # A weighted sum that makes no array besides its result, which for hours of audio is large.
        return functional.embedding_bag(
            neighbours, torch.from_numpy(windows), mode="sum", per_sample_weights=shares
        ).numpy()

    def _by_segment(self, features: Rows, segments: np.ndarray) -> np.ndarray:
        """Each frame gets the embedding of the nearest segment."""
        centres = self.grid.centres(-(-len(features) // _STRIDE_FRAMES))
        if not len(segments):
            return np.zeros((len(centres), self.size), np.float32)
        spans = segments / self.extractor.grid.step_seconds
        rounded = np.rint((spans[:, 1] - spans[:, 0]) / _ROUNDED_FRAMES).astype(int) * _ROUNDED_FRAMES
        lengths = np.minimum(np.maximum(rounded, _SHORTEST_SEGMENT_FRAMES), len(features))
        starts = (spans.mean(axis=1) - lengths / 2).astype(int).clip(0, len(features) - lengths)
        alike = [np.flatnonzero(lengths == length) for length in np.unique(lengths)[::-1]]
        batches = [
            part for own in alike for part in np.array_split(own, -(-lengths[own].sum() // _BATCH_FRAMES))
        ]
        batches = [batch for batch in batches if len(batch)]
        stacked = (
            torch.stack([features[starts[i] : starts[i] + lengths[i]] for i in own]) for own in batches
        )
        embeddings = np.empty((len(segments), self.size), np.float32)
        for batch, outputs in zip(batches, in_parallel(self._run, stacked), strict=True):
            embeddings[batch] = outputs
        return embeddings[np.searchsorted((segments[:-1, 1] + segments[1:, 0]) / 2, centres, side="right")]

    def save(self, folder: Path) -> None:
        write_json(folder / "onnx.json", _Stored(hop_seconds=self.hop_seconds, toolkit=self.toolkit))
        (folder / _MODEL_FILE).write_bytes(self.content)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        # Packed models of format 3 name no toolkit.
        stored = checked(
            {"toolkit": "wespeaker"} | read_json(folder / "onnx.json"), _Stored, str(folder / "onnx.json")
        )
        return cls(folder / _MODEL_FILE, stored["hop_seconds"], device, stored["toolkit"])
