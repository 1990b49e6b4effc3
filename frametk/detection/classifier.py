"""A frame model whose outputs are the probabilities of labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from frametk.frontend.signal import Signal
from frametk.models.frame_model import FrameModel

_LEAST_OVERLAP_SECONDS = 2.0  # lets a recurrent layer settle


@dataclass
class Classifier(FrameModel):
    """Gives each label's probability. With a softmax and a background class, the rest is background."""

    labels: list[str]
    exclusive: bool  # a softmax over the labels, in place of a sigmoid for each
    background: bool  # whether a frame can have no label; a softmax then has it as output 0

    @property
    def hop_share(self) -> float:
        """Windows overlap by half, or by less where that already hides their edges from the network."""
        overlap = max(_LEAST_OVERLAP_SECONDS, 2 * self.network.reach * self.input_grid.step_seconds)
        return max(0.5, 1 - overlap / self.window_seconds)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1)[..., int(self.background) :] if self.exclusive else outputs.sigmoid()

    def __call__(self, signal: Signal) -> np.ndarray:
        probabilities = super().__call__(signal)
        if self.background:  # nothing sounds in digital silence, whatever a network makes of it
            probabilities[self._digitally_silent(signal, len(probabilities))] = 0
        return probabilities

    def _digitally_silent(self, signal: Signal, frames: int) -> np.ndarray:
        """Whether a frame and both its neighbours hold one constant value."""
        sounding = np.pad(~signal.is_constant_from(self.grid.edges(frames, signal.seconds)[:-1]), 1)
        return ~(sounding[:-2] | sounding[1:-1] | sounding[2:])

    def _description(self) -> dict[str, Any]:
        outputs = {"labels": self.labels, "exclusive": self.exclusive, "background": self.background}
        return super()._description() | outputs
