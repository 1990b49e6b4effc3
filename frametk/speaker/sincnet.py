"""The fast SincNet, as a speaker embedder: learned band energies, then convolutions along time."""

from torch import Tensor, nn
from torch.nn import functional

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
from frametk.models.sinc import FilterBank, FreeConv1d, SincConv1d

_ENERGY_STEP_SECONDS = 0.01
_ENERGY_FLOOR = 1e-4
_PREEMPHASIS = 0.97  # or the strong low bands would leak into the weak high ones
_BODY_STRIDE = 4


class SincNet(Network):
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
        first_layer: str = "sinc",
        padding: int | None = None,
        dilation: int = 1,
        low_hertz: float = 30.0,
        high_hertz: float | None = None,
    ) -> None:
        """The baselines' `first_layer` is "free", which learns every tap, or "frontend", for fixed features.

        Without `padding`, the first filter is centred on the first sample.
        """
        super().__init__(shape)
        self.outputs, self.stride = embedding_size, _BODY_STRIDE
        padding = length // 2 * dilation if padding is None else padding
        self.bank: FilterBank | None = None
        if first_layer == "sinc":
            self.bank = SincConv1d(
                shape.sample_rate, filters, length, sinc_stride, padding, dilation, low_hertz, high_hertz
            )
        elif first_layer == "free":
            self.bank = FreeConv1d(filters, length, sinc_stride, padding, dilation)
        elif first_layer != "frontend":
            raise ValueError("first_layer must be sinc, free or frontend")
        if self.bank:
            self.takes_waveform = True
            self.pool = max(1, round(_ENERGY_STEP_SECONDS * shape.sample_rate / sinc_stride))
            self.stride *= sinc_stride * self.pool
            self.offset = sinc_stride * (self.pool - 1) / 2 + self.bank.span // 2 - padding

        bands = filters if self.bank else shape.planes * shape.bins
        self.norm = MaskedBatchNorm(bands)
        self.body = Blocks(
            [
                ConvBlock(bands, channels, (5, 1), (2, 1)),
                ConvBlock(channels, channels, (5, 1), (2, 1)),
                *dilated_blocks(channels, dilations),
                ConvBlock(channels, hidden_size, (1, 1)),
            ]
        )
        self.head = nn.Linear(hidden_size, embedding_size)

    def _log_energies(self, bank: FilterBank, samples: Tensor, lengths: Tensor | None) -> Tensor:
        """(batch, frames, filters), with a frame for every 10 ms begun."""
        samples = samples - _PREEMPHASIS * functional.pad(samples, (1, -1))
        if lengths is not None:
            samples = samples.masked_fill(~valid_frames(lengths, samples.shape[1]), 0)
        frames = -(-samples.shape[1] // (bank.stride * self.pool))
        needed = (frames * self.pool - 1) * bank.stride + bank.span - 2 * bank.padding
        energies = bank.pooled(
            functional.pad(samples, (0, max(needed - samples.shape[1], 0))),
            lambda bands: bands[:, : frames * self.pool].abs().unflatten(1, (frames, self.pool)).sum(dim=2),
        )
        return (energies.float() / self.pool + _ENERGY_FLOOR).log()

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.bank:
            inputs = self._log_energies(self.bank, inputs, lengths)
            lengths = shortened(lengths, self.stride // _BODY_STRIDE)
        maps, _ = self.body(self.norm(as_map(inputs, inputs.shape[2]), lengths), lengths)
        return self.head(as_frames(maps))
