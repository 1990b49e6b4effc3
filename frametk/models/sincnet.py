"""SincNet as a speaker embedder: learned band energies from the waveform, then convolutions along time."""

from torch import Tensor, nn

from frametk.models.layers import (
    Blocks,
    ConvBlock,
    MaskedBatchNorm,
    as_frames,
    as_map,
    dilated_blocks,
    shortened,
    valid_frames,
)
from frametk.models.network import Network, Shape
from frametk.models.sinc import SincConv1d

_ENERGY_STEP_SECONDS = 0.01
_ENERGY_FLOOR = 1e-4


class SincNet(Network):
    takes_waveform = True

    def __init__(
        self,
        shape: Shape,
        filters: int,
        length: int,
        sinc_stride: int,
        channels: int,
        dilations: list[int],
        hidden_size: int,
        embedding_size: int,
    ) -> None:
        super().__init__(shape)
        self.outputs = embedding_size
        self.sinc = SincConv1d(shape.sample_rate, filters, length, sinc_stride, padding=length // 2)
        self.pool = max(1, round(_ENERGY_STEP_SECONDS * shape.sample_rate / sinc_stride))
        self.norm = MaskedBatchNorm(filters)
        self.body = Blocks(
            [
                ConvBlock(filters, channels, (5, 1), (2, 1)),
                ConvBlock(channels, channels, (5, 1), (2, 1)),
                *dilated_blocks(channels, dilations),
                ConvBlock(channels, hidden_size, (1, 1)),
            ]
        )
        self.head = nn.Linear(hidden_size, embedding_size)
        self.stride = sinc_stride * self.pool * 4
        self.offset = sinc_stride * (self.pool - 1) / 2

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is not None:
            inputs = inputs.masked_fill(~valid_frames(lengths, inputs.shape[1]), 0)
        step = self.sinc.stride * self.pool
        bands = self.sinc(nn.functional.pad(inputs, (0, -inputs.shape[1] % step))).abs()
        energies = (bands.unflatten(1, (-1, self.pool)).mean(dim=2).float() + _ENERGY_FLOOR).log()
        lengths = shortened(lengths, step)
        maps, _ = self.body(self.norm(as_map(energies, energies.shape[2]), lengths), lengths)
        return self.head(as_frames(maps))
