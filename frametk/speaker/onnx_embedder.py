"""A pretrained speaker embedder in WeSpeaker's ONNX format. An ONNX file holds no code."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.nn import functional

from frametk.errors import UserError
from frametk.files import read_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import Frontend
from frametk.frontend.signal import Signal
from frametk.models.windows import run_windows
from frametk.speaker.embedder import unit

_MODEL_FILE = "embedder.onnx"
_FRONTEND = Frontend(
    "fbank", 16000, 80, 13, 0.025, 0.01, "hamming", dither=0.0, dither_seed=0, lfr_m=1, lfr_n=1
)
_WINDOW_FRAMES = 150
_SHORTEST_FRAMES = 25
_STRIDE_FRAMES = 4


class OnnxEmbedder:
    """The model maps (batch, frames, 80) of fbank, less its mean over the frames, to (batch, size).

    It runs on windows of 1.5 s, and the frames between two windows' centres are interpolated.
    """

    def __init__(self, path: Path, hop_seconds: float, device: torch.device) -> None:
        self.hop_seconds, self._model = hop_seconds, path.read_bytes()
        self.extractor = FeatureExtractor(_FRONTEND)
        self.grid = self.extractor.grid.strided(_STRIDE_FRAMES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores too
        wanted = ["CUDAExecutionProvider"] * (device.type == "cuda") + ["CPUExecutionProvider"]
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        try:
            # From bytes, so that the file cannot name other files to be read.
            self._session = onnxruntime.InferenceSession(self._model, options, providers)
            (self._input,) = (each.name for each in self._session.get_inputs())
            names = [each.name for each in self._session.get_outputs()]
            self._output = "embs" if "embs" in names else names[-1]
            _, self.size = self._run(torch.ones(2, _WINDOW_FRAMES + 1, _FRONTEND.num_mel_bins)).shape
        except Exception as error:  # onnxruntime's errors have no other class in common
            raise UserError(
                f"{path} is not a speaker embedder in WeSpeaker's ONNX format ({' '.join(str(error).split())[:160]}). "
                "Give one that maps (batch, frames, 80) of fbank to (batch, size)."
            ) from error

    def _run(self, features: Tensor) -> np.ndarray:
        features = features.repeat(1, -(-_SHORTEST_FRAMES // features.shape[1]), 1)
        centred = (features - features.mean(dim=1, keepdim=True)).numpy()
        # The deviation of constant features can come out as the root of a negative number.
        return unit(np.nan_to_num(self._session.run([self._output], {self._input: centred})[0]))

    def pooled(self, excerpts: Sequence[np.ndarray]) -> np.ndarray:
        return self._run(torch.stack([self.extractor(samples) for samples in excerpts]))

    def __call__(self, signal: Signal) -> np.ndarray:
        features = signal.features(self.extractor)
        if not len(features):
            return np.zeros((0, self.size), np.float32)
        hop = self.extractor.grid.frames_in(self.hop_seconds)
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

    def save(self, folder: Path) -> None:
        write_json(folder / "onnx.json", {"hop_seconds": self.hop_seconds})
        (folder / _MODEL_FILE).write_bytes(self._model)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "OnnxEmbedder":
        return cls(folder / _MODEL_FILE, read_json(folder / "onnx.json")["hop_seconds"], device)
