"""A few true and detected events over their spectrogram, as the boxes and the picture that the page lays out."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.image import imsave

from frametk.audio import read_audio, with_audio
from frametk.report.clips import mp3_clip
from frametk.report.timelines import Tick, ticks
from frametk.scoring.diagnosis import Diagnosis, Judged

_COLUMNS, _MOST_ROWS = 600, 200
_RANGE_DECIBELS = 70
_LONGEST_WINDOW_SECONDS = 0.032
_MOST_LANES, _MOST_BOXES = 6, 200
_ULTRASONIC_RATE, _TIME_EXPANSION = 96_000, 10  # faster recordings are played slowly, as a bat detector does


class Box(NamedTuple):
    left: float  # this and the width are in percent
    width: float
    lane: int
    label: str
    outcome: str


@dataclass
class CloseUp:
    caption: str
    seconds: float  # of the clip
    sides: dict[str, list[Box]]
    ticks: list[Tick]
    spectrogram: bytes = b""  # JPEG
    top_hertz: float = 0.0
    clip: bytes = b""  # MP3


def _boxes(events: Sequence[Judged], start: float, end: float) -> list[Box]:
    """Events that overlap go in separate lanes."""
    boxes, lane_ends, scale = [], [-math.inf] * _MOST_LANES, 100 / (end - start)
    for event, outcome in events:
        if event.start < end and event.end > start:
            lane = next((lane for lane, last in enumerate(lane_ends) if last <= event.start + 1e-6), 0)
            lane_ends[lane] = event.end
            left, right = (max(event.start, start) - start) * scale, (min(event.end, end) - start) * scale
            boxes.append(Box(round(left, 2), round(right - left, 2), lane, event.label, outcome))
    return boxes[:_MOST_BOXES]


def spectrogram(samples: np.ndarray, length: int, window: int) -> np.ndarray:
    """(window + 1, columns) decibels under the peak, of `length` samples; silence fills what is lacking.

    A column holds the most of all its frames, so that no click falls between two.
    """
    padded = np.pad(samples[:length], (window // 2, window + max(0, length - len(samples))))
    frames, taper = np.lib.stride_tricks.sliding_window_view(padded, window), np.hanning(window)
    edges = np.linspace(0, length, _COLUMNS + 1).astype(int)
    columns = [
        abs(np.fft.rfft(frames[first : stop + 1 : window // 2] * taper, 2 * window)).max(axis=0)
        for first, stop in pairwise(edges)
    ]
    magnitudes = np.transpose(columns) / max(np.max(columns), 1e-6)
    return 20 * np.log10(np.maximum(magnitudes, 1e-9))


def draw_close_up(
    diagnosis: Diagnosis, start: float, end: float, caption: str, audio: Path | None, event_seconds: float
) -> CloseUp:
    """`event_seconds` is the length of the events that the spectrogram must resolve."""
    sides = {"true": _boxes(diagnosis.true, start, end), "detected": _boxes(diagnosis.found, start, end)}
    drawn = CloseUp(caption, end - start, sides, ticks(start, end, 6))
    if not audio:
        return drawn
    rate = with_audio(audio, lambda file: file.sample_rate)
    window = max(64, round(rate * min(event_seconds / 12, _LONGEST_WINDOW_SECONDS)))
    decibels = spectrogram(read_audio(audio, rate, start, end), round((end - start) * rate), window)
    # Audio that was resampled or compressed has an empty band at the top, which is left out.
    top = np.flatnonzero(decibels.max(axis=1) > -_RANGE_DECIBELS).max(initial=window // 8) + 1
    rows = np.maximum.reduceat(decibels[:top], np.arange(0, top, -(-top // _MOST_ROWS)))
    floor = min(max(np.median(rows) - 5, -_RANGE_DECIBELS), -20)  # so that the background is nearly white
    imsave(picture := io.BytesIO(), rows, floor, 0, "Greys", "jpeg", "lower", pil_kwargs={"quality": 85})
    drawn.spectrogram, drawn.top_hertz = picture.getvalue(), rate / 2 * (top - 1) / window
    slower = _TIME_EXPANSION if rate > _ULTRASONIC_RATE else 1
    drawn.clip, drawn.seconds = mp3_clip(audio, start, end, 48_000, slower), drawn.seconds * slower
    drawn.caption += f" (plays {slower} times slower)" * (slower > 1)
    return drawn
