"""A ResNet whose statistics are pooled over a sliding window. The published SOND's is in xvector.py."""

import torch
from torch import Tensor, nn

from frametk.models.layers import (
    Blocks,
    ConvBlock,
    MaskedBatchNorm,
    as_frames,
    as_map,
    shortened,
    valid_frames,
    window_sums,
)
from frametk.models.network import Network, Shape


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.first = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.second = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.norms = nn.ModuleList(MaskedBatchNorm(outputs) for _ in range(2))
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False) if stride > 1 else nn.Identity()
        nn.init.zeros_(self.norms[1].weight)  # type: ignore[arg-type]  # so that depth does not slow the first steps

    def forward(self, maps: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        lengths = shortened(lengths, self.stride)
        changed = self.norms[1](self.second(self.norms[0](self.first(maps), lengths).relu_()), lengths)
        # Sliced here, since the gradient of a narrow, strided 1 x 1 convolution crashes some CPU kernels.
        return (changed + self.shortcut(maps[:, :, :: self.stride, :: self.stride])).relu_(), lengths


class ResNet(Network):
    def __init__(
        self, shape: Shape, blocks: list[int], channels: int, pooled_frames: int, embedding_size: int
    ) -> None:
        """Each group of `blocks` after the first halves time and frequency, and doubles the channels."""
        super().__init__(shape)
        self.outputs, self.stride, self.pooled_frames = embedding_size, 2 ** (len(blocks) - 1), pooled_frames
        self.body, width, bins = Blocks([ConvBlock(shape.planes, channels, (3, 3))]), channels, shape.bins
        for group, count in enumerate(blocks):
            for block in range(count):
                stride = 2 if group and not block else 1
                self.body.append(_Residual(width, width * stride, stride))
                width, bins = width * stride, -(-bins // stride)
        self.head = nn.Linear(2 * width * bins, embedding_size)

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        maps, lengths = self.body(as_map(inputs, self.shape.planes, lengths), lengths)
        frames = as_frames(maps).float()
        real = (
            torch.ones_like(frames[..., 0])
            if lengths is None
            else valid_frames(lengths, frames.shape[1]).float()
        )
        counts = window_sums(real[..., None], self.pooled_frames).clamp(min=1)
        mean, mean_square = (
            window_sums(each, self.pooled_frames) / counts for each in (frames, frames.square())
        )
        deviation = (mean_square - mean.square()).clamp(min=1e-4).sqrt()
        return self.head(torch.cat([mean, deviation], dim=2))
