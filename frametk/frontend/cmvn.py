"""Global mean and variance normalisation, kept as Kaldi's statistics."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.text import read_text

_SMALLEST_VARIANCE = 1e-4  # keeps a band that was empty in training from blowing up


@dataclass(frozen=True, eq=False)
class Cmvn:
    statistics: np.ndarray  # (2, size + 1): the sums and the frame count; the sums of squares and 0

    @classmethod
    def of(cls, features: np.ndarray) -> "Cmvn":
        sums = features.sum(axis=0, dtype=np.float64)
        squares = np.einsum("ij,ij->j", features, features, dtype=np.float64)
        return cls(np.array([[*sums, len(features)], [*squares, 0]]))

    def __add__(self, other: "Cmvn") -> "Cmvn":
        return Cmvn(self.statistics + other.statistics)

    @property
    def size(self) -> int:
        return self.statistics.shape[1] - 1

    @cached_property
    def _mean_and_scale(self) -> tuple[Tensor, Tensor]:
        mean, mean_square = self.statistics[:, :-1] / self.statistics[0, -1]
        scale = np.maximum(mean_square - mean**2, _SMALLEST_VARIANCE) ** -0.5
        return torch.tensor(mean, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)

    def __call__(self, features: Tensor) -> Tensor:
        mean, scale = self._mean_and_scale
        return (features - mean).mul_(scale)

    def save(self, path: Path) -> None:
        rows = (" ".join(repr(float(value)) for value in row) for row in self.statistics)
        write_text(path, "[\n  " + "\n  ".join(rows) + " ]\n")

    @classmethod
    def load(cls, path: Path) -> "Cmvn":
        matrix = read_text(path).partition("[")[2].partition("]")[0]
        try:
            statistics = np.array(matrix.split(), dtype=np.float64).reshape(2, -1)
            if not (
                statistics.size
                and np.isfinite(statistics).all()
                and statistics[0, -1] > 0 == statistics[1, -1]
            ):
                raise ValueError("the rows must end with the frame count and with 0")
        except ValueError as error:
            raise UserError(
                f"{path} does not hold CMVN statistics ({error}). Give Kaldi's two-row matrix as text in [ ]."
            ) from error
        return cls(statistics)
