"""The one way to read an audio or video file, for recipes, commands and the API."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from frametk.audio.channels import Polarity
from frametk.audio.containers import Part, parts_of
from frametk.audio.libsndfile import LibsndfileDecoder, Unsuited
from frametk.audio.refusals import check_layout
from frametk.audio.samples import resampled
from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.audio.ffmpeg import FfmpegDecoder

_Result = TypeVar("_Result")
_LARGEST_SAMPLE = 2.0**32  # floats on an integer scale stay below it, and their squares stay finite
# Polarity is judged on excerpts from all over a file or, where seeking is slow, on its start.
_EXCERPT_SECONDS, _MOST_EXCERPTS, _ENOUGH_EXCERPTS, _ENOUGH_START_SECONDS = 0.25, 64, 6, 60
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly, wherever one stops


class _Survey:
    """What is costly to learn about a file, kept because training reads many short ranges of each."""

    def __init__(self, path: Path, *_version: int) -> None:
        self.parts = parts_of(path)
        self.signs: np.ndarray | None = None  # of the channels, once they are judged


_survey = functools.lru_cache(1 << 14)(_Survey)


def _within(blocks: Iterable[np.ndarray], first: int, stop: int | None) -> Iterator[np.ndarray]:
    place = 0
    for block in blocks:
        if len(own := block[max(first - place, 0) : None if stop is None else max(stop - place, 0)]):
            yield own
        place += len(block)
        if stop is not None and place >= stop:
            return


class AudioFile:
    """Files that were joined count as one, with the highest rate and the most channels among them."""

    def __init__(self, path: Path) -> None:
        if not os.path.isfile(path):  # noqa: PTH113, since Path raises for a name that is too long
            if os.path.exists(path):  # noqa: PTH110
                raise UserError(f"{path} is not a file. Save the audio as one, or pipe it into --stream.")
            raise UserError(f"{path} does not exist. Check the path.")
        self.path, status = path, path.stat()
        try:
            self._survey = _survey(
                path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            )
        except OSError as error:
            raise UserError(
                f"{path} cannot be read ({error.strerror}). Check the file and its permissions."
            ) from error
        first, *others = self._survey.parts
        self._first = self._decoder(first)
        layouts = [
            (own.sample_rate, own.channels) for own in chain([self._first], map(self._decoder, others))
        ]
        self.sample_rate, self.channels = map(max, zip(*layouts, strict=True))
        self.samples = None if others else self._first.samples  # known only where seeking is fast and exact

    def leave_to_ffmpeg(self) -> None:
        """From the next time that this file is opened."""
        self._survey.parts = [part._replace(for_libsndfile=False) for part in self._survey.parts]

    def _decoder(self, part: Part) -> "LibsndfileDecoder | FfmpegDecoder":
        decoder: LibsndfileDecoder | FfmpegDecoder | None = None
        if part.for_libsndfile:
            with suppress(Unsuited):
                decoder = LibsndfileDecoder(self.path, part, not part.start and len(self._survey.parts) == 1)
        if not decoder:
            from frametk.audio import ffmpeg  # which is slow to import

            decoder = ffmpeg.FfmpegDecoder(self.path, part)
        check_layout(self.path, decoder.sample_rate, decoder.channels)
        return decoder

    def _conformed(self) -> Iterator[np.ndarray]:
        """Where the number of channels changes midway, each channel gets the mean of those there."""
        decoders = chain([self._first], map(self._decoder, self._survey.parts[1:]))
        for rate, run in groupby(chain.from_iterable(own.blocks() for own in decoders), lambda own: own[0]):
            blocks = (
                block
                if block.shape[1] == self.channels
                else block.mean(axis=1, keepdims=True).repeat(self.channels, 1)
                for _, block in run
            )
            yield from resampled(blocks, rate, self.sample_rate, self.channels)

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """(samples, channels) in blocks, so that memory does not follow the file's length."""
        if isinstance(self._first, LibsndfileDecoder) and self.samples is not None:
            return (block for _, block in self._first.blocks(first, stop))
        return _within(self._conformed(), first, stop)

    def _signs(self) -> np.ndarray:
        """Judged once for the whole file, so that every range of it is mixed alike."""
        if self._survey.signs is None:
            polarity, size = Polarity(self.channels), round(_EXCERPT_SECONDS * self.sample_rate)
            if self.samples and self.samples > _ENOUGH_EXCERPTS * size:
                count = min(_MOST_EXCERPTS, 2 * self.samples // size)
                starts = (int(own * _GOLDEN_RATIO % 1 * (self.samples - size)) for own in range(1, count))
                excerpts = chain.from_iterable(self.blocks(start, start + size) for start in starts)
                polarity.listen(excerpts, _ENOUGH_EXCERPTS * size)
            if not polarity.heard_sound:
                polarity.listen(self.blocks(), _ENOUGH_START_SECONDS * self.sample_rate)
            self._survey.signs = polarity.signs()
        return self._survey.signs

    def mono(
        self, channel: int | None = None, first: int = 0, stop: int | None = None
    ) -> Iterator[np.ndarray]:
        """Blocks of one channel, counted from 1, or else of the mean, with inverted channels put right."""
        if channel is not None and not 1 <= channel <= self.channels:
            raise UserError(
                f"{self.path} has {self.channels} channel(s), so no channel {channel}. The first is 1."
            )
        signs = None if channel or self.channels == 1 else self._signs()
        for block in self.blocks(first, stop):
            mono = (
                np.ascontiguousarray(block[:, (channel or 1) - 1])
                if signs is None
                else (block * signs).mean(axis=1)
            )
            if not np.abs(mono).max() < _LARGEST_SAMPLE:
                raise UserError(
                    f"{self.path} holds samples that are NaN or infinite, or nearly so. Export it again."
                )
            yield mono

    def count_samples(self) -> int:
        """Of a file that states them, only the last is read, which shows that it is there."""
        skipped = max((self.samples or 0) - 1, 0)
        return skipped + sum(map(len, self.blocks(skipped)))

    @property
    def is_mono_wav(self) -> bool:
        return self.samples is not None and self.channels == 1 and self._first.format == "WAV"


def with_audio(path: Path, read: Callable[[AudioFile], _Result]) -> _Result:
    """`read` starts again if an Ogg file turns out to have gaps, which only FFmpeg can place."""
    file = AudioFile(path)
    try:
        return read(file)
    except Unsuited:
        file.leave_to_ffmpeg()
        return read(AudioFile(path))


class AudioInfo(NamedTuple):
    seconds: float
    sample_rate: int
    is_mono_wav: bool


def audio_info(path: Path) -> AudioInfo:
    return with_audio(
        path,
        lambda file: AudioInfo(file.count_samples() / file.sample_rate, file.sample_rate, file.is_mono_wav),
    )


def read_audio(
    path: Path, sample_rate: int, start: float = 0.0, end: float | None = None, channel: int | None = None
) -> np.ndarray:
    """One channel, counted from 1, or else the mean of all, from `start` to `end` seconds at the given rate."""

    def read(file: AudioFile) -> np.ndarray:
        rate = file.sample_rate
        blocks = file.mono(channel, round(start * rate), None if end is None else round(end * rate))
        return np.concatenate([np.zeros(0, np.float32), *resampled(blocks, rate, sample_rate)])

    return with_audio(path, read)
