"""Stand-ins for the layers that torch's exporter takes badly or not at all. They give the same results."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from frametk.models.sinc import FilterBank

OPSET = 18
_GATE_ORDERS = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}  # torch's gates, in ONNX's order


class _FixedFilters(FilterBank):
    """A plain convolution, with the taps that a bank has learned."""

    def __init__(self, bank: FilterBank) -> None:
        super().__init__(bank.length, bank.stride, bank.padding, bank.dilation)
        self.weight = nn.Parameter(bank.taps().detach()[:, None])

    def forward(self, samples: Tensor) -> Tensor:
        return torch.conv1d(samples[:, None], self.weight, None, self.stride, self.padding, self.dilation).mT


class _Recurrent(nn.Module):
    """ONNX's own LSTM or GRU. The exporter would trace each frame of torch's, for minutes."""

    def __init__(self, layers: nn.RNNBase) -> None:
        super().__init__()
        self.kind, self.size = layers.mode, layers.hidden_size
        order = _GATE_ORDERS[self.kind]

        def gathered(layer: int, *names: str) -> nn.Parameter:
            def gates(name: str) -> Tensor:
                return getattr(layers, name).detach().unflatten(0, (len(order), -1))[order].flatten(0, 1)

            ways = ([gates(f"{name}_l{layer}{way}") for name in names] for way in ("", "_reverse"))
            return nn.Parameter(torch.stack([torch.cat(way) for way in ways]))

        parts = (["weight_ih"], ["weight_hh"], ["bias_ih", "bias_hh"])
        self.layers = nn.ModuleList(
            nn.ParameterList(gathered(layer, *names) for names in parts) for layer in range(layers.num_layers)
        )

    @staticmethod
    def stands_for(layer: nn.Module) -> bool:
        if not isinstance(layer, nn.LSTM | nn.GRU):
            return False
        return layer.bidirectional and layer.batch_first and layer.bias and not layer.proj_size

    def forward(self, frames: Tensor) -> tuple[Tensor, None]:
        attributes: dict[str, Any] = {"direction": "bidirectional", "hidden_size": self.size}
        if self.kind == "GRU":
            attributes["linear_before_reset"] = 1
        frames = frames.transpose(0, 1)
        for weights in self.layers.children():
            shape = (frames.shape[0], 2, frames.shape[1], self.size)
            frames = torch.onnx.ops.symbolic(
                self.kind,
                (frames, *weights.parameters()),
                attributes,
                dtype=frames.dtype,
                shape=shape,
                version=OPSET,
            )
            frames = frames.transpose(1, 2).flatten(2)
        return frames.transpose(0, 1), None


def with_stand_ins(module: nn.Module) -> nn.Module:
    """A copy that can only be exported."""
    module = copy.deepcopy(module).to(memory_format=torch.contiguous_format)
    for name, layer in list(module.named_modules()):
        if isinstance(layer, FilterBank):
            module.set_submodule(name, _FixedFilters(layer))
        elif _Recurrent.stands_for(layer):
            module.set_submodule(name, _Recurrent(layer))
    return module.eval()
