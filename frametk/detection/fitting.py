"""The settings of an event detector that suit a corpus: what is measured in it, and the rule. See docs/events.md."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np

from frametk.audio import HIGHEST_RATE, audio_info, read_audio
from frametk.data.corpus import Recording
from frametk.timeline import Span, merge_spans

_EXCERPTS, _EXCERPTS_A_CLASS, _EXCERPT_SECONDS = 600, 24, 0.25
_BANDS_AN_OCTAVE, _LOWEST_HERTZ = 6, 20.0
_CONTRAST_DB = 6.0  # between two classes' levels, for a band to tell them apart
_STEADY_OCTAVES = 0.2  # between the quartiles of a class's pitches
_SILENCE = 1e-10  # the power of 16-bit rounding

_RATES = (16000, 24000, 32000, 48000, 64000, 96000, 128000, 192000, 256000, 384000, HIGHEST_RATE)
_STEPS_SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.02, 0.04, 0.08, 0.16)


@dataclass(frozen=True)
class Measures:
    """Of the training recordings."""

    sample_rate: int  # the highest
    low_hertz: float  # the band in which classes differ from each other or from the background
    high_hertz: float
    steady_classes: int  # whose events keep to one pitch
    short_seconds: float  # the median length of the shortest class
    usual_seconds: float  # that of all events
    gap_seconds: float | None  # a short gap between two events of one class: the 5th percentile
    has_arrays: bool  # of labels, on the frames of the front end as it was set


def _band_powers(audio: Path, span: Span, sample_rate: int, edges: np.ndarray) -> np.ndarray:
    """(bands,) mean power densities in the middle of a span."""
    middle, reach = sum(span) / 2, min(span[1] - span[0], _EXCERPT_SECONDS) / 2
    samples = read_audio(audio, sample_rate, middle - reach, middle + reach)
    window, size = np.hanning(len(samples) + 2)[1:-1], int(_EXCERPT_SECONDS * sample_rate) + 2
    powers = np.abs(np.fft.rfft(samples * window, size)) ** 2 / max(window @ window, 1)
    # Each band is widened by a few times the excerpt's resolution, or chance would make the narrow ones differ.
    bins, margin = edges * size / sample_rate, 4 * size / max(len(window), 1)
    lows, highs = np.clip([bins[:-1] - margin, bins[1:] + margin], 0, len(powers)).astype(int)
    sums = np.append(0, np.cumsum(powers))
    return (sums[highs] - sums[lows]) / (highs - lows) + _SILENCE


def measure(recordings: Sequence[Recording]) -> Measures | None:
    """From all labels, and excerpts of a few events of each class and of the gaps. None if there are no events."""
    spans: defaultdict[str | None, list[tuple[Path, Span]]] = defaultdict(list)  # None is the background
    gaps = []
    for recording in recordings:
        turns, ends = sorted(recording.labelled_turns), dict[str, float]()
        for start, end, label in turns:
            spans[label].append((recording.audio, (start, end)))
            gaps += [start - ends[label]] if start >= ends.get(label, math.inf) else []
            ends[label] = end
        taken = [(0.0, 0.0), *merge_spans(turn[:2] for turn in turns), (recording.seconds,) * 2]
        spans[None] += [(recording.audio, (a[1], b[0])) for a, b in pairwise(taken) if b[0] > a[1]]
    lengths = [[end - start for _, (start, end) in own] for label, own in spans.items() if label is not None]
    if not lengths:
        return None

    count = min(_EXCERPTS_A_CLASS, max(_EXCERPTS // len(spans), 1))
    chosen = {label: own[:: -(-len(own) // count)] for label, own in spans.items() if own}
    files = {audio for own in chosen.values() for audio, _ in own}
    rate = max(audio_info(audio).sample_rate for audio in files)
    edges = np.geomspace(_LOWEST_HERTZ, rate / 2, int(math.log2(rate / 2 / _LOWEST_HERTZ) * _BANDS_AN_OCTAVE))
    powers = {
        label: np.array([_band_powers(audio, span, rate, edges) for audio, span in own])
        for label, own in chosen.items()
    }
    levels = {label: np.median(own, axis=0) for label, own in powers.items()}
    telling = np.flatnonzero(np.ptp(10 * np.log10(list(levels.values())), axis=0) > _CONTRAST_DB)
    low, high = edges[[telling[0], telling[-1] + 1] if len(telling) else [0, -1]].tolist()

    powers.pop(None, None)
    # A pitch is the band that rises most above the background.
    peaks = [(own - 4 * levels.get(None, 0)).argmax(axis=1) for own in powers.values() if len(own) > 2]
    steady = sum(
        np.ptp(np.quantile(own, [0.25, 0.75])) <= _STEADY_OCTAVES * _BANDS_AN_OCTAVE for own in peaks
    )
    return Measures(
        rate,
        low,
        high,
        int(steady),
        float(min(map(np.median, lengths))),
        float(np.median(np.concatenate(lengths))),
        float(np.quantile(gaps, 0.05)) if gaps else None,
        recordings[0].audio.with_suffix(".npy").is_file(),
    )


def _mel(hertz: float) -> float:
    return math.log1p(hertz / 700)


def choose(corpus: Measures, settings: Mapping[str, Any], open_keys: Collection[str]) -> dict[str, Any]:
    """Values for some of the `open_keys`. `settings` has the user's values, and the usual ones of those keys."""
    chosen = {}
    if corpus.has_arrays:
        open_keys = [key for key in open_keys if not key.startswith("frontend.")]

    def pick(key: str, value: Any) -> Any:
        """What the key ends up with, so that later choices agree with the user's."""
        if key in open_keys:
            chosen[key] = value
        return chosen.get(key, settings.get(key, value))

    # The band: all in which classes differ, with room for the resampler's filter, and in mel bins no wider than usual.
    needed = next((rate for rate in _RATES if 0.45 * rate >= corpus.high_hertz), HIGHEST_RATE)
    rate = pick("frontend.sample_rate", max(min(needed, corpus.sample_rate), 4000))
    low = min(corpus.low_hertz / 2, rate / 8)
    low = pick("frontend.low_hertz", float(f"{low:.1g}") if low > 200 else _LOWEST_HERTZ)
    width = max((_mel(rate / 2) - _mel(low)) / _mel(8000), 1)

    # The output frame: a dozen to the usual event and three to the shortest. Over 40 ms only for very long events.
    usual = corpus.usual_seconds
    wanted = min(usual / 12, max(corpus.short_seconds / 3, usual / 100), max(0.04, usual / 64))
    step = max((own for own in _STEPS_SECONDS if own <= wanted), default=_STEPS_SECONDS[0])
    step = max(step, next(own for own in _STEPS_SECONDS if own * rate >= 16))
    is_short = step < 0.02
    shift = step if is_short else max(step / 4, 0.01)
    if "frontend.frame_length_seconds" not in open_keys:
        shift = min(shift, settings.get("frontend.frame_length_seconds", shift))
    shift = pick("frontend.frame_shift_seconds", shift)
    length = pick("frontend.frame_length_seconds", min(shift * (2 if shift < 0.01 else 2.5), 1.0))
    bins = round(settings.get("frontend.num_mel_bins", 0) * width / 8) * 8
    pick("frontend.num_mel_bins", min(bins, max(int(length * rate) // 4, 16)))

    # The network strides from the front end's frames to that step, and hears a whole usual event.
    shift *= settings.get("frontend.lfr_n", 1)
    strides = [2 if step >= 1.9 * shift else 1, 2 if step >= 3.9 * shift else 1]
    step = max(step, shift)
    if "events.model.stem" in open_keys:
        rows = zip(settings["events.model.stem"], chain(strides, repeat(1)), strict=False)
        pick("events.model.stem", [[row[0], stride, row[2]] for row, stride in rows])
    layers = min(max(math.ceil(math.log2(usual / step / 2 + 1)), 4), 6)
    pick("events.model.dilations", [2**layer for layer in range(layers)])
    pick("events.train.chunk_seconds", round(step * (250 if is_short else 125), 6))
    pick("events.train.average_best", 4)
    if is_short:  # a chunk has twice the frames to learn from
        pick("events.train.steps", 750)

    # Augmentation must leave what tells classes apart: the detail of short events, and a steady pitch.
    pick("events.augment.time_mask_seconds", 2 * step)
    if is_short:
        pick("events.waveform_augment.mix_probability", 0.0)
        if not (settings["corpus.noise_dir"] or settings["corpus.noise_url"]):
            pick("events.waveform_augment.noise_probability", 0.0)
    if is_short or corpus.steady_classes > 1:
        low_speed = pick("events.waveform_augment.speeds.low", 1.0)
        pick("events.waveform_augment.speeds.high", max(low_speed, 1.0))
        pick("events.model.pool_frequency", False)
    if corpus.steady_classes > 1:
        pick("events.augment.frequency_masks", 0)

    # Repeats that no frame of background parts would be learned, and found, as one event.
    if corpus.gap_seconds is not None and corpus.gap_seconds < step:
        pick("labels.least_gap_seconds", 1.5 * step)
    pick("detect.tune_for", "sequences")
    return chosen
