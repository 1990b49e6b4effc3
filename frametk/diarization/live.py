"""Diarizing audio that arrives in pieces. At each step the pipeline runs on a window of the latest audio."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from frametk.diarization.live_speakers import LiveSpeakers
from frametk.diarization.pipeline import Diarizer, checked_count
from frametk.errors import UserError
from frametk.frontend.live_audio import LiveChannels, LiveLevel, as_piece
from frametk.frontend.signal import Signal
from frametk.frontend.sources import as_mono, checked_rate
from frametk.models.threads import threads
from frametk.timeline import Turn, runs
from frametk.validation import checked
from frametk.values import Between

_WINDOW_SECONDS = 10.0  # or twice the latency, if that is more


class SpeakerStream:
    """Gives turns in pieces. A moment's speakers come out once at most `latency_seconds` of audio have followed it.

    Half of that is the step, and the other half is the audio that the networks hear after it.
    """

    def __init__(
        self,
        diarizer: Diarizer,
        sample_rate: int,
        latency_seconds: float,
        channel: int | None,
        max_speakers: int | None,
    ) -> None:
        self.latency_seconds = checked(latency_seconds, Annotated[float, Between(0.5, 30)], "latency_seconds")
        max_speakers = checked_count(max_speakers)
        self._rate, self._channel = checked_rate(sample_rate), channel
        self._speakers = LiveSpeakers(diarizer, max_speakers)
        # WCCN is estimated from all that is remembered, not from one window.
        self._diarizer = replace(diarizer, analysis=replace(diarizer.analysis, wccn=False))
        self._step = int(self.latency_seconds / 2 * self._rate)
        self._longest = round(max(_WINDOW_SECONDS, 2 * self.latency_seconds) * self._rate)
        self._level = LiveLevel(self._rate)
        self._channels: LiveChannels | None = None
        self._waiting: list[np.ndarray] = []  # (samples, channels) that make no whole step yet
        # At the stream's rate, since a resampler would hold audio back.
        self._window = np.zeros(0, np.float32)
        self._arrived = self._heard = self._decided = 0  # in samples
        self._is_finished = False

    @property
    def seconds(self) -> float:
        """Of the audio so far."""
        return self._arrived / self._rate

    def accept(self, samples: ArrayLike) -> list[Turn]:
        """The pieces of turns that these (samples,) or (samples, channels) decide, in order of their starts."""
        array = as_piece(samples)
        if self._is_finished:
            raise UserError("This stream is finished. Start another with model.stream_speakers(sample_rate).")
        if not len(array):
            return []
        wanted = range(1, array.shape[1] + 1) if self._channel is None else [self._channel]
        array = np.stack([as_mono(array, channel) for channel in wanted], axis=1)
        self._channels = self._channels or LiveChannels(len(wanted))
        if self._channels.count != len(wanted):
            raise UserError(
                f"This stream has {self._channels.count} channel(s), but a piece has {len(wanted)}."
            )
        turns = []
        while len(array):
            own, array = np.split(array, [self._heard + self._step - self._arrived])
            self._waiting.append(own.copy())
            self._arrived += len(own)
            if self._arrived == self._heard + self._step:
                turns += self._decide(self._heard)
        return turns

    def finish(self) -> list[Turn]:
        """The pieces that are left at the end of the audio."""
        self._is_finished = True
        return self._decide(self._arrived)

    def _decide(self, until: int) -> list[Turn]:
        """Hears what is waiting, and gives the turns up to that sample."""
        if self._channels and self._waiting:
            # Whole steps, so that the sizes of the pieces change nothing.
            mono = self._channels.upright(np.concatenate(self._waiting)).mean(axis=1)
            self._window = np.concatenate([self._window, mono])[-self._longest :]
            self._waiting, self._heard = [], self._arrived
        since, self._decided, position = self._decided, until, self._heard - len(self._window)
        gain = self._level.gain(self._window, position)
        if since == until or not np.ptp(self._window):
            return []
        with threads(1):  # a window is one batch, which threads cannot share
            signal = Signal.from_array(self._window, self._rate, self._diarizer.detector.extractor)
            signal.gain = gain
            evidence, _ = self._diarizer.analyse(signal)
            grid, frames = evidence.grid, len(evidence.voices)
            if not frames:
                return []
            first, stop = (
                min(grid.frames_before((at - position) / self._rate), frames) for at in (since, until)
            )
            first = min(first, frames - 1)
            speaking = self._speakers.decide(evidence, first, stop := max(stop, first + 1))
        # The windows' grids need not agree, so the outer frames end where the step does.
        inner = position / self._rate + grid.starts(np.arange(first + 1, stop))
        start, end = (1000 * at // self._rate / 1000 for at in (since, until))
        edges = np.clip([start, *inner.round(3), end], start, end).tolist()  # in whole milliseconds
        return sorted(
            Turn(edges[a], edges[b], f"speaker{number + 1}")
            for number, own in speaking.items()
            for a, b in runs(own)
            if edges[a] < edges[b]
        )
