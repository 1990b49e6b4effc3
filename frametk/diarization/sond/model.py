"""Running SOND over a whole recording."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frametk.diarization.evidence import Evidence
from frametk.diarization.wccn import whiten
from frametk.files import read_json, write_json
from frametk.frontend.signal import Signal
from frametk.models.network import load_network, save_network
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs, SondNetwork
from frametk.models.windows import run_windows
from frametk.speaker.embedder import Embedder, NetworkEmbedder


@dataclass
class SondModel:
    network: SondNetwork
    window_seconds: float
    max_speakers: int
    max_overlap: int
    hop_share: float = 0.75  # of a window
    ranking_frames: int = 13  # whose mean embedding decides which profiles a crowded window gets

    def _slots(self, embeddings: Tensor, profiles: Tensor) -> Tensor:
        """(batch, slots) profiles for each window. With too many, those that come closest to its speech."""
        if len(profiles) <= self.max_speakers:
            return torch.arange(len(profiles), device=profiles.device).expand(len(embeddings), -1)
        stretches = functional.avg_pool1d(
            embeddings.mT, min(self.ranking_frames, embeddings.shape[1]), stride=1
        ).mT
        closeness = (functional.normalize(stretches, dim=2) @ profiles.T).amax(dim=1)
        return closeness.topk(self.max_speakers).indices

    def __call__(self, evidence: Evidence, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(frames, speakers) probabilities of speaking, and (frames, k) of at least 1, 2, ... k voices."""
        device = next(self.network.parameters()).device
        all_profiles = torch.from_numpy(profiles).to(device)
        speakers = len(profiles)
        coding = power_set(min(speakers, self.max_speakers), self.max_overlap)
        members = torch.from_numpy(coding.members).to(device, torch.float32)
        at_least = (
            members.sum(dim=1, keepdim=True) > torch.arange(coding.max_overlap, device=device)
        ).float()

        heard = evidence.embeddings if evidence.encoded is None else evidence.encoded

        def marginals(frames: Tensor) -> Tensor:
            embeddings, voices = (
                torch.from_numpy(rows[frames.numpy()]).to(device) for rows in (heard, evidence.voices)
            )
            slots = self._slots(embeddings, all_profiles)
            present = torch.ones_like(slots, dtype=torch.bool)
            logits = self.network.logits(
                SondInputs(embeddings, voices, all_profiles[slots], present, self.max_overlap)
            )
            # Speech regions come from the detector, or from the user. SOND says who speaks in them.
            speech = voices[..., :1]
            classes = torch.cat([1 - speech, speech * logits[..., 1:].softmax(dim=2)], dim=2)
            with torch.autocast(device.type, enabled=False):
                speaking = classes @ members @ functional.one_hot(slots, speakers).float()
                return torch.cat([speaking, classes @ at_least], dim=2)

        window = evidence.grid.frames_in(self.window_seconds)
        outputs = run_windows(marginals, torch.arange(len(heard)), window, round(self.hop_share * window))
        return outputs[:, :speakers], outputs[:, speakers:]

    def with_encoded(self, evidence: Evidence, signal: Signal, embedder: Embedder) -> Evidence:
        """Add what the network's own speech encoder makes of the signal, if it has one."""
        if not self.network.encoder or not isinstance(embedder, NetworkEmbedder):
            return evidence
        encoded = replace(embedder, network=self.network.encoder)(signal)[: len(evidence.voices)]
        return replace(evidence, encoded=whiten(encoded, evidence.whitener))

    def save(self, folder: Path) -> None:
        write_json(
            folder / "sond.json", {key: value for key, value in vars(self).items() if key != "network"}
        )
        save_network(self.network, folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool) -> "SondModel":
        network = cast(SondNetwork, load_network(folder, device, trust_code))
        return cls(network, **read_json(folder / "sond.json"))
