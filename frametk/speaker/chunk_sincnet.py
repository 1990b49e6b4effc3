"""SincNet as published: a network on one short chunk of samples, which ends in dense layers."""

import itertools

import torch
from torch import Tensor, nn

from frametk.models.layers import valid_frames
from frametk.models.network import Network, Shape
from frametk.models.sinc import SincConv1d

_POOL, _KERNEL, _CONVOLUTIONS = 3, 5, 2
_CHUNKS_AT_ONCE = 64  # at inference; each takes several megabytes


def _peaks(bands: Tensor) -> Tensor:
    """(batch, frames, filters) pooled to (batch, filters, frames). Only a map pools fast in the first order."""
    maps = bands.abs()[:, None].permute(0, 3, 1, 2)
    return nn.functional.max_pool2d(maps, (1, _POOL)).permute(0, 2, 3, 1)[:, 0].mT.contiguous()


class ChunkSincNet(Network):
    """Gives an embedding for a chunk every `hop_seconds`."""

    takes_waveform = True

    def __init__(
        self,
        shape: Shape,
        filters: int,
        length: int,
        channels: int,
        dense_sizes: list[int],
        embedding_size: int,
        layer_norm: bool,
        chunk_seconds: float,
        hop_seconds: float,
        sinc_stride: int = 1,
        padding: int = 0,
        dilation: int = 1,
        low_hertz: float = 30.0,
        high_hertz: float | None = None,
    ) -> None:
        """`layer_norm` gives the paper's LayerNorm and leaky ReLU, in place of BatchNorm and ReLU."""
        super().__init__(shape)
        self.outputs = embedding_size
        self.shortest_input = samples = round(chunk_seconds * shape.sample_rate)
        self.stride, self.offset = max(1, round(hop_seconds * shape.sample_rate)), (samples - 1) / 2
        self.input_norm = nn.LayerNorm(samples) if layer_norm else nn.Identity()
        self.bank = SincConv1d(
            shape.sample_rate, filters, length, sinc_stride, padding, dilation, low_hertz, high_hertz
        )

        def activation() -> nn.Module:
            return nn.LeakyReLU(0.2) if layer_norm else nn.ReLU()

        layers: list[nn.Module] = []
        width, frames = filters, (samples + 2 * padding - self.bank.span) // sinc_stride + 1
        for layer in range(1 + _CONVOLUTIONS):
            if layer:
                layers.append(nn.Conv1d(width, channels, _KERNEL))
                width, frames = channels, frames - _KERNEL + 1
            frames //= _POOL
            if frames < 1:
                raise ValueError("chunk_seconds is too short for these filters")
            norm = nn.LayerNorm([width, frames]) if layer_norm else nn.BatchNorm1d(width)
            layers += [nn.MaxPool1d(_POOL) if layer else nn.Identity(), norm, activation()]
        layers.append(nn.Flatten())
        for before, size in itertools.pairwise([width * frames, *dense_sizes]):
            layers += [nn.Linear(before, size, bias=False), nn.BatchNorm1d(size), activation()]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear([width * frames, *dense_sizes][-1], embedding_size)

    def output_frames(self, inputs: int) -> int:
        return (inputs - self.shortest_input) // self.stride + 1

    def embed(self, chunks: Tensor) -> Tensor:
        return self.head(self.body(self.bank.pooled(self.input_norm(chunks), _peaks)))

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        chunks = inputs.unfold(1, self.shortest_input, self.stride)
        if lengths is None:
            lengths = torch.full((len(inputs),), inputs.shape[1], device=inputs.device)
        valid = valid_frames((lengths - self.shortest_input) // self.stride + 1, chunks.shape[1])
        batches = [chunks[valid]] if self.training else chunks[valid].split(_CHUNKS_AT_ONCE)
        embeddings = torch.cat([self.embed(batch) for batch in batches])
        return embeddings.new_zeros(*valid.shape, self.outputs).index_put_((valid,), embeddings)
