"""The network of pyannote's segmentation-3.0 (Plaquet and Bredin, 2023), as an overlap detector."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from frametk.errors import UserError
from frametk.models.network import Network, Shape
from frametk.models.powerset import power_set
from frametk.models.sinc import SincConv1d

SAMPLE_RATE = 16000
CODING = power_set(3, 2)
_FRAME_WIDTH_SAMPLES = 991


class Segmentation(Network):
    """SincNet and BiLSTMs, with a softmax over the power set of three local speakers."""

    takes_waveform = True
    stride = 270
    offset = (_FRAME_WIDTH_SAMPLES - 1) / 2
    shortest_input = _FRAME_WIDTH_SAMPLES + stride  # instance normalisation needs two frames

    def __init__(self, shape: Shape, repository: str) -> None:
        super().__init__(shape)
        if shape.sample_rate != SAMPLE_RATE:
            raise UserError(f"The pretrained overlap detector needs frontend.sample_rate={SAMPLE_RATE}.")
        self.repository = repository
        self.input_norm = nn.InstanceNorm1d(1, affine=True)
        self.sinc = SincConv1d(SAMPLE_RATE, filters=40, length=251, stride=10, quadrature=True)
        self.convs = nn.ModuleList([nn.Conv1d(80, 60, 5), nn.Conv1d(60, 60, 5)])
        self.norms = nn.ModuleList(nn.InstanceNorm1d(channels, affine=True) for channels in (80, 60, 60))
        self.lstm = nn.LSTM(60, 128, num_layers=4, batch_first=True, bidirectional=True)
        self.linears = nn.ModuleList([nn.Linear(256, 128), nn.Linear(128, 128)])
        self.head = nn.Linear(128, len(CODING))
        # The power set stops at two voices. This says "never three" until fine-tuning teaches it more.
        self.three_voices_head = nn.Linear(128, 1)
        nn.init.zeros_(self.three_voices_head.weight)
        nn.init.constant_(self.three_voices_head.bias, -6.0)

    def output_frames(self, inputs: int) -> int:
        return (inputs - _FRAME_WIDTH_SAMPLES) // self.stride + 1

    def load_pretrained(self, local: Path | None) -> bool:
        from frametk.detection.segmentation_weights import find_onnx_file, load_onnx_weights

        load_onnx_weights(self, find_onnx_file(self.repository, local))
        return True

    def _convolve(self, samples: Tensor) -> Tensor:
        """(batch, samples) to (batch, 60, frames)."""
        with torch.autocast(samples.device.type, enabled=False):  # bfloat16 would drown the weak bands
            maps = self.sinc(self.input_norm(samples[:, None])[:, 0]).mT.abs()
        for layer, norm in enumerate(self.norms):
            maps = self.convs[layer - 1](maps) if layer else maps
            maps = functional.leaky_relu(norm(functional.max_pool1d(maps, 3)))
        return maps

    def _convolve_one(self, samples: Tensor, taps: Tensor) -> Tensor:
        """The same for (samples,) on a CPU, in a fifth of the time: one row fits its cache, channels last."""
        maps = self.input_norm(samples[None, None])[:, :, None]
        layers: list[tuple[Any, Any]] = [
            (taps[:, None], None),
            *((conv.weight, conv.bias) for conv in self.convs),
        ]
        for layer, ((weight, bias), norm) in enumerate(zip(layers, self.norms, strict=True)):
            weight = weight[:, :, None].to(memory_format=torch.channels_last)
            maps = functional.conv2d(maps, weight, bias, (1, 1 if layer else self.sinc.stride))
            maps = functional.max_pool2d(maps if layer else maps.abs_(), (1, 3))
            scale, shift = norm.parameters()
            maps = functional.leaky_relu_(functional.group_norm(maps, len(weight), scale, shift))
        return maps[0, :, 0]

    def hidden(self, samples: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, 128)."""
        if torch.is_inference_mode_enabled() and samples.is_cpu and not torch.is_autocast_enabled("cpu"):
            taps = self.sinc.taps()
            maps = torch.stack([self._convolve_one(row, taps) for row in samples])
        else:
            maps = self._convolve(samples)
        frames = self.lstm(maps.mT)[0]
        for linear in self.linears:
            frames = functional.leaky_relu(linear(frames))
        return frames

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The logits of at least one, two and three voices."""
        if lengths is not None:  # the normalisations span a whole row, so padding must be cut off
            rows = [self(row[None, :length])[0] for row, length in zip(inputs, lengths.tolist(), strict=True)]
            return pad_sequence(rows, batch_first=True)
        return self.with_local_speakers(inputs)[0]

    def with_local_speakers(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Those logits, and (batch, frames, 3) probabilities that each of a window's own speakers talks."""
        hidden = self.hidden(samples)
        classes, sizes = self.head(hidden).float(), CODING.members.sum(axis=1)

        def of_sets(chosen: np.ndarray) -> Tensor:
            return classes[..., np.flatnonzero(chosen).tolist()].logsumexp(dim=2)

        at_least = [of_sets(sizes >= n) - of_sets(sizes < n) for n in (1, 2)]
        logits = torch.stack([*at_least, self.three_voices_head(hidden)[..., 0].float()], dim=2)
        return logits, classes.softmax(dim=2) @ torch.from_numpy(CODING.members).to(classes)
