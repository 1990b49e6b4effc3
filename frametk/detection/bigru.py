"""The reference frame classifier: a few convolutions along time, then bidirectional GRUs."""

import torch
from torch import Tensor, nn

from frametk.errors import UserError
from frametk.models.layers import MaskedBatchNorm, as_frames, as_map, run_recurrent
from frametk.models.network import Network, Shape


class ConvBiGru(Network):
    def __init__(
        self,
        shape: Shape,
        channels: int,
        kernels: list[int],
        batch_norm: bool,
        dropout: float,
        gru_size: int,
        gru_layers: int,
    ) -> None:
        super().__init__(shape)
        if not kernels or any(kernel % 2 == 0 for kernel in kernels):
            raise UserError(
                f"A model's kernels must be odd, so that frames keep their centres; got {kernels}."
            )
        sizes = [shape.planes * shape.bins, *[channels] * len(kernels)]
        self.convs = nn.ModuleList(
            nn.Conv2d(size, channels, (1, kernel), padding=(0, kernel // 2))
            for size, kernel in zip(sizes, kernels, strict=False)
        )
        self.norms = nn.ModuleList(MaskedBatchNorm(channels) for _ in kernels if batch_norm)
        self.dropout = nn.Dropout(dropout)
        self.gru = nn.GRU(channels, gru_size, gru_layers, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * gru_size, shape.outputs)

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = inputs
        for layer, conv in enumerate(self.convs):
            maps = conv(as_map(frames, frames.shape[2], lengths))
            frames = self.dropout(as_frames(self.norms[layer](maps, lengths) if self.norms else maps).relu())
        # The GRU's many small steps are slower in bfloat16.
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head(run_recurrent(self.gru, frames.float(), lengths))
