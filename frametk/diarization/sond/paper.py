"""Version 0.1's reading of the SOND paper, for the models trained with it. The published one is in funasr.py."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from frametk import parts
from frametk.diarization.sond.funasr import logits_of_filled_slots, side_losses
from frametk.models.network import Shape
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs, SondNetwork
from frametk.speaker.resnet import ResNet

_FEEDFORWARD_FACTOR = 2
_COSINE_SCALE = 5.0  # makes a cosine a logit


class _Fsmn(nn.Module):
    """A feedforward layer, and a memory of the neighbouring frames that has a filter for each channel."""

    def __init__(self, size: int, taps: int) -> None:
        super().__init__()
        self.feedforward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size, bias=False)
        )
        self.memory = nn.Conv1d(size, size, taps, padding="same", groups=size, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        projected = self.feedforward(frames)
        return frames + projected + self.memory(projected.mT).mT


class PaperSond(SondNetwork):
    """Two scorers compare each frame with each profile, and an FSMN combines the scores of all slots.

    `shape` is that of the features, which the encoder takes. The overlap detector's outputs are not used.
    """

    def __init__(
        self,
        shape: Shape,
        encoder: dict[str, Any],
        max_speakers: int,
        max_overlap: int,
        attention_size: int,
        attention_blocks: int,
        attention_heads: int,
        fsmn_size: int,
        fsmn_layers: int,
        fsmn_taps: int,
        scorer_loss_weight: float,
        similarity_loss_weight: float,
    ) -> None:
        super().__init__(shape)
        if parts.canonical(str(encoder.get("_target_"))) != "resnet":
            raise ValueError(
                "its encoder starts from the speaker model, which must be speaker/model=resnet34"
            )
        if attention_size % attention_heads:
            raise ValueError("attention_size must be a multiple of attention_heads")
        self.encoder = ResNet(shape, **parts.arguments(encoder))
        self.max_speakers, self.max_overlap, size = max_speakers, max_overlap, self.encoder.outputs
        self.loss_weights = scorer_loss_weight, similarity_loss_weight

        self.speaker_encoder = nn.Sequential(
            nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size)
        )
        # It adds to the profile, and starts at zero, so that cosines mean something from the first step.
        for weight in self.speaker_encoder[-1].parameters():
            nn.init.zeros_(weight)
        self.pair = nn.Linear(2 * size, attention_size)
        self.attention = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    attention_size,
                    attention_heads,
                    _FEEDFORWARD_FACTOR * attention_size,
                    0.0,
                    batch_first=True,
                    norm_first=True,
                )
                for _ in range(attention_blocks)
            )
        )
        self.scorer_head = nn.Linear(attention_size, 1)
        self.combiner = nn.Sequential(
            nn.Linear(2 * max_speakers, fsmn_size),
            *(_Fsmn(fsmn_size, fsmn_taps) for _ in range(fsmn_layers)),
            nn.LayerNorm(fsmn_size),
        )
        self.head = nn.Linear(fsmn_size, len(power_set(max_speakers, max_overlap)))

    def _speakers(self, profiles: Tensor) -> Tensor:
        profiles = functional.normalize(profiles, dim=2)
        return functional.normalize(profiles + self.speaker_encoder(profiles), dim=2)

    def _scores(self, inputs: SondInputs, speakers: Tensor) -> Tensor:
        """(batch, frames, slots, 2) logits of the context-independent and the context-dependent scorer."""
        frames, present = functional.normalize(inputs.embeddings, dim=2), inputs.present
        independent = _COSINE_SCALE * frames @ speakers.mT
        heard = frames[present.nonzero()[:, 0]]  # empty slots are not computed
        pairs = (
            torch.cat([heard, speakers[present][:, None].expand_as(heard)], dim=2) * frames.shape[2] ** 0.5
        )
        dependent = frames.new_zeros(*present.shape, frames.shape[1])
        dependent[present] = self.scorer_head(self.attention(self.pair(pairs)))[..., 0].float()
        return torch.stack([independent.float(), dependent.mT], dim=3)

    def _combine(self, scores: Tensor, present: Tensor) -> Tensor:
        scores = torch.stack([scores[..., 0], scores[..., 1].sigmoid()], dim=3) * present[:, None, :, None]
        hidden = self.combiner(
            functional.pad(scores.flatten(2), (0, 2 * (self.max_speakers - present.shape[1])))
        )
        return logits_of_filled_slots(self.head, hidden, present, self.max_overlap)

    def logits(self, inputs: SondInputs) -> Tensor:
        return self._combine(self._scores(inputs, self._speakers(inputs.profiles)), inputs.present)

    def logits_and_losses(
        self, inputs: SondInputs, activity: Tensor, counted: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        speakers, present = self._speakers(inputs.profiles), inputs.present
        scores, scored = self._scores(inputs, speakers), counted[..., None] & present[:, None]
        targets = activity[scored][:, None].expand(-1, 2)
        pairs = (present[:, None] & present[..., None]).triu(diagonal=1)
        losses = side_losses(scores[scored], targets, (speakers @ speakers.mT)[pairs], *self.loss_weights)
        return self._combine(scores, present), losses
