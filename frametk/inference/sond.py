"""Running SOND over a whole recording."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frametk.data.powerset import power_set
from frametk.files import read_json, write_json
from frametk.inference.evidence import Evidence
from frametk.inference.windows import run_windows
from frametk.models.network import Network, load_network, save_network

_HOP_SHARE = 0.75
_RANKING_FRAMES = 13


@dataclass
class SondModel:
    network: Network
    window_seconds: float
    max_speakers: int
    max_overlap: int

    def _slots(self, embeddings: Tensor, profiles: Tensor) -> Tensor:
        """(batch, slots) profiles for each window. With too many, those that come closest to its speech."""
        if len(profiles) <= self.max_speakers:
            return torch.arange(len(profiles), device=profiles.device).expand(len(embeddings), -1)
        stretches = functional.avg_pool1d(
            embeddings.mT, min(_RANKING_FRAMES, embeddings.shape[1]), stride=1
        ).mT
        closeness = (functional.normalize(stretches, dim=2) @ profiles.T).amax(dim=1)
        return closeness.topk(self.max_speakers).indices

    def __call__(self, evidence: Evidence, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(frames, speakers) probabilities of speaking, and (frames, k) of at least 1, 2, ... k voices."""
        device = next(self.network.parameters()).device
        all_profiles = torch.from_numpy(profiles).to(device)
        size, speakers = profiles.shape[1], len(profiles)
        coding = power_set(min(speakers, self.max_speakers), self.max_overlap)
        members = torch.from_numpy(coding.members).to(device, torch.float32)
        at_least = (
            members.sum(dim=1, keepdim=True) > torch.arange(coding.max_overlap, device=device)
        ).float()

        def marginals(windows: Tensor) -> Tensor:
            embeddings, voices = windows.to(device).tensor_split([size], dim=2)
            slots = self._slots(embeddings, all_profiles)
            present = torch.ones_like(slots, dtype=torch.bool)
            classes = self.network(
                embeddings, voices, all_profiles[slots], present, self.max_overlap
            ).softmax(dim=2)
            with torch.autocast(device.type, enabled=False):
                speaking = classes @ members @ functional.one_hot(slots, speakers).float()
                return torch.cat([speaking, classes @ at_least], dim=2)

        inputs = torch.from_numpy(np.concatenate([evidence.embeddings, evidence.voices], axis=1))
        window = evidence.grid.frames_in(self.window_seconds)
        outputs = run_windows(marginals, inputs, window, round(_HOP_SHARE * window))
        # The detector gives exactly zero only for digital silence.
        return outputs[:, :speakers], outputs[:, speakers:] * (evidence.voices[:, :1] > 0)

    def save(self, folder: Path) -> None:
        write_json(
            folder / "sond.json", {key: value for key, value in vars(self).items() if key != "network"}
        )
        save_network(self.network, folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool) -> "SondModel":
        return cls(load_network(folder, device, trust_code), **read_json(folder / "sond.json"))
