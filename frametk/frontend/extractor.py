"""A model's front end as it is built, run and stored: with its CMVN."""

import copy
import inspect
import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from frametk import parts
from frametk.errors import UserError
from frametk.files import damaged, read_json, write_json
from frametk.frontend.base import FrontEnd, Waveform
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.settings import FbankSettings, FrontendSettings, PartSettings, as_dict, standard_fbank
from frametk.frontend.spectral import Spectral


def _build(settings: FrontendSettings) -> FrontEnd:
    if isinstance(settings, FbankSettings):
        return Spectral(settings)
    with torch.random.fork_rng(devices=[]):  # random weights are the same in every stage
        torch.default_generator.manual_seed(0)
        return parts.build(settings, FrontEnd).eval().requires_grad_(False)


class FeatureExtractor:
    def __init__(self, settings: FrontendSettings, cmvn: Cmvn | None = None, is_stored: bool = False) -> None:
        """A front end that `is_stored` gets its weights from `load`."""
        self.settings, self.front_end = settings, (front_end := _build(settings))
        if not is_stored:
            front_end.load_pretrained()
        self.sample_rate, self.size, self.grid = front_end.sample_rate, front_end.size, front_end.grid
        self.is_waveform = isinstance(front_end, Waveform)
        # Labels lie on these frames. The waveform's samples would be too many.
        self.label_frames = standard_fbank(self.sample_rate) if self.is_waveform else front_end
        description = json.dumps(as_dict(settings)), inspect.getfile(type(front_end))
        # Extractors of one identity differ only in CMVN, and so can share features. Weights might differ unseen.
        self.identity = object() if front_end.state_dict() else description
        self.cmvn = self._fitting(cmvn)

    def _fitting(self, cmvn: Cmvn | None) -> Cmvn | None:
        if not self.front_end.takes_cmvn:
            return None
        if cmvn and cmvn.size != self.size:
            raise UserError(
                f"The CMVN statistics are for {cmvn.size} features, but the front end gives {self.size}. "
                "Leave cmvn_file out, or match frontend.num_mel_bins and frontend.lfr_m to it."
            )
        return cmvn

    def with_cmvn(self, cmvn: Cmvn | None) -> "FeatureExtractor":
        changed = copy.copy(self)
        changed.cmvn = self._fitting(cmvn)
        return changed

    @torch.no_grad()
    def unnormalised(self, samples: np.ndarray | Tensor, position: int = 0) -> Tensor:
        return self.front_end.extract(torch.as_tensor(samples, dtype=torch.float32), position)

    def normalise(self, features: Tensor) -> Tensor:
        return self.cmvn(features) if self.cmvn else features

    def __call__(self, samples: np.ndarray) -> Tensor:
        """(samples,) as (frames, size)."""
        return self.normalise(self.unnormalised(samples))

    @torch.no_grad()
    def batch(self, excerpts: np.ndarray) -> Tensor:
        """(excerpts, samples) as (excerpts, frames, size)."""
        return self.normalise(self.front_end.extract_batch(torch.as_tensor(excerpts, dtype=torch.float32)))

    def save(self, folder: Path) -> None:
        assert self.cmvn or not self.front_end.takes_cmvn
        write_json(folder / "frontend.json", as_dict(self.settings) | self.front_end.resolved)
        if self.cmvn:
            self.cmvn.save(folder / "cmvn.txt")
        if weights := {name: own.contiguous().clone() for name, own in self.front_end.state_dict().items()}:
            (folder / "frontend.safetensors").write_bytes(safetensors.torch.save(weights))

    @classmethod
    def load(cls, folder: Path, trust_code: bool = False) -> "FeatureExtractor":
        stored = read_json(folder / "frontend.json", dict)
        parts.require_trust(stored, folder, trust_code)
        settings = PartSettings(stored) if "_target_" in stored else FbankSettings(**stored)
        with parts.code_of(folder) if (folder / "local").is_dir() else nullcontext():
            extractor = cls(settings, is_stored=True)
        if extractor.front_end.takes_cmvn:
            extractor = extractor.with_cmvn(Cmvn.load(folder / "cmvn.txt"))
        if extractor.front_end.state_dict():
            try:
                extractor.front_end.load_state_dict(
                    safetensors.torch.load_file(folder / "frontend.safetensors")
                )
            except (safetensors.SafetensorError, RuntimeError) as error:
                raise damaged(
                    folder / "frontend.safetensors", "it is not this front end's weights"
                ) from error
        return extractor
