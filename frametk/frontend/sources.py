"""The audio that a user gives to a model: a file, or an array in any of the usual layouts."""

import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from frametk.audio import HIGHEST_RATE, LOWEST_RATE
from frametk.audio.channels import Polarity
from frametk.errors import UserError
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal

Audio = str | os.PathLike[str] | ArrayLike

_LONGEST_CHANNEL_AXIS = 64  # so that the other axis is surely time
_BLOCK_SAMPLES = 1 << 16
_LOUDEST_FLOAT = 16.0  # 24 dB over full scale; more is taken for samples on an integer scale
_ZERO_AND_FULL_SCALE = {"uint8": (128, 2**7), "int8": (0, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}


def checked_rate(sample_rate: object) -> int:
    if not isinstance(sample_rate, Real) or not LOWEST_RATE <= float(sample_rate) <= HIGHEST_RATE:
        raise UserError(
            f"An array needs its sample_rate in hertz, from {LOWEST_RATE} to {HIGHEST_RATE}; got {sample_rate!r}."
        )
    return round(float(sample_rate))


def as_array(samples: ArrayLike) -> np.ndarray:
    try:
        array = samples.numpy(force=True) if isinstance(samples, torch.Tensor) else np.asarray(samples)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"The audio is no array ({error}). Give a path, or samples and sample_rate."
        ) from error
    if array.dtype.kind != "f" and array.dtype.name not in _ZERO_AND_FULL_SCALE:
        raise UserError(
            f"The audio is of type {array.dtype}, which has no agreed full scale. Give one path, or samples as "
            f"floats from -1 to 1 or as {', '.join(_ZERO_AND_FULL_SCALE)}."
        )
    return array


def _by_channel(array: np.ndarray) -> np.ndarray:
    """(samples, channels), whichever way round it came."""
    if array.ndim == 1 or (array.ndim == 2 and not array.size):
        return array.reshape(-1, 1)
    shorter, longer = min(array.shape, default=0), max(array.shape, default=0)
    if array.ndim != 2 or not (shorter == 1 or shorter <= _LONGEST_CHANNEL_AXIS < longer):
        raise UserError(
            f"It is unclear which axis of an array of shape {array.shape} is time. Give (samples,), or two axes "
            f"with up to {_LONGEST_CHANNEL_AXIS} channels and more samples than that."
        )
    return array if len(array) >= array.shape[1] else array.T


def upright(array: np.ndarray, polarity: Polarity) -> np.ndarray:
    """(samples, channels), with inverted channels put right as they are in a file."""
    if (signs := polarity.signs()).min() > 0:
        return array
    zero, full_scale = _ZERO_AND_FULL_SCALE.get(array.dtype.name, (0, 1))
    return (array.astype(np.float32) - zero) * (signs / full_scale)


def as_mono(array: np.ndarray, channel: int | None) -> np.ndarray:
    """(samples, channels) as float32 with full scale at 1: one channel, or else the mean of all."""
    if channel is not None and channel not in range(1, array.shape[1] + 1):
        raise UserError(
            f"The audio has {array.shape[1]} channel(s), so no channel {channel}. The first is 1."
        )
    zero, full_scale = _ZERO_AND_FULL_SCALE.get(array.dtype.name, (0, 1))
    if channel or array.shape[1] == 1:
        # This copies only what torch could not take as it is.
        mono = np.require(array[:, (channel or 1) - 1], np.float32, ["C", "A", "W"])
    else:
        mono = array.mean(axis=1, dtype=np.float32)
    if full_scale != 1:
        mono -= zero
        mono /= full_scale
    if not np.isfinite(peak := max(mono.max(initial=0), -mono.min(initial=0))):
        raise UserError("The audio holds samples that are NaN or infinite. Replace them.")
    if peak > _LOUDEST_FLOAT:
        raise UserError(f"The samples reach {peak:g}, but full scale is 1. Divide 16-bit values by 32768.")
    return mono


@dataclass(frozen=True)
class Source:
    content: Path | np.ndarray  # an array is mono float32
    sample_rate: int = 0  # of an array
    channel: int | None = None  # of a file

    @classmethod
    def of(cls, audio: Audio, sample_rate: int | None, channel: int | None) -> "Source":
        if isinstance(audio, str | os.PathLike):
            if sample_rate is not None:
                raise UserError(f"{audio} states its own sample rate. Give sample_rate only with an array.")
            return cls(Path(audio), channel=channel)
        array = _by_channel(as_array(audio))
        if array.dtype.name == "int32" and array.any() and -(2**15) <= array.min() <= array.max() < 2**15:
            raise UserError(
                "These int32 samples all fit 16 bits, so their scale is unclear. Give int16 or floats."
            )
        if channel is None and array.shape[1] > 1:
            polarity = Polarity(array.shape[1])
            polarity.listen(np.split(array, range(_BLOCK_SAMPLES, len(array), _BLOCK_SAMPLES)))
            array = upright(array, polarity)
        return cls(as_mono(array, channel), checked_rate(sample_rate))

    def __str__(self) -> str:
        return str(self.content) if isinstance(self.content, Path) else "The array"

    def signal(self, extractor: FeatureExtractor, level: bool = False) -> Signal:
        if isinstance(self.content, Path):
            return Signal.from_file(self.content, extractor, self.channel, level)
        return Signal.from_array(self.content, self.sample_rate, extractor, level)
