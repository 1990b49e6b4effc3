"""Writing one network as an ONNX file, which is checked against the network."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from frametk.errors import UserError
from frametk.export.layers import OPSET, with_stand_ins
from frametk.models.network import Network

_TOLERANCE = 2e-3  # of an output, and again of its size

Forward = Callable[..., Tensor]  # of a network and its inputs
Examples = Callable[[int], dict[str, Tensor]]  # random inputs by name, for a batch size


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, forward: Forward) -> None:
        super().__init__()
        self.network, self._forward = network, forward

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:  # torch 2.9 cannot export `*inputs`
        return self._forward(self.network, *inputs)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own workings, at length."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _traced(network: Network, forward: Forward, inputs: dict[str, Tensor], output: str) -> bytes:
    try:
        with _quietly():
            program = torch.onnx.export(
                _Graph(with_stand_ins(network), forward).eval(),
                (tuple(inputs.values()),),
                input_names=list(inputs),
                output_names=[output],
                dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise UserError(
            f"{type(network).__name__} cannot be exported ({reason}). Its forward must suit torch.export."
        ) from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    return program.model_proto.SerializeToString()


@torch.no_grad()
def write_graph(
    path: Path, network: Network, forward: Forward, examples: Examples, output: str
) -> dict[str, Any]:
    """Returns the file's name, and the types and shapes of its inputs and its output."""
    graph, inputs = _traced(network, forward, examples(2), output), examples(3)
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    (found,) = session.run(None, {name: values.numpy() for name, values in inputs.items()})
    expected = forward(network, *inputs.values())
    if found.shape != expected.shape or not np.allclose(found, expected.numpy(), _TOLERANCE, _TOLERANCE):
        raise UserError(
            f"{type(network).__name__} gives other results as ONNX than in torch, so it is not exported. "
            "Try another release of torch and onnxscript."
        )
    path.write_bytes(graph)

    def described(tensors: dict[str, Tensor]) -> dict[str, Any]:
        return {
            name: {"type": values.numpy().dtype.name, "shape": ["batch", *values.shape[1:]]}
            for name, values in tensors.items()
        }

    return {"file": path.name, "inputs": described(inputs), "outputs": described({output: expected})}
