"""Global mean and variance normalisation, kept as Kaldi's statistics."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.formats.cmvn import mean_and_scale, read_cmvn, write_cmvn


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
        mean, scale = mean_and_scale(self.statistics)
        return torch.tensor(mean, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)

    def __call__(self, features: Tensor) -> Tensor:
        mean, scale = self._mean_and_scale
        return (features - mean).mul_(scale)

    def save(self, path: Path) -> None:
        write_cmvn(path, self.statistics, "funasr" if path.suffix.lower() == ".mvn" else "kaldi")

    @classmethod
    def load(cls, path: Path) -> "Cmvn":
        return cls(read_cmvn(path))
