"""Any network for features, on a learned mix of a pretrained encoder's layers."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from frametk.errors import UserError
from frametk.models.layers import MaskedBatchNorm, as_frames, as_map
from frametk.models.network import Network, Shape, build_network
from frametk.models.ssl_encoder import SslEncoder
from frametk.parts import Spec

# Hidden states have no order for 2-D convolutions to use, so a projection learns a small map for them.
_PLANES, _BINS = 16, 16
_NEVER_TRAINED = ("feature_extractor", "conv1", "conv2", "embed_positions")  # as is usual in fine-tuning


class SslNetwork(Network):
    """It holds the encoder and takes the waveform, so it runs in windows and on a GPU as any other does."""

    takes_waveform = True

    def __init__(self, shape: Shape, frontend: dict[str, Any], model: Spec) -> None:
        super().__init__(shape)
        self.ssl = ssl = SslEncoder(**frontend)
        self.model = build_network(model, Shape(shape.sample_rate, _PLANES, _BINS, shape.outputs))
        if self.model.takes_waveform:
            raise UserError(
                f"{type(self.model).__name__} takes the waveform, and no front end. Choose another."
            )
        # Strides are chosen for fbank's 10 ms. To keep a network's frame rate, each 20 ms becomes two frames.
        self._halves = 1 if self.model.stride % 2 else 2
        self.mix = nn.Parameter(torch.zeros(len(ssl.layers)))
        self.norm = MaskedBatchNorm(ssl.size // len(ssl.layers))
        self.projection = nn.Linear(self.norm.num_features, self._halves * _PLANES * _BINS)
        fixed = [f"ssl.transformer.{name}" for name in _NEVER_TRAINED if hasattr(ssl.transformer, name)]
        self.outputs, self.lr_shares = self.model.outputs, dict.fromkeys(["ssl", *fixed], 0)
        self._place_in_time(ssl.hop_samples, ssl.length_samples)

    def _place_in_time(self, hop: int, length: int) -> None:
        """For inputs of which the encoder's frames take `length` every `hop`."""
        model, halves, self._hop, self._length = self.model, self._halves, hop, length
        self.stride = model.stride // halves * hop
        self.offset = model.offset / halves * hop + (length - 1) / 2
        self.shortest_input = length + (model.shortest_input - 1) // halves * hop
        self.reach = (model.reach / halves + self.ssl.reach_samples / self.ssl.hop_samples) * hop

    def on_features(self) -> Self:
        """With the very same weights, but on the grid of the encoder's stored frames."""
        view = copy.copy(self)
        view.takes_waveform = False
        view._place_in_time(1, 1)
        return view

    @property
    def head(self) -> nn.Module | None:
        return getattr(self.model, "head", None)

    def output_frames(self, inputs: int) -> int:
        return self.model.output_frames(self._halves * (1 + (inputs - self._length) // self._hop))

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`inputs` are (batch, samples), or the (batch, frames, size) that the encoder has made of them."""
        if inputs.ndim == 2 and lengths is None:
            inputs = self.ssl.extract_batch(inputs)
        elif inputs.ndim == 2 and lengths is not None:
            # The encoder normalises whole rows, so padding is cut off.
            rows = [self.ssl(row[:length]) for row, length in zip(inputs, lengths.tolist(), strict=True)]
            inputs, lengths = pad_sequence(rows, batch_first=True), lengths.new_tensor(list(map(len, rows)))
        with torch.autocast(inputs.device.type, enabled=False):  # casting would cost more than the sum
            layers = inputs.unflatten(2, (len(self.mix), -1)).float()
            mixed = (self.mix.softmax(dim=0)[None] @ layers)[:, :, 0]
        frames = self.projection(as_frames(self.norm(as_map(mixed, mixed.shape[2]), lengths)))
        frames = frames.unflatten(2, (self._halves, -1)).flatten(1, 2)
        return self.model(frames, None if lengths is None else lengths * self._halves)


def on_encoder(model: Spec, shape: Shape, encoder: SslEncoder, most_piece_seconds: float) -> Network:
    """A new network on a copy of this encoder."""
    seconds = max(min(encoder.arguments["piece_seconds"], most_piece_seconds), encoder.grid.step_seconds)
    frontend = encoder.arguments | {"piece_seconds": seconds}
    network = build_network({"_target_": "ssl_network", "frontend": frontend, "model": model}, shape)
    network.get_submodule("ssl").load_state_dict(encoder.state_dict())
    return network
