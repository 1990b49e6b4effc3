"""Drawing dev, test and SOND's own set from the training recordings, with no person or sound on two sides."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from frametk.data.corpus import EVALUATION_SHARE, Recording
from frametk.errors import UserError


def linked_groups(
    recordings: Sequence[Recording], ties_of: Callable[[Recording], Iterable[str]]
) -> list[list[Recording]]:
    """The sets of recordings that shared ties join, directly or through others."""
    ordered = sorted(recordings, key=lambda recording: recording.id)
    leaders = list(range(len(ordered)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with: dict[str, int] = {}
    for index, recording in enumerate(ordered):
        for tie in ties_of(recording):
            leaders[leader(index)] = leader(first_with.setdefault(tie, index))
    groups: dict[int, list[Recording]] = {}
    for index, recording in enumerate(ordered):
        groups.setdefault(leader(index), []).append(recording)
    return list(groups.values())


def _shuffled(groups: Sequence[Sequence[Recording]], seed: int) -> list[Sequence[Recording]]:
    return [groups[index] for index in np.argsort(np.random.default_rng(seed).permutation(len(groups)))]


def draw_groups(groups: Sequence[Sequence[Recording]], most: int, seed: int) -> list[Recording]:
    """Whole groups, with up to `most` recordings in all."""
    taken: list[Recording] = []
    for group in _shuffled(groups, seed):
        if len(taken) + len(group) <= most:
            taken += group
    return taken


def draw_splits(
    groups: Sequence[Sequence[Recording]], wanted: Sequence[str], seed: int
) -> dict[str, list[Recording]]:
    """Train and the wanted splits, each of which gets whole groups and about a tenth of the recordings."""
    if len(groups) <= len(wanted):
        raise UserError(
            f"Found {len(groups)} separate recording(s), but train and {' and '.join(wanted)} need "
            f"{len(wanted) + 1}. Add more, or cut a long one into parts."
        )
    size = max(1, round(EVALUATION_SHARE * sum(map(len, groups))))
    left = _shuffled(groups, seed)
    splits: dict[str, list[Recording]] = {}
    for later, split in zip(reversed(range(len(wanted))), wanted, strict=True):
        taken: list[Recording] = []
        kept: list[Sequence[Recording]] = []
        for position, group in enumerate(left):
            enough_remain = len(kept) + len(left) - position - 1 > later
            if len(taken) + len(group) <= size and enough_remain:
                taken += group
            else:
                kept.append(group)
        if not taken:
            taken += kept.pop(min(range(len(kept)), key=lambda index: len(kept[index])))
        splits[split], left = taken, kept
    splits["train"] = [recording for group in left for recording in group]
    return {split: sorted(own, key=lambda recording: recording.id) for split, own in splits.items()}
