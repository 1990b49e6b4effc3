"""FunASR's x-vector network, which is also the speech encoder of its SOND: a pre-activation ResNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from frametk.models.layers import as_map
from frametk.models.network import Network, Shape

_LEAST_VARIANCE = 1e-12


def _norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3)


def _normed(conv: nn.Conv2d, norm: nn.BatchNorm2d, maps: Tensor) -> Tensor:
    """At inference, in one pass."""
    if norm.training or not torch.is_inference_mode_enabled():
        return norm(conv(maps))
    assert norm.running_mean is not None and norm.running_var is not None
    weight, bias = nn.utils.fuse_conv_bn_weights(
        conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return functional.conv2d(maps, weight, bias, conv.stride, conv.padding)


class _Block(nn.Module):
    def __init__(self, inputs: int, stride: int) -> None:
        super().__init__()
        self.stride, outputs = stride, inputs * stride
        self.norm1, self.conv1 = _norm(inputs), nn.Conv2d(inputs, outputs, 3, stride, 2 - stride, bias=False)
        self.norm2, self.conv2 = _norm(outputs), nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        nn.init.zeros_(self.conv2.weight)  # so that depth does not slow the first steps
        if stride > 1:
            self.shortcut, self.shortcut_norm = nn.Conv2d(inputs, outputs, 1, bias=False), _norm(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.norm1(maps).relu_()
        if self.stride > 1:
            # TensorFlow's padding, which the published weights learned with: an even length gets none in front.
            hidden = functional.pad(hidden, (maps.shape[3] % 2, 1, maps.shape[2] % 2, 1))
            # Sliced here, since the gradient of a narrow, strided 1 x 1 convolution crashes some CPU kernels.
            maps = _normed(self.shortcut, self.shortcut_norm, maps[:, :, ::2, ::2])
        return self.conv2(_normed(self.conv1, self.norm2, hidden).relu_()).add_(maps)


class XVector(Network):
    """A frame's embedding is the x-vector of the `pooled_frames` around it."""

    # Whether a window that reaches past the input repeats its last frame, as in SOND's encoder, or is cut short.
    repeats_edges = False

    def __init__(
        self,
        shape: Shape,
        blocks: list[int],
        channels: int,
        pooled_frames: int,
        embedding_size: int,
        pooled_channels: int = 256,
    ) -> None:
        """Each group of `blocks` after the first halves time and frequency, and doubles the channels."""
        super().__init__(shape)
        self.outputs, self.pooled_frames = embedding_size, pooled_frames
        self.stem, self.stem_norm = nn.Conv2d(shape.planes, channels, 3, 1, 1, bias=False), _norm(channels)
        self.groups, reach = nn.Sequential(), 1
        for group, count in enumerate(blocks):
            self.groups.append(layers := nn.Sequential())
            for stride in [2 if group else 1] + [1] * (count - 1):
                layers.append(_Block(channels * self.stride, stride))
                reach += self.stride * (1 + stride)
                self.stride *= stride
        self.offset = (self.stride - 1) / 2
        self.edge_frames = -(-reach // self.stride)  # the `moments` at each end that the zero padding reaches
        self.last = nn.Conv2d(channels * self.stride, pooled_channels, 1)
        self.last_norm = _norm(pooled_channels)
        self.head = nn.Linear(2 * pooled_channels, embedding_size)

    def moments(self, inputs: Tensor) -> Tensor:
        """(batch, output frames, 2 * pooled channels): the last map's means, then variances, over frequency."""
        maps = _normed(self.stem, self.stem_norm, as_map(inputs, self.shape.planes)).relu_()
        maps = self.last_norm(self.last(self.groups(maps)).relu_()).permute(0, 3, 2, 1).float()
        mean = maps.mean(dim=2, keepdim=True)
        return torch.cat([mean[:, :, 0], (maps - mean).square().mean(dim=2)], dim=2)

    def _embed(self, moments: Tensor, weights: Tensor) -> Tensor:
        """Statistics pooling by (embeddings, frames) weights. In float32, a variance near zero would be lost."""
        (means, variances), weights = moments.double().chunk(2, dim=2), weights.double()
        weights = weights / weights.sum(dim=1, keepdim=True)
        mean = weights @ means
        variance = (weights @ (variances + means.square()) - mean.square()).float()
        return self.head(torch.cat([mean.float(), variance.clamp(min=_LEAST_VARIANCE).sqrt()], dim=2))

    def windowed(self, moments: Tensor) -> Tensor:
        """(batch, frames, embedding size)."""
        frames, width = torch.arange(moments.shape[1], device=moments.device), self.pooled_frames
        taken = frames[:, None] + torch.arange(width, device=moments.device) - width // 2
        if self.repeats_edges:
            taken = taken.clamp(0, len(frames) - 1)
        return self._embed(moments, (taken[..., None] == frames).sum(dim=1))

    def pooled(self, inputs: Tensor) -> Tensor:
        moments = self.moments(inputs)
        return self._embed(moments, moments.new_ones(1, moments.shape[1]))[:, 0]

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None:
            return self.windowed(self.moments(inputs))
        # Row by row, since the padding of a strided convolution depends on the length.
        rows = [self(row[None, :length])[0] for row, length in zip(inputs, lengths, strict=True)]
        return pad_sequence(rows, batch_first=True)
