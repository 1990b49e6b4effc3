"""One step from several batches, whichever processes they fall to."""

import torch
from torch import Tensor, nn

from frametk.training import processes


class Accumulator:
    """Averages the gradients, and the normalisation statistics, that each batch of a step leaves in a module.

    The sums are float64, in which the order of adding float32 values hardly ever shows. So the result does
    not follow how the batches were shared out.
    """

    def __init__(self, module: nn.Module) -> None:
        self._weights, self._buffers = list(module.parameters()), list(module.buffers())
        self._sizes = [tensor.numel() for tensor in (*self._weights, *self._buffers)] + [len(self._weights)]
        self._sums = self._weights[0].new_zeros(sum(self._sizes), dtype=torch.float64)

    def add(self) -> None:
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self._weights]
        used = self._sums.new_tensor([weight.grad is not None for weight in self._weights])
        self._sums += torch.cat([tensor.flatten() for tensor in (*gradients, *self._buffers, used)])

    def put_back(self, batches: int) -> None:
        """Leave the means over the `batches` of all processes in the module, and start afresh."""
        *means, used = (processes.add_up(self._sums) / batches).split(self._sizes)
        gradients: list[Tensor] = [torch.empty_like(weight) for weight in self._weights]
        for tensor, mean in zip((*gradients, *self._buffers), means, strict=True):
            tensor.copy_(mean.view(tensor.shape))
        for weight, gradient, share in zip(self._weights, gradients, used.tolist(), strict=True):
            weight.grad = gradient if share else None  # the optimisers leave a weight without one alone
        self._sums.zero_()
