"""Running SOND over a whole recording."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frametk.diarization.evidence import Evidence
from frametk.diarization.sond.funasr import FunasrSond
from frametk.diarization.sond.settings import Decoding
from frametk.diarization.sond.voting import each_chunk, voted
from frametk.files import read_json, write_json
from frametk.frontend.signal import Signal
from frametk.models.network import load_network, save_network
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs, SondNetwork
from frametk.models.windows import run_windows
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.validation import built
from frametk.values import Between, Count, Seconds, Share

_FUNASR_HOP_SHARE = 0.25
_MANY_CLASSES = 500  # a whole batch of their logits would no longer fit a processor's cache


@dataclass
class SondModel:
    network: SondNetwork
    window_seconds: Seconds
    max_speakers: Annotated[int, Between(1, 32)]
    max_overlap: Annotated[int, Between(1, 32)]
    hop_share: Share = 0.75  # of a window
    ranking_frames: Count = 13  # whose mean embedding decides which profiles a crowded window gets
    decoding: Decoding = "average"
    detector_weight: Share = 0.0  # of the overlap detector's count of voices, against the network's own

    def __post_init__(self) -> None:
        if self.decoding == "funasr":
            self.hop_share = _FUNASR_HOP_SHARE
            if not isinstance(self.network, FunasrSond):
                raise ValueError("FunASR's decoding needs its network")

    def _slots(self, embeddings: Tensor, profiles: Tensor) -> Tensor:
        """(batch, slots) profiles for each window. With too many, those that come closest to its speech."""
        if len(profiles) <= self.max_speakers:
            return torch.arange(len(profiles), device=profiles.device).expand(len(embeddings), -1)
        stretches = functional.avg_pool1d(
            embeddings.mT, min(self.ranking_frames, embeddings.shape[1]), stride=1
        ).mT
        closeness = (functional.normalize(stretches, dim=2) @ profiles.T).amax(dim=1)
        return closeness.topk(self.max_speakers).indices

    def _voted(self, evidence: Evidence, profiles: Tensor, window: int, hop: int) -> np.ndarray:
        """(frames, speakers) booleans, by FunASR's decoding."""
        network, speech = cast(FunasrSond, self.network), evidence.voices[:, 0] >= 0.5
        features = cast(np.ndarray, evidence.encoded)
        features = features[: len(speech) * network.encoder.stride]
        features = features[speech.repeat(network.encoder.stride)[: len(features)]]
        if not len(features):
            return np.zeros((len(speech), len(profiles)), bool)
        members = torch.from_numpy(power_set(self.max_speakers, self.max_overlap).members).to(profiles)
        whitener = torch.from_numpy(evidence.whitener).to(profiles.device)

        def likeliest(embeddings: Tensor) -> Tensor:
            embeddings = (embeddings @ whitener).float()
            slots = self._slots(embeddings, profiles)
            present, unheard = torch.ones_like(slots, dtype=torch.bool), embeddings[..., :0]
            logits = network.all_logits(
                SondInputs(embeddings, unheard, profiles[slots], present, self.max_overlap)
            )
            speaking = members[logits.argmax(dim=2), : slots.shape[1]]
            return (speaking @ functional.one_hot(slots, len(profiles)).float()).float()

        chunks = each_chunk(likeliest, network.encoder, torch.from_numpy(features), window, hop)
        return voted(chunks, speech, len(profiles), evidence.grid)

    def _within_speech(self, logits: Tensor, voices: Tensor, sizes: Tensor) -> Tensor:
        """The probabilities of the sets but silence, which have these `sizes`."""
        sets = logits.softmax(dim=2)
        if not self.detector_weight:
            return sets
        # The detector says how many speak, and SOND which set of that size.
        at_least = (voices / voices[..., :1].clamp(min=1e-6))[..., : int(sizes.max())].cummin(dim=2).values
        exactly = -at_least.diff(dim=2, append=torch.zeros_like(at_least[..., :1]))
        counted = sum(
            exactly[..., size, None] * logits.masked_fill(sizes != size + 1, -torch.inf).softmax(dim=2)
            for size in range(exactly.shape[2])
        )
        return sets + self.detector_weight * (counted - sets)

    def __call__(self, evidence: Evidence, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(frames, speakers) probabilities of speaking, and (frames, k) of at least 1, 2, ... k voices."""
        device = next(self.network.parameters()).device
        all_profiles = torch.from_numpy(profiles).to(device)
        speakers, window = len(profiles), evidence.grid.frames_in(self.window_seconds)
        hop = max(1, round(self.hop_share * window))
        if self.decoding == "funasr":
            activity = self._voted(evidence, all_profiles, window, hop).astype(np.float32)
            return activity, (activity.sum(axis=1, keepdims=True) > np.arange(speakers)).astype(np.float32)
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
            if evidence.encoded is not None:
                embeddings = (embeddings @ torch.from_numpy(evidence.whitener).to(device)).float()
            slots = self._slots(embeddings, all_profiles)
            present = torch.ones_like(slots, dtype=torch.bool)
            logits = self.network.logits(
                SondInputs(embeddings, voices, all_profiles[slots], present, self.max_overlap)
            )
            # Speech regions come from the detector, or from the user. SOND says who speaks in them.
            speech = voices[..., :1]
            sets = self._within_speech(logits[..., 1:], voices, members[1:].sum(dim=1))
            classes = torch.cat([1 - speech, speech * sets], dim=2)
            with torch.autocast(device.type, enabled=False):
                speaking = classes @ members @ functional.one_hot(slots, speakers).float()
                return torch.cat([speaking, classes @ at_least], dim=2)

        outputs = run_windows(
            marginals,
            torch.arange(len(heard)),
            window,
            hop,
            batch_size=2 if len(coding) > _MANY_CLASSES else 8,
        )
        return outputs[:, :speakers], outputs[:, speakers:]

    def with_encoded(self, evidence: Evidence, signal: Signal, embedder: Embedder) -> Evidence:
        """Add what the network's own speech encoder makes of the signal, before WCCN, if it has one."""
        if not self.network.encoder or not isinstance(embedder, NetworkEmbedder):
            return evidence
        if self.decoding == "funasr":  # which encodes each chunk alone, once the speech regions are known
            return replace(evidence, encoded=embedder.inputs(signal).numpy())
        encoded = replace(embedder, network=self.network.encoder)(signal)[: len(evidence.voices)]
        return replace(evidence, encoded=encoded)

    def save(self, folder: Path) -> None:
        write_json(
            folder / "sond.json", {key: value for key, value in vars(self).items() if key != "network"}
        )
        save_network(self.network, folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool) -> "SondModel":
        network, file = load_network(folder, device, trust_code), folder / "sond.json"
        return built(cls, network, stored=read_json(file), place=f"{file}: settings")
