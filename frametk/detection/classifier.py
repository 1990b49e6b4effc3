"""A frame model whose outputs are the probabilities of labels."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from frametk.errors import UserError
from frametk.frontend.signal import Signal
from frametk.models.frame_model import FrameModel
from frametk.models.windows import Window, each_window, overlap_add
from frametk.values import Seconds

OVERLAP_LABELS = ("speech", "overlap", "three_voices")  # at least one, two and three voices
_LEAST_OVERLAP_SECONDS = 2.0  # lets a recurrent layer settle


@dataclass
class Classifier(FrameModel):
    """Gives each label's probability. With a softmax and a background class, the rest is background."""

    labels: list[str]
    exclusive: bool  # a softmax over the labels, in place of a sigmoid for each
    background: bool  # whether a frame can have no label; a softmax then has it as output 0
    overlap_seconds: Seconds | None = None  # of the windows; None takes it from the network's reach

    @property
    def hop_share(self) -> float:
        """Windows overlap by half, or by less where that already hides their edges from the network."""
        overlap = max(_LEAST_OVERLAP_SECONDS, 2 * self.network.reach * self.input_grid.step_seconds)
        return max(0.5, 1 - (self.overlap_seconds or overlap) / self.window_seconds)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1)[..., int(self.background) :] if self.exclusive else outputs.sigmoid()

    def __call__(self, signal: Signal) -> np.ndarray:
        return self._muted(super().__call__(signal), signal)

    def with_local_speakers(self, signal: Signal) -> tuple[np.ndarray, list[Window]]:
        """The probabilities and, from the same pass, each window's (frames, local speakers) ones."""
        network, labels, inputs = self.network, len(self.labels), self._rows(signal)
        if not hasattr(network, "with_local_speakers"):
            raise UserError(
                f"{type(network).__name__} tells no speakers apart. Use osd/model=pretrained, or "
                "diarize.analysis.local_speakers=false."
            )
        if len(inputs) < network.shortest_input:
            return self(signal), []

        def both(batch: Tensor) -> Tensor:
            logits, speaking = cast(Any, network).with_local_speakers(batch.to(self.device))
            return torch.cat([self.activate(logits), speaking], dim=2)

        windows = list(each_window(both, inputs, *self.window_and_hop, network.stride))
        probabilities = overlap_add(windows, len(inputs) // network.stride + 1)[:, :labels]
        return self._muted(probabilities, signal), [Window(first, own[:, labels:]) for first, own in windows]

    def _muted(self, probabilities: np.ndarray, signal: Signal) -> np.ndarray:
        if self.background:  # nothing sounds in digital silence, whatever a network makes of it
            probabilities[self._digitally_silent(signal, len(probabilities))] = 0
        return probabilities

    def _digitally_silent(self, signal: Signal, frames: int) -> np.ndarray:
        """Whether a frame and both its neighbours hold one constant value."""
        sounding = np.pad(~signal.is_constant_from(self.grid.edges(frames, signal.seconds)[:-1]), 1)
        return ~(sounding[:-2] | sounding[1:-1] | sounding[2:])

    def _description(self) -> dict[str, Any]:
        outputs = {"labels": self.labels, "exclusive": self.exclusive, "background": self.background}
        return super()._description() | outputs | {"overlap_seconds": self.overlap_seconds}
