"""Global CMVN as Kaldi's statistics, in text or binary, and as FunASR's am.mvn.

In memory it is Kaldi's (2, size + 1) matrix: the sums and the frame count, then the sums of squares and 0.
"""

import struct
from pathlib import Path
from typing import Literal

import numpy as np

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.text import read_text

_SMALLEST_VARIANCE = 1e-4  # keeps a band that was empty in training from blowing up
_BINARY_TYPES = {b"\0BDM ": "<f8", b"\0BFM ": "<f4"}
_BINARY_HEADER = struct.Struct("<5sxixi")  # the type, then rows and columns, each after its size in bytes


def mean_and_scale(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalised features are (features - mean) * scale."""
    mean, mean_square = statistics[:, :-1] / statistics[0, -1]
    return mean, np.maximum(mean_square - mean**2, _SMALLEST_VARIANCE) ** -0.5


def _numbers(text: str) -> np.ndarray:
    """Those in the first pair of brackets."""
    numbers, closed, _ = text.partition("[")[2].partition("]")
    if not closed:
        raise ValueError("its numbers are not between [ and ]")
    return np.array(numbers.split(), dtype=np.float64)


def _from_funasr(text: str) -> np.ndarray:
    shift, scale = (_numbers(text.partition(tag)[2]) for tag in ("<addshift>", "<rescale>"))
    if len(shift) != len(scale) or not (scale > 0).all():
        raise ValueError("<Rescale> must hold a positive number for each one in <AddShift>")
    return np.array([[*-shift, 1], [*(scale**-2 + shift**2), 0]])  # the file has no frame count


def _from_binary(data: bytes) -> np.ndarray:
    kind, rows, columns = _BINARY_HEADER.unpack_from(data)
    values = np.frombuffer(data, _BINARY_TYPES[kind], offset=_BINARY_HEADER.size)
    return values.reshape(rows, columns).astype(np.float64)


@np.errstate(all="ignore")  # what overflows is refused below
def read_cmvn(path: Path) -> np.ndarray:
    data = path.read_bytes()
    try:
        if data[:5] in _BINARY_TYPES:
            statistics = _from_binary(data)
        elif "<addshift>" in (text := read_text(path).lower()):
            statistics = _from_funasr(text)
        elif text.count("[") > 1:
            raise ValueError("it holds several matrices, perhaps one for each speaker")
        else:
            statistics = _numbers(text).reshape(2, -1)
        is_matrix = len(statistics) == 2 and statistics.size > 2 and np.isfinite(statistics).all()
        if not (is_matrix and statistics[0, -1] > 0 == statistics[1, -1]):
            raise ValueError("two rows of numbers must end with the frame count and with 0")
        if not np.isfinite((statistics / statistics[0, -1]).astype(np.float32)).all():
            raise ValueError("its means are too large for any features")
    except (ValueError, struct.error) as error:
        raise UserError(
            f"{path} does not hold CMVN statistics ({error}). Give Kaldi's two-row matrix or FunASR's am.mvn."
        ) from error
    return statistics


def _row(values: np.ndarray) -> str:
    return " ".join(repr(float(value)) for value in values)


def write_cmvn(path: Path, statistics: np.ndarray, file_format: Literal["kaldi", "funasr"]) -> None:
    if file_format == "kaldi":
        write_text(path, f"[\n  {_row(statistics[0])}\n  {_row(statistics[1])} ]\n")
        return
    mean, scale = mean_and_scale(statistics)
    sizes = f"{len(mean)} {len(mean)}"
    # FunASR's loader goes by these very lines.
    lines = ["<Nnet>", f"<Splice> {sizes}", "[ 0 ]"]
    lines += [f"<AddShift> {sizes}", f"<LearnRateCoef> 0 [ {_row(-mean)} ]"]
    lines += [f"<Rescale> {sizes}", f"<LearnRateCoef> 0 [ {_row(scale)} ]", "</Nnet>"]
    write_text(path, "\n".join(lines) + "\n")
