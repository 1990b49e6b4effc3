"""ProfileAug (Du et al., 2023): training profiles get the faults that clustering gives real ones."""

from typing import NamedTuple

import numpy as np

from frametk.diarization.sond.settings import Sond
from frametk.speaker.embedder import unit

_MOST_BLENDED = 0.2
_SPLIT_NOISE = 0.5


class Slots(NamedTuple):
    profiles: np.ndarray  # (slots, size) unit vectors
    activity: np.ndarray  # (frames, slots) booleans

    def with_silent(self, profiles: np.ndarray) -> "Slots":
        return Slots(
            np.vstack([self.profiles, profiles]), np.pad(self.activity, ((0, 0), (0, len(profiles))))
        )

    def taken(self, order: np.ndarray) -> "Slots":
        return Slots(self.profiles[order], self.activity[:, order])


def _noise(rng: np.random.Generator, like: np.ndarray) -> np.ndarray:
    return unit(rng.standard_normal(like.shape, dtype=np.float32))


def _merged(rng: np.random.Generator, slots: Slots) -> Slots:
    """A speaker and the one most like them become one, as when clustering finds too few."""
    gone = int(rng.integers(len(slots.profiles)))
    others = slots.taken(np.delete(np.arange(len(slots.profiles)), gone))
    kept = int((others.profiles @ slots.profiles[gone]).argmax())
    others.profiles[kept] = unit(others.profiles[kept] + slots.profiles[gone])
    others.activity[:, kept] |= slots.activity[:, gone]
    return others


def _split(rng: np.random.Generator, slots: Slots) -> Slots:
    """A speaker gets a second, worse profile, as when clustering finds too many."""
    original = slots.profiles[rng.integers(len(slots.profiles), size=1)]
    return slots.with_silent(unit(original + _SPLIT_NOISE * _noise(rng, original)))


def _blended(rng: np.random.Generator, profiles: np.ndarray) -> np.ndarray:
    """Each takes in some of another, as when clusters are impure."""
    others = (np.arange(len(profiles)) + rng.integers(1, len(profiles), len(profiles))) % len(profiles)
    shares = rng.uniform(0, _MOST_BLENDED, (len(profiles), 1))
    return (1 - shares) * profiles + shares * profiles[others]


def augment_profiles(rng: np.random.Generator, slots: Slots, settings: Sond, max_speakers: int) -> Slots:
    if rng.random() < settings.profile_merge_probability and len(slots.profiles) > 1:
        slots = _merged(rng, slots)
    if rng.random() < settings.profile_split_probability and len(slots.profiles) < max_speakers:
        slots = _split(rng, slots)
    profiles = slots.profiles
    if rng.random() < settings.profile_blend_probability and len(profiles) > 1:
        profiles = unit(_blended(rng, profiles))
    noise = _noise(rng, profiles) * rng.uniform(0, settings.profile_noise)
    return Slots(unit(profiles + noise).astype(np.float32), slots.activity)
