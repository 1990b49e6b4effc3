"""Events from audio that arrives in pieces, in bounded memory and with a bounded delay."""

import functools

import numpy as np
import soxr
from numpy.typing import ArrayLike

from frametk.detection.classifier import Classifier
from frametk.detection.decoding import Event, EventDecoder
from frametk.detection.live_frames import LiveFrames
from frametk.errors import UserError
from frametk.frontend.live_audio import LiveChannels, as_piece
from frametk.frontend.sources import as_mono, checked_rate

_RESAMPLER_SAMPLES = 2048  # at the lower rate; soxr holds back up to about 1300


class EventStream:
    """An event comes out at the latest when `delay_seconds` of audio have followed its end."""

    def __init__(
        self,
        classifier: Classifier,
        decoder: EventDecoder,
        level: bool,
        sample_rate: int,
        channel: int | None,
    ) -> None:
        self._decoder, self._grid = decoder, classifier.grid
        self._rate, self._channel = classifier.extractor.sample_rate, channel
        self._channels = functools.lru_cache(1)(LiveChannels)  # anew if their number changes
        self._frames = LiveFrames(classifier, level)
        self._trackers = decoder.trackers(self._grid)
        rate, step, rules = checked_rate(sample_rate), self._grid.step_seconds, self._decoder.rules.values()
        self._resampler = soxr.ResampleStream(rate, self._rate, 1) if rate != self._rate else None

        self._reach = int(max((rule.smoothing_seconds for rule in rules), default=0) / 2 / step)  # in frames
        self._held = np.zeros((0, len(self._decoder.labels)), np.float32)  # the frames that smoothing needs
        self._decoded = 0  # of those
        self._is_finished = False
        self.delay_seconds = (
            self._frames.delay_seconds
            + self._reach * step
            + max((rule.merge_gap_seconds for rule in rules), default=0)
            + (_RESAMPLER_SAMPLES / min(rate, self._rate) if self._resampler else 0)
        )

    @property
    def seconds(self) -> float:
        """Of the audio so far."""
        return self._frames.samples / self._rate

    def accept(self, samples: ArrayLike) -> list[Event]:
        """The events that have become certain with these (samples,) or (samples, channels)."""
        array = as_piece(samples)
        if self._is_finished:
            raise UserError("This stream is finished. Start another with model.stream(sample_rate).")
        if array.shape[1] > 1 and self._channel is None:
            array = self._channels(array.shape[1]).upright(array)
        mono = as_mono(array, self._channel).copy()  # it is kept, and the caller may fill their buffer again
        frames = self._frames.accept(self._resampler.resample_chunk(mono) if self._resampler else mono)
        return self._decode(frames, None) if len(frames) else []

    def finish(self) -> list[Event]:
        """The events that are left at the end of the audio."""
        if self._is_finished:
            return []
        self._is_finished, rest = True, np.zeros(0, np.float32)
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
        frames = np.concatenate([self._frames.accept(rest), self._frames.finish()])
        return self._decode(frames, self.seconds)

    def _decode(self, frames: np.ndarray, seconds: float | None) -> list[Event]:
        held = np.concatenate([self._held, frames])
        stop = max(len(held) - (self._reach if seconds is None else 0), self._decoded)
        smoothed = self._decoder.smoothed(held, self._grid)[self._decoded : stop]
        spare = max(stop - self._reach, 0)
        self._held, self._decoded = held[spare:], stop - spare
        return sorted(self._decoder.follow(self._trackers, smoothed, seconds), key=lambda event: event.end)
