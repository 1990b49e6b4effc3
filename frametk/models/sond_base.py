"""What training and inference need from a SOND network."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from frametk.models.network import Network

IMPOSSIBLE = -1e4  # a logit; finite, so that multiplying by zero is safe


class SondInputs(NamedTuple):
    embeddings: Tensor  # (batch, frames, size)
    voices: Tensor  # (batch, frames, k): the overlap detector's probabilities of at least 1, 2, ... k voices
    profiles: Tensor  # (batch, slots, size)
    present: Tensor  # (batch, slots), false for a slot without a profile
    max_overlap: int


class SondNetwork(Network):
    encoder: Network | None  # a speech encoder of its own, whose outputs replace the embedder's

    def logits(self, inputs: SondInputs) -> Tensor:
        """(batch, frames, classes) of the power set of the slots."""
        raise NotImplementedError

    def logits_and_losses(
        self, inputs: SondInputs, activity: Tensor, counted: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Also any weighted losses besides the cross-entropy.

        `activity` is (batch, frames, slots), and `counted` (batch, frames) is false where there is no label.
        """
        return self.logits(inputs), {}

    def summed_loss(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Over the frames of (frames, classes) logits, unless the config has a criterion."""
        return functional.cross_entropy(logits, classes, reduction="sum")
