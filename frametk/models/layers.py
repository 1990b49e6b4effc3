"""Layers that the networks share.

Maps are (batch, channels, bins, frames), stored channels last: on a CPU, convolutions along time run
twice as fast that way as with any other order.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


def valid_frames(lengths: Tensor, frames: int) -> Tensor:
    """(batch, frames) booleans that are false on padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def shortened(lengths: Tensor | None, stride: int) -> Tensor | None:
    return None if lengths is None else -(-lengths // stride)


def as_map(inputs: Tensor, planes: int, lengths: Tensor | None = None) -> Tensor:
    """(batch, frames, planes * bins) as a map, with zeros on padding like those beyond a convolution's edge."""
    if lengths is not None:
        inputs = inputs.masked_fill(~valid_frames(lengths, inputs.shape[1])[..., None], 0)
    return inputs.unflatten(2, (planes, -1)).permute(0, 2, 3, 1).contiguous(memory_format=torch.channels_last)


def as_frames(maps: Tensor) -> Tensor:
    """A map as (batch, frames, bins * channels)."""
    return maps.permute(0, 3, 2, 1).flatten(2)


def window_sums(values: Tensor, width: int) -> Tensor:
    """(batch, frames, size) sums over the frames within `width // 2` of each."""
    reach = width // 2
    means = nn.functional.avg_pool2d(values.mT[:, :, None], (1, 2 * reach + 1), 1, (0, reach))
    return means[:, :, 0].mT * (2 * reach + 1)


class MaskedBatchNorm(nn.BatchNorm2d):
    """Leaves padding out of the statistics, and sets it to zero."""

    def forward(self, maps: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None:
            return super().forward(maps)
        valid = valid_frames(lengths, maps.shape[3])
        by_frame = maps.permute(0, 3, 1, 2)
        normalised = torch.zeros_like(by_frame)
        normalised[valid] = super().forward(by_frame[valid][..., None])[..., 0]
        return normalised.permute(0, 2, 3, 1).contiguous(memory_format=torch.channels_last)


class ConvBlock(nn.Module):
    """Convolution, batch normalisation and ReLU, with a shortcut around them when the shape allows it."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int],
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
    ) -> None:
        """`kernel` and `stride` are (frames, bins), and `dilation` is along time."""
        super().__init__()
        padding = (kernel[1] // 2, kernel[0] // 2 * dilation)
        self.conv = nn.Conv2d(inputs, outputs, kernel[::-1], stride[::-1], padding, (1, dilation), bias=False)
        self.norm = MaskedBatchNorm(outputs)
        self.has_shortcut = inputs == outputs and stride == (1, 1)

    def forward(self, maps: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        lengths = shortened(lengths, self.conv.stride[1])
        if torch.is_inference_mode_enabled() and not self.training and lengths is None:
            changed = self._folded(maps).relu_()
            return changed.add_(maps) if self.has_shortcut else changed, None
        changed = self.norm(self.conv(maps), lengths).relu_()
        return maps + changed if self.has_shortcut else changed, lengths

    def _folded(self, maps: Tensor) -> Tensor:
        """The convolution and the normalisation in one pass.

        Folding costs little beside the convolution. Doing it on each call leaves one set of weights to
        train, save and export.
        """
        conv, norm = self.conv, self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
        # Dilation changes nothing for a single tap, but on one thread it makes torch take oneDNN's faster kernel.
        dilation = 2 if conv.kernel_size == (1, 1) and maps.is_cpu else conv.dilation
        return nn.functional.conv2d(maps, weight, bias, conv.stride, conv.padding, dilation)


class Blocks(nn.ModuleList):
    def forward(self, maps: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        for block in self:
            maps, lengths = block(maps, lengths)
        return maps, lengths


def dilated_blocks(channels: int, dilations: Sequence[int]) -> list[ConvBlock]:
    """Residual convolutions along time, for a map of one bin."""
    return [ConvBlock(channels, channels, (3, 1), dilation=dilation) for dilation in dilations]


def run_recurrent(layers: nn.RNNBase, frames: Tensor, lengths: Tensor | None) -> Tensor:
    """Packed when there is padding, which the backward direction would otherwise read first."""
    if lengths is None:
        return layers(frames)[0]
    packed = pack_padded_sequence(frames, lengths.cpu(), batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(layers(packed)[0], batch_first=True, total_length=frames.shape[1])[0]
