"""The two measures of birdsong and phonetics: the order of the labels, and the places of the boundaries."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import median

from frametk.scoring.detection import DetectionCounts
from frametk.timeline import Turn

_BOUNDARY_SECONDS = 0.02
_SAME_SECONDS = 1e-6  # times that differ by less are one time, rounded in two ways
_BLOCK = 512


def _banded_distance(rows: Sequence[Hashable], columns: Sequence[Hashable], reach: int) -> int:
    """The cost of the best alignment that strays at most `reach` from the diagonals. `rows` is the longer.

    This is Myers's bit-parallel method: of one column of the usual table, the integers `up` and `down` have
    bit i set where the cost rises or falls from row `low + i` to the next. `cost` is that of row `low`.
    """
    places: defaultdict[Hashable, int] = defaultdict(int)
    for row, label in enumerate(rows):
        places[label] |= 1 << row
    cost = low = high = up = down = 0
    for first in range(0, len(columns), _BLOCK):
        block, left = columns[first : first + _BLOCK], max(0, first - reach) - low
        cost += (up % (1 << left)).bit_count() - (down % (1 << left)).bit_count() + len(block)
        kept = (1 << high - low - left) - 1
        low, high = low + left, min(len(rows), first + _BLOCK + reach + len(rows) - len(columns))
        band = (1 << high - low) - 1
        up, down = up >> left | band ^ kept, down >> left
        matches = {label: places[label] >> low & band for label in set(block)}
        for label in block:
            match = matches[label] | down
            level = ((match & up) + up ^ up) | match
            rise, fall = (down | (level | up) ^ band) << 1 | 1, (level & up) << 1
            up, down = (fall | (level | rise) ^ band) & band, level & rise & band
    return cost + up.bit_count() - down.bit_count()


def edit_distance(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other (Levenshtein)."""
    short, long = sorted((first, second), key=len)
    cost = _banded_distance(long, short, _BLOCK) if short else len(long)
    reach = (cost - len(long) + len(short)) // 2  # to stray further and come back would cost more than that
    return cost if reach <= _BLOCK else _banded_distance(long, short, reach)


def sequence_edits(reference: Iterable[Turn], hypothesis: Iterable[Turn]) -> int:
    """The edit distance between one recording's labels, in the order of their starts."""
    return edit_distance(*([event.label for event in sorted(side)] for side in (reference, hypothesis)))


def boundary_tolerance(reference: Iterable[Turn]) -> float:
    """20 ms, or half the median length of a set's events if that is less."""
    lengths = [end - start for start, end, _ in reference if end > start]
    return min(_BOUNDARY_SECONDS, float(f"{median(lengths) / 2:.2g}")) if lengths else _BOUNDARY_SECONDS


def _boundaries(events: Iterable[Turn]) -> list[float]:
    times = sorted(time for event in events for time in event[:2])
    return [time for time, last in zip(times, [-1.0, *times], strict=False) if time - last > _SAME_SECONDS]


def boundary_counts(
    reference: Iterable[Turn], hypothesis: Iterable[Turn], tolerance_seconds: float
) -> DetectionCounts:
    """One recording's starts and ends, whatever their labels, under the largest one-to-one matching."""
    true, found = _boundaries(reference), _boundaries(hypothesis)
    reach, hits, free = tolerance_seconds + _SAME_SECONDS, 0, 0
    for time in true:  # on a line, taking the earliest one that fits is the best choice
        while free < len(found) and found[free] < time - reach:
            free += 1
        if free < len(found) and found[free] <= time + reach:
            hits, free = hits + 1, free + 1
    return DetectionCounts(hits, len(found) - hits, len(true) - hits)
