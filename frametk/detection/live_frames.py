"""A classifier's probabilities for audio that arrives in pieces."""

from bisect import bisect_left

import numpy as np
import torch
from torch import Tensor

from frametk.detection.classifier import Classifier
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.live_audio import LiveLevel
from frametk.frontend.signal import Map, Signal
from frametk.frontend.streaming import StreamingExtractor
from frametk.models.frame_model import FrameModel


class _Excerpt(Signal):
    """Part of a stream, with the dither and the context that its features have in the whole."""

    def __init__(
        self, samples: np.ndarray, position: int, before: int, is_last: bool, gain: float, model: FrameModel
    ) -> None:
        """`samples` lie at `position` in the stream, and the first `before` of them are only context."""
        super().__init__(samples[before:], model.extractor)
        self.gain, self._all, self._position, self._is_last = gain, samples, position, is_last

    def features(self, extractor: FeatureExtractor, map_blocks: Map = map) -> Tensor:
        stream = StreamingExtractor(extractor, self._position)
        features = stream.accept(self._all * np.float32(self.gain))
        if self._is_last:
            features = torch.cat([features, stream.finish()])
        return features[(len(self._all) - len(self._samples)) // extractor.front_end.hop_samples :]


class LiveFrames:
    """Gives the offline probabilities, whatever the pieces. A frame comes out a window after its start.

    Until then the stream could end, and the window that offline lies against its end could cover the frame.
    Each time a window is complete, the classifier runs on it and on those that overlap its start.
    """

    def __init__(self, model: Classifier, level: bool) -> None:
        self._model, self._stride = model, model.network.stride
        self._window, self._hop = model.window_and_hop
        front_end = model.extractor.front_end
        self._level = LiveLevel(front_end.sample_rate) if level and front_end.is_levelled else None
        # n rows of input take `n * row_samples + extra_samples`, and depend on `context` rows before them.
        self._row_samples = front_end.hop_samples
        # The first row needs a whole frame of samples, or fewer where frames reach past the ends.
        first_samples = bisect_left(range(front_end.length_samples), 1, key=front_end.frames_in)
        self._extra_samples = first_samples + front_end.reach_samples - front_end.hop_samples
        self._context = -(-front_end.reach_samples // front_end.hop_samples)

        self._pieces = [np.zeros(0, np.float32)]
        self._position = self.samples = 0  # in the stream: of the first piece, and of its end so far
        self._next_start = self._first_row = 0  # of the next window, and of the last run
        self._waiting = np.zeros((0, len(model.labels)), np.float32)  # the frames after those given
        self._given = 0

    @property
    def delay_seconds(self) -> float:
        """The most audio that follows a frame's start before the frame comes out."""
        samples = (self._window + 1) * self._row_samples + self._extra_samples
        grid = self._model.grid
        return samples / self._model.extractor.sample_rate - grid.first_centre_seconds + grid.step_seconds / 2

    def _run(self, stop: int, is_last: bool) -> np.ndarray:
        """The frames from `_first_row` on, as if the stream ended at the sample `stop`."""
        samples = np.concatenate(self._pieces) if len(self._pieces) > 1 else self._pieces[0]
        gain = self._level.gain(samples[: stop - self._position], self._position) if self._level else 1.0
        first = max(self._first_row - self._context, 0) * self._row_samples
        samples = samples[first - self._position :]
        self._pieces, self._position = [samples], first
        before = self._first_row * self._row_samples - first
        return self._model(_Excerpt(samples[: stop - first], first, before, is_last, gain, self._model))

    def accept(self, samples: np.ndarray) -> np.ndarray:
        """The (frames, labels) that these samples make final."""
        self._pieces.append(samples)
        self.samples += len(samples)
        rows = (self.samples - self._extra_samples) // self._row_samples
        while (start := self._next_start) + self._window <= rows:
            self._first_row = max(start - (self._window - 1) // self._hop * self._hop, 0)
            frames = self._run((start + self._window) * self._row_samples + self._extra_samples, False)
            own = frames[(start - self._first_row) // self._stride :][: self._hop // self._stride]
            self._waiting, self._next_start = np.concatenate([self._waiting, own]), start + self._hop
        count = max(-(-(rows - self._window) // self._stride) - self._given, 0)
        final, self._waiting, self._given = self._waiting[:count], self._waiting[count:], self._given + count
        return final

    def finish(self) -> np.ndarray:
        return self._run(self.samples, True)[self._given - self._first_row // self._stride :]
