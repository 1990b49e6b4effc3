"""A recording as the networks hear it, in memory that does not follow its length."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from frametk.audio import resampled, with_audio
from frametk.audio.levels import level_gain
from frametk.audio.spool import Spool
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.streaming import StreamingExtractor

_BLOCK_SAMPLES = 1 << 22
Map = Callable[..., Iterable[Tensor]]  # `map`, or one that has threads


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


def _blocks_of(waveform: Rows, samples: int) -> Iterator[np.ndarray]:
    for first in range(0, len(waveform), samples):
        yield waveform[first : first + samples].numpy()


def _unnormalised(waveform: Rows, extractor: FeatureExtractor, map_blocks: Map) -> np.ndarray | Spool:
    if len(waveform) <= (block := min(_BLOCK_SAMPLES, extractor.front_end.block_samples)):
        return extractor.unnormalised(waveform[:]).numpy()
    stream, last = StreamingExtractor(extractor), (len(waveform) - 1) // block
    cuts = (stream.cut(own, at == last) for at, own in enumerate(_blocks_of(waveform, block)))
    return Spool((frames.numpy() for frames in map_blocks(operator.call, cuts)), (extractor.size,))


class Signal:
    """Mono samples at the extractor's rate. Front ends that differ only in CMVN share one set of features."""

    def __init__(self, samples: np.ndarray | Spool, extractor: FeatureExtractor, level: bool = False) -> None:
        """With `level`, the networks hear the samples times `gain`, which brings speech to a fixed level."""
        self._samples, self.extractor = samples, extractor
        self.gain = level_gain(samples, extractor.sample_rate) if level else 1.0
        self._features: dict[object, np.ndarray | Spool] = {}  # unnormalised, by front end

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
        blocks = resampled(
            _blocks_of(_Converted(samples), _BLOCK_SAMPLES), sample_rate, extractor.sample_rate
        )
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
            blocks = _blocks_of(self.waveform(rate), _BLOCK_SAMPLES)
            return _Converted(Spool(resampled(blocks, rate, sample_rate)))
        return _Converted(self._samples, lambda samples: samples * self.gain)

    def features(self, extractor: FeatureExtractor, map_blocks: Map = map) -> Rows:
        """(frames, size) or (samples,), as `extractor` would give them for the whole recording."""
        if extractor.is_waveform:
            return self.waveform(extractor.sample_rate)
        if (key := extractor.identity) not in self._features:
            heard = self if extractor.front_end.is_levelled else Signal(self._samples, self.extractor)
            self._features[key] = _unnormalised(heard.waveform(extractor.sample_rate), extractor, map_blocks)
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
