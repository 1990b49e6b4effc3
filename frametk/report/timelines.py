"""Reference and system speakers over time, as the SVG paths and axis labels that the page lays out."""

import math
from dataclasses import dataclass

import numpy as np

from frametk.scoring.error_map import ErrorMap, Outcome, Track

_MOST_ROWS = 24
_COLUMNS_PER_SECOND = 100
_MOST_COLUMNS = 20_000  # which bounds a timeline's size, however many turns it has
_ZOOMED_PIXELS_PER_SECOND = 25
_TICK_SECONDS = (
    *(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60)),
)

Tick = tuple[float, str]  # its place in percent of the width, and its label


@dataclass
class Timeline:
    """Row i has its reference track at y = 3i + 1 and its system track at y = 3i + 2."""

    caption: str
    seconds: float
    columns: int
    names: list[tuple[str | None, str | None]]  # of each row's reference and system speaker
    rows_left_out: int
    paths: dict[str, str]  # by outcome
    ticks: list[Tick]
    zoomed_pixels: int  # 0 if it has nothing more to show
    zoomed_ticks: list[Tick]
    clip: bytes = b""  # MP3

    @property
    def size(self) -> int:
        """About how many bytes it adds to the page."""
        names = sum(40 + 12 * len(name or "") for row in self.names for name in row)  # escaped, and twice
        drawing = sum(map(len, self.paths.values())) + 50 * len(self.zoomed_ticks)
        return 1000 + 6 * len(self.caption) + names + drawing


def clock(seconds: float, decimals: int = 0) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes, second = divmod(whole, 60)
    text = f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"
    return f"{text}.{milliseconds:03}"[: len(text) + 1 + decimals].rstrip(".")


def ticks(start: float, end: float, most: float) -> list[Tick]:
    least = (end - start) / most
    step = next((step for step in _TICK_SECONDS if step >= least), 3600 * math.ceil(least / 3600))
    times = (step * number for number in range(math.ceil(start / step), math.ceil(end / step)))
    decimals = max(0, -math.floor(math.log10(step)))
    places = [(round(100 * (time - start) / (end - start), 3), clock(time, decimals)) for time in times]
    return [(place, label) for place, label in places if place < 100 - 50 / most]  # room for the last label


def _heard(track: Track | None, start: float, end: float) -> float:
    return float(np.sum(track.ends.clip(start, end) - track.starts.clip(start, end))) if track else 0.0


def draw_timeline(errors: ErrorMap, start: float, end: float, caption: str) -> Timeline:
    """The speakers who are heard between the two times, or those who speak most if they are many."""
    heard = [max(_heard(track, start, end) for track in row) for row in errors.rows]
    present = sorted((row for row, seconds in enumerate(heard) if seconds), key=lambda row: -heard[row])
    rows = [errors.rows[row] for row in sorted(present[:_MOST_ROWS])]
    columns = min(_MOST_COLUMNS, math.ceil((end - start) * _COLUMNS_PER_SECOND))

    strokes: dict[int, list[str]] = {}
    for number, row in enumerate(rows):
        for y, track in enumerate(row, start=3 * number + 1):
            if track:
                times = np.stack([track.starts, track.ends]).clip(start, end)
                first, stop = np.rint((times - start) * columns / (end - start)).astype(int)
                for x, width, outcome in np.stack([first, stop - first, track.outcomes]).T[stop > first]:
                    strokes.setdefault(outcome, []).append(f"M{x} {y}h{width}")

    zoomed_pixels = min(columns, round((end - start) * _ZOOMED_PIXELS_PER_SECOND)) * (end - start > 50)
    return Timeline(
        caption=caption,
        seconds=end - start,
        columns=columns,
        names=[(true.name if true else None, found.name if found else None) for true, found in rows],
        rows_left_out=len(present) - len(rows),
        paths={Outcome(outcome).name.lower(): "".join(strokes[outcome]) for outcome in sorted(strokes)},
        ticks=ticks(start, end, 6),
        zoomed_pixels=zoomed_pixels,
        zoomed_ticks=ticks(start, end, zoomed_pixels / 100) if zoomed_pixels else [],
    )
