"""A network together with its front end and its place in time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from frametk.errors import UserError
from frametk.files import read_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import waveform_at
from frametk.frontend.signal import Rows, Signal
from frametk.models.network import Network, load_network, save_network
from frametk.models.threads import in_parallel
from frametk.models.windows import run_windows
from frametk.timeline import FrameGrid
from frametk.validation import built
from frametk.values import Seconds


@dataclass
class FrameModel:
    network: Network
    extractor: FeatureExtractor
    window_seconds: Seconds

    def __post_init__(self) -> None:
        """Of any other front end, a network on samples takes only the rate."""
        if self.network.takes_waveform:
            self.extractor = FeatureExtractor(waveform_at(self.extractor.sample_rate))
        elif self.extractor.is_waveform:
            raise UserError(
                f"{type(self.network).__name__} takes features, but its front end is the waveform. "
                "Choose another, such as frontend=fbank."
            )

    @property
    def hop_share(self) -> float:
        """Of a window. A little overlap hides the windows' edges."""
        return 0.9

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def grid(self) -> FrameGrid:
        return self.extractor.grid.strided(self.network.stride, self.network.offset)

    @property
    def input_grid(self) -> FrameGrid:
        return self.extractor.grid

    @property
    def shortest_samples(self) -> int:
        """The least audio that gives an output."""
        front_end = self.extractor.front_end
        return front_end.length_samples + (self.network.shortest_input - 1) * front_end.hop_samples

    @property
    def window_and_hop(self) -> tuple[int, int]:
        """In the network's inputs. A hop is whole frames, and no more than a window gives."""
        network = self.network
        window = max(
            self.input_grid.frames_in(self.window_seconds), network.shortest_input + 2 * network.stride
        )
        frames = min(round(window * self.hop_share) // network.stride, network.output_frames(window))
        return window, max(frames, 1) * network.stride

    def _rows(self, signal: Signal) -> Rows:
        return signal.features(self.extractor, in_parallel)

    def inputs(self, signal: Signal) -> Tensor:
        """All at once, for an excerpt."""
        return signal.features(self.extractor)[:]

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs

    def run(self, inputs: Rows) -> np.ndarray:
        """(frames, outputs) on `grid`, for inputs of any length."""
        network, device = self.network, self.device
        if len(inputs) < network.shortest_input:
            return self.activate(torch.zeros(0, network.outputs)).numpy()
        window, hop = self.window_and_hop
        return run_windows(
            lambda batch: self.activate(network(batch.to(device)).float()),
            inputs,
            window,
            hop,
            network.stride,
        )

    def __call__(self, signal: Signal) -> np.ndarray:
        return self.run(self._rows(signal))

    def _description(self) -> dict[str, Any]:
        return {"window_seconds": self.window_seconds}

    def save(self, folder: Path) -> None:
        write_json(folder / "frames.json", self._description())
        save_network(self.network, folder)

    @classmethod
    def load(cls, folder: Path, extractor: FeatureExtractor, device: torch.device, trust_code: bool) -> Self:
        network, file = load_network(folder, device, trust_code), folder / "frames.json"
        return built(cls, network, extractor, stored=read_json(file), place=f"{file}: settings")
