"""Decoding what can be read from any sample at once: WAV, FLAC, AIFF, SPHERE and their like, Vorbis and Opus."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio.containers import Bytes, Part
from frametk.audio.refusals import cut_short, unreadable

_UNKNOWN_LENGTH = 2**63 - 1  # of a file that was written as a stream
_BLOCK_SAMPLES = 1 << 20


class Unsuited(Exception):
    """The file is one for FFmpeg."""


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """soundfile seeks after every read where it can, which is slow and changes what a lossy codec gives."""
        return False


class LibsndfileDecoder:
    def __init__(self, path: Path, part: Part, is_whole_file: bool) -> None:
        self._path, self._part, self._is_whole_file = path, part, is_whole_file
        try:
            file = self._open()
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError is for the suffix .raw
            raise Unsuited from error
        if file.subtype.startswith("MPEG"):  # MP3 inside WAV, whose length libsndfile guesses
            raise Unsuited
        self.sample_rate, self.channels, self.format = file.samplerate, file.channels, file.format
        self._stated = None if file.frames == _UNKNOWN_LENGTH else file.frames
        self.samples = self._stated if soundfile.SoundFile.seekable(file) else None
        self._unread: _Sequential | None = file
        part.require_samples(file.frames, file.channels, path)

    def _open(self) -> _Sequential:
        if self._is_whole_file:  # by name is faster
            return _Sequential(os.fsencode(self._path))
        return _Sequential(Bytes(self._path, self._part.start, self._part.end))

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """Each with its rate. A range needs `samples` to be known."""
        stop = min(own for own in (stop, self._stated, _UNKNOWN_LENGTH) if own is not None)
        try:
            # Never one that has been read from, since a lossy decoder remembers.
            with self._open() if self._unread is None else self._unread as file:
                self._unread, most = None, max(_BLOCK_SAMPLES // self.channels, 1)
                if 0 < first < stop:
                    file.seek(first)
                while first < stop and len(
                    block := file.read(min(stop - first, most), "float32", always_2d=True)
                ):
                    first += len(block)
                    yield self.sample_rate, block
            reason = None
        except soundfile.LibsndfileError as error:
            reason = error.error_string.removeprefix("Error : ").rstrip(".")
        if self.format == "OGG" and (reason or (self._stated and first < stop)):
            raise Unsuited  # its timestamps jump, or a page is lost
        if reason:
            raise unreadable(self._path, reason)
        if self._stated and first < stop:
            raise cut_short(self._path)
