"""A recording as the networks hear it, in memory that does not follow its length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from frametk.audio import resampled, with_audio
from frametk.audio.levels import level_gain
from frametk.audio.spool import Spool
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.streaming import StreamingExtractor

_BLOCK_SAMPLES = 1 << 22


class Rows(Protocol):
    """A tensor, or something that makes slices of one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Tensor: ...


@dataclass(frozen=True)
class _Converted:
    """Stored rows that become a network's input only as they are read."""

    stored: np.ndarray | Spool
    convert: Callable[[Tensor], Tensor] = Tensor.contiguous

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: slice) -> Tensor:
        return self.convert(torch.as_tensor(self.stored[rows], dtype=torch.float32))


def _blocks_of(waveform: Rows) -> Iterator[np.ndarray]:
    for first in range(0, len(waveform), _BLOCK_SAMPLES):
        yield waveform[first : first + _BLOCK_SAMPLES].numpy()


def _streamed_features(waveform: Rows, extractor: FeatureExtractor) -> Iterator[np.ndarray]:
    stream = StreamingExtractor(FeatureExtractor(extractor.settings))  # without CMVN
    for block in _blocks_of(waveform):
        yield stream.accept(block).numpy()
    yield stream.finish().numpy()


class Signal:
    """Mono samples at the extractor's rate. Front ends that differ only in CMVN share one set of features."""

    def __init__(self, samples: np.ndarray | Spool, extractor: FeatureExtractor, level: bool = False) -> None:
        """With `level`, the networks hear the samples times `gain`, which brings speech to a fixed level."""
        self._samples, self.extractor = samples, extractor
        self.gain = level_gain(samples, extractor.sample_rate) if level else 1.0
        self._features: dict[tuple[Any, ...], np.ndarray | Spool] = {}  # unnormalised, by front end

    @classmethod
    def from_file(
        cls, path: Path, extractor: FeatureExtractor, channel: int | None = None, level: bool = False
    ) -> Self:
        """One channel, counted from 1, or else the mean of all."""
        rate = extractor.sample_rate
        samples = with_audio(path, lambda file: Spool(resampled(file.mono(channel), file.sample_rate, rate)))
        return cls(samples, extractor, level)

    @classmethod
    def from_array(
        cls, samples: np.ndarray, sample_rate: int, extractor: FeatureExtractor, level: bool = False
    ) -> Self:
        """(samples,) at any rate, with full scale at 1. They are not copied or changed."""
        if sample_rate == extractor.sample_rate:
            return cls(samples, extractor, level)
        blocks = resampled(_blocks_of(_Converted(samples)), sample_rate, extractor.sample_rate)
        return cls(Spool(blocks), extractor, level)

    @property
    def seconds(self) -> float:
        return len(self._samples) / self.extractor.sample_rate

    @property
    def samples(self) -> np.ndarray:
        """All of them in memory at once. For a long recording, take slices of `waveform`."""
        return self.waveform(self.extractor.sample_rate)[:].numpy()

    def waveform(self, sample_rate: int) -> Rows:
        rate = self.extractor.sample_rate
        if sample_rate != rate:
            return _Converted(Spool(resampled(_blocks_of(self.waveform(rate)), rate, sample_rate)))
        return _Converted(self._samples, lambda samples: samples * self.gain)

    def features(self, extractor: FeatureExtractor) -> Rows:
        """(frames, size), as `extractor` would give them for the whole recording."""
        key = tuple(vars(extractor.settings).values())
        if key not in self._features:
            waveform = self.waveform(extractor.sample_rate)
            self._features[key] = (
                extractor.unnormalised(waveform[:].numpy()).numpy()
                if len(waveform) <= _BLOCK_SAMPLES
                else Spool(_streamed_features(waveform, extractor), (extractor.size,))
            )
        return _Converted(self._features[key], extractor.normalise)

    def is_constant_from(self, seconds: np.ndarray) -> np.ndarray:
        """For each of these rising times, whether the samples hold one value until the next, or the end."""
        starts = np.clip(seconds * self.extractor.sample_rate, 0, len(self._samples) - 1).astype(int)
        edges, constant = np.append(starts, len(self._samples)), np.empty(len(starts), bool)
        count = max(1, _BLOCK_SAMPLES * len(starts) // max(len(self._samples), 1))
        for first in range(0, len(starts), count):
            own = edges[first : first + count + 1]
            block, places = self._samples[own[0] : max(own[-1], own[-2] + 1)], own[:-1] - own[0]
            highest, lowest = np.maximum.reduceat(block, places), np.minimum.reduceat(block, places)
            constant[first : first + count] = highest == lowest
        return constant
