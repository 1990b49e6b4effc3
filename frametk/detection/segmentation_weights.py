"""Reading segmentation-3.0's weights (MIT licence) from its ONNX file, which holds no code."""

from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from scipy.optimize import least_squares

from frametk.detection.segmentation import CODING, SAMPLE_RATE, Segmentation
from frametk.errors import UserError
from frametk.models.hub import fetch, named

# The published classes: nobody, each of three speakers, and each pair.
_PUBLISHED_SETS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]])
_NAMES = {
    "input_norm": "sincnet.wav_norm1d",
    "convs.0": "sincnet.conv1d.1",
    "convs.1": "sincnet.conv1d.2",
    **{f"norms.{layer}": f"sincnet.norm1d.{layer}" for layer in range(3)},
}


def find_onnx_file(repository: str, local: Path | None) -> Path:
    if local:
        for path in (local, local / "model.onnx", local / "onnx" / "model.onnx"):
            if path.is_file():
                return path
        raise UserError(f"osd.pretrained_from: there is no model.onnx at {local}. Check the path.")
    return fetch(named(f"{repository}/onnx/model.onnx"), "it in osd.pretrained_from")


def _fit_band(even: np.ndarray, odd: np.ndarray) -> tuple[float, float]:
    """The cut-offs in hertz of a pair of filters, which the export folded into plain taps."""
    time = np.arange(len(even)) - len(even) // 2
    taps = (even + 1j * odd) / np.hamming(len(even))  # sinc(width * time) * exp(2 pi i * centre * time)

    def misfit(band: np.ndarray) -> np.ndarray:
        return (np.sinc(band[1] * time) * np.exp(2j * np.pi * band[0] * time) - taps).view(float)

    first = taps[len(even) // 2 + 1]
    guess = [np.angle(first) / (2 * np.pi), np.sqrt(6 * max(1 - abs(first), 1e-6)) / np.pi]
    centre, width = least_squares(misfit, guess, xtol=1e-12).x * SAMPLE_RATE
    return centre - abs(width) / 2, centre + abs(width) / 2


def _lstm_weights(
    layer: int, inputs: np.ndarray, hidden: np.ndarray, biases: np.ndarray
) -> dict[str, np.ndarray]:
    """ONNX orders the gates input, output, forget, cell; torch has input, forget, cell, output."""
    parts = {"weight_ih": inputs, "weight_hh": hidden} | dict(
        zip(("bias_ih", "bias_hh"), np.split(biases, 2, axis=1), strict=True)
    )
    return {
        f"lstm.{name}_l{layer}{suffix}": np.concatenate(
            [np.split(both[direction], 4)[gate] for gate in (0, 2, 3, 1)]
        )
        for name, both in parts.items()
        for direction, suffix in enumerate(("", "_reverse"))
    }


def load_onnx_weights(network: Segmentation, path: Path) -> None:
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
        stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}

        def operands(operation: str) -> list[list[np.ndarray]]:
            return [
                [stored[name] for name in node.input if name in stored]
                for node in graph.node
                if node.op_type == operation
            ]

        weights = {
            f"{ours}.{kind}": stored[f"{theirs}.{kind}"]
            for ours, theirs in _NAMES.items()
            for kind in ("weight", "bias")
        }
        for layer, arrays in enumerate(operands("LSTM")):
            weights |= _lstm_weights(layer, *arrays)
        (first,), (second,), (last,) = operands("MatMul")
        for layer, matrix in enumerate((first, second)):
            weights |= {
                f"linears.{layer}.weight": matrix.T,
                f"linears.{layer}.bias": stored[f"linear.{layer}.bias"],
            }
        order = np.argsort(CODING.encode(_PUBLISHED_SETS))
        weights |= {"head.weight": last.T[order], "head.bias": stored["classifier.bias"][order]}

        (taps,) = (array[:, 0].astype(float) for array in stored.values() if array.shape == (80, 1, 251))
        network.sinc.set_cutoffs_hertz(
            *torch.tensor([_fit_band(*pair) for pair in zip(taps[:40], taps[40:], strict=True)]).T
        )
        network.load_state_dict(
            network.state_dict() | {name: torch.tensor(array) for name, array in weights.items()}
        )
    except (DecodeError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{path} is not the unquantised ONNX export of segmentation-3.0 ({repr(error)[:100]}). "
            "Give onnx/model.onnx of onnx-community/pyannote-segmentation-3.0."
        ) from error
