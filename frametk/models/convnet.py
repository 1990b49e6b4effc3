"""The default network for features: 2-D convolutions over the spectrum, then dilated ones along time."""

import math

import torch
from torch import Tensor, nn

from frametk.errors import UserError
from frametk.models.layers import (
    Blocks,
    ConvBlock,
    as_frames,
    as_map,
    dilated_blocks,
    run_recurrent,
    shortened,
)
from frametk.models.network import Network, Shape

# The stem's maps of more frames no longer fit a processor's cache. Later layers gain from more.
_CACHED_FRAMES = 2048


class ConvNet(Network):
    def __init__(
        self,
        shape: Shape,
        stem: list[list[int]],
        channels: int,
        dilations: list[int],
        pool_frequency: bool = False,
        lstm_size: int = 0,
        hidden_size: int = 0,
        dropout: float = 0.0,
        embedding_size: int = 0,
    ) -> None:
        """Each row of `stem` is a 3 x 3 layer's channels, stride in time and stride in frequency.

        `pool_frequency` keeps each channel's mean and maximum in place of every bin, so that a sound is
        recognised at any pitch. With `embedding_size`, the outputs are speaker embeddings, not classes.
        """
        super().__init__(shape)
        if not stem or any(len(row) != 3 or min(row) < 1 for row in stem):
            raise UserError(
                "A model's stem must list [channels, time stride, frequency stride], all positive."
            )
        self.outputs = embedding_size or shape.outputs
        self.stride = math.prod(row[1] for row in stem)
        steps = [math.prod(row[1] for row in stem[:layer]) for layer in range(len(stem))]
        self.reach = sum(steps) + self.stride * sum(dilations)
        self.pool_frequency = pool_frequency

        self.stem, width, bins = Blocks(), shape.planes, shape.bins
        for layer_channels, time_stride, frequency_stride in stem:
            self.stem.append(ConvBlock(width, layer_channels, (3, 3), (time_stride, frequency_stride)))
            width, bins = layer_channels, -(-bins // frequency_stride)
        stem_size = width * (2 if pool_frequency else bins)
        self.body = Blocks([ConvBlock(stem_size, channels, (1, 1)), *dilated_blocks(channels, dilations)])
        if hidden_size:
            self.body.append(ConvBlock(channels, hidden_size, (1, 1)))
        width = hidden_size or channels
        self.lstm = nn.LSTM(width, lstm_size, batch_first=True, bidirectional=True) if lstm_size else None
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(width + 2 * lstm_size, self.outputs)

    def _run_stem(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        maps, _ = self.stem(as_map(inputs, self.shape.planes, lengths), lengths)
        if self.pool_frequency:
            maps = torch.stack([maps.mean(dim=2), maps.amax(dim=2)], dim=2)
        return as_frames(maps)

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        if torch.is_inference_mode_enabled() and not self.training and lengths is None and inputs.is_cpu:
            rows = max(1, _CACHED_FRAMES // inputs.shape[1])
            frames = torch.cat([self._run_stem(part) for part in inputs.split(rows)])
        else:
            frames = self._run_stem(inputs, lengths)
        maps, lengths = self.body(as_map(frames, frames.shape[2]), shortened(lengths, self.stride))
        frames = as_frames(maps)
        if self.lstm:
            frames = torch.cat([frames, run_recurrent(self.lstm, frames, lengths)], dim=2)
        return self.head(self.dropout(frames))
