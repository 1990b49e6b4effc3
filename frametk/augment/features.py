"""The effects on normalised features and on embeddings: SpecAugment (Park et al., 2019), gain and channel."""

import numpy as np
import torch
from torch import Tensor

from frametk.augment.settings import FeatureAugment
from frametk.frontend.extractor import FeatureExtractor

_COLOUR_KNOTS = 7


def _stripes(rng: np.random.Generator, lengths: np.ndarray, size: int, count: int, widest: int) -> Tensor:
    """(batch, size) booleans with `count` random stripes a row, each within that row's length."""
    widths = rng.integers(0, np.minimum(widest, lengths // 2)[:, None] + 1, (len(lengths), count))
    starts = rng.integers(0, lengths[:, None] - widths + 1)
    place = np.arange(size)
    return torch.from_numpy(
        ((place >= starts[..., None]) & (place < (starts + widths)[..., None])).any(axis=1)
    )


def _time_masks(
    rng: np.random.Generator, lengths: np.ndarray, frames: int, step_seconds: float, settings: FeatureAugment
) -> Tensor:
    widest = round((settings.time_mask_seconds or 0) / step_seconds)
    return _stripes(rng, lengths, frames, settings.time_masks or 0, widest)


def augment_features(
    rng: np.random.Generator,
    features: Tensor,
    lengths: np.ndarray,
    extractor: FeatureExtractor,
    settings: FeatureAugment,
) -> Tensor:
    """(batch, frames, size) features with a random level and colour, and with stripes set to the mean."""
    if extractor.is_waveform:
        return features
    (batch, frames, size), stacked = features.shape, extractor.front_end.stacked
    bands = size // stacked
    if extractor.front_end.is_log_spectrum:  # in which gain and filtering are sums
        knots = rng.normal(0, settings.colour or 0, (batch, 1, _COLOUR_KNOTS)) + rng.normal(
            0, settings.gain or 0, (batch, 1, 1)
        )
        curve = torch.nn.functional.interpolate(torch.from_numpy(knots).float(), bands, mode="linear")
        features = features + curve.repeat(1, 1, stacked)
    in_time = _time_masks(rng, lengths, frames, extractor.grid.step_seconds, settings)

    def band_masks(count: int, share: float) -> Tensor:
        return _stripes(rng, np.full(batch, bands), bands, count, round(share * bands))

    in_frequency = band_masks(settings.frequency_masks or 0, settings.frequency_mask_share or 0)
    if settings.band_share is not None:
        in_frequency |= band_masks(2, settings.band_share / 2)
    return features.masked_fill(in_time[:, :, None] | in_frequency.repeat(1, stacked)[:, None, :], 0)


def mask_embeddings(
    rng: np.random.Generator, embeddings: np.ndarray, step_seconds: float, settings: FeatureAugment
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, size) masked embeddings, and (size,) booleans for the dimensions that are left.

    An embedding's dimensions have no order, so single ones are masked in place of bands.
    """
    frames, size = embeddings.shape
    kept = np.asarray(rng.random(size) >= rng.uniform(0, settings.band_share or 0))
    masked = _time_masks(rng, np.array([frames]), frames, step_seconds, settings).numpy().T
    return embeddings * (kept & ~masked), kept
