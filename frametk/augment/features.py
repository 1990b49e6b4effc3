"""SpecAugment and random colouring of normalised features, for training batches only."""

import numpy as np
import torch
from torch import Tensor

from frametk.augment.settings import FeatureAugment
from frametk.frontend.extractor import FeatureExtractor

_COLOUR_KNOTS = 7


def stripes(rng: np.random.Generator, lengths: np.ndarray, size: int, count: int, widest: int) -> Tensor:
    """(batch, size) booleans with `count` random stripes a row, each within that row's length."""
    widths = rng.integers(0, np.minimum(widest, lengths // 2)[:, None] + 1, (len(lengths), count))
    starts = rng.integers(0, lengths[:, None] - widths + 1)
    place = np.arange(size)
    return torch.from_numpy(
        ((place >= starts[..., None]) & (place < (starts + widths)[..., None])).any(axis=1)
    )


def augment_features(
    rng: np.random.Generator,
    features: Tensor,
    lengths: np.ndarray,
    extractor: FeatureExtractor,
    settings: FeatureAugment,
) -> Tensor:
    """(batch, frames, size) features with a random level and colour, and with stripes set to the mean."""
    batch, frames, _ = features.shape
    bands, stacked = extractor.frame_size, extractor.settings.lfr_m
    if extractor.settings.kind != "mfcc":  # in a log spectrum, gain and filtering are sums
        knots = rng.normal(0, settings.colour, (batch, 1, _COLOUR_KNOTS)) + rng.normal(
            0, settings.gain, (batch, 1, 1)
        )
        curve = torch.nn.functional.interpolate(torch.from_numpy(knots).float(), bands, mode="linear")
        features = features + curve.repeat(1, 1, stacked)
    widest_frames = round(settings.time_mask_seconds / extractor.grid.step_seconds)
    in_time = stripes(rng, lengths, frames, settings.time_masks, widest_frames)
    widest_bands = round(settings.frequency_mask_share * bands)
    in_frequency = stripes(rng, np.full(batch, bands), bands, settings.frequency_masks, widest_bands)
    return features.masked_fill(in_time[:, :, None] | in_frequency.repeat(1, stacked)[:, None, :], 0)
