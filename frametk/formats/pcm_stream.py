"""Audio from a pipe: raw samples, or a WAV file whose header says what they are."""

import io
import math
import re
import struct
from collections.abc import Iterator

import numpy as np
import soundfile

from frametk.audio import check_layout
from frametk.audio.containers import HEAD_BYTES, has_signature, is_streamed_size
from frametk.errors import UserError
from frametk.formats.pcm_layout import ENCODINGS, Layout

_READ_BYTES = 1 << 16
_LONGEST_HEADER_BYTES = 1 << 20
_CONVERT = "Pipe it through: ffmpeg -i INPUT -f wav -"


class PcmStream:
    def __init__(self, source: io.BufferedIOBase, name: str, raw_layout: Layout) -> None:
        """Waits for the first bytes. `layout` is then a WAV header's, or else `raw_layout`."""
        self._source, self._name = source, name
        self._unused, self._left = source.read(12), math.inf
        self.has_header = self._unused[:4] == b"RIFF" and self._unused[8:] == b"WAVE"
        if not self.has_header:
            self._unused += source.read(HEAD_BYTES - 12)
            if has_signature(self._unused):
                raise UserError(f"{name} is neither raw samples nor a plain WAV file. {_CONVERT}")
        self.layout = self._read_header() if self.has_header else raw_layout
        check_layout(name, self.layout.sample_rate, self.layout.channels)

    def _read_header(self) -> Layout:
        header, self._unused = self._unused, b""
        while len(start := self._source.read(8)) == 8:
            kind, size = struct.unpack("<4sI", start)
            header += start
            if kind == b"data":
                self._left = math.inf if not size or is_streamed_size(size) else size
                self._padding = size % 2
                return self._layout_in(header)
            if len(header) + size > _LONGEST_HEADER_BYTES:
                break
            header += self._source.read(size + size % 2)
        raise UserError(f"{self._name} has a WAV header that is damaged or cut short. {_CONVERT}")

    def _layout_in(self, header: bytes) -> Layout:
        try:
            info = soundfile.info(io.BytesIO(header))
        except soundfile.LibsndfileError as error:
            raise UserError(
                f"{self._name} has a damaged WAV header ({error.error_string}) {_CONVERT}"
            ) from error
        for encoding, (subtype, _) in ENCODINGS.items():
            if subtype == info.subtype:
                return Layout(info.samplerate, info.channels, encoding)
        raise UserError(f"{self._name} is a WAV file of {info.subtype_info}. {_CONVERT}")

    def __iter__(self) -> Iterator[np.ndarray]:
        """(samples, channels) with full scale at 1, as soon as they arrive."""
        rate, channels, encoding = self.layout
        subtype, width = ENCODINGS[encoding]
        while True:
            if whole := len(self._unused) // (width * channels) * width * channels:
                raw, self._unused = io.BytesIO(self._unused[:whole]), self._unused[whole:]
                with soundfile.SoundFile(raw, "r", rate, channels, subtype, "LITTLE", "RAW") as samples:
                    yield samples.read(dtype="float32", always_2d=True)
            if not (self._left and (data := self._source.read1(int(min(_READ_BYTES, self._left))))):
                return
            self._unused, self._left = self._unused + data, self._left - len(data)

    @property
    def stray_bytes(self) -> int:
        """Those at the end that make no whole sample for every channel."""
        return len(self._unused)

    def close(self) -> None:
        """After a WAV file's samples may come its tags, but no more audio."""
        if self._left:
            return
        following = self._source.read(self._padding + 4)[self._padding :]
        if following and (following == b"RIFF" or not re.fullmatch(rb"[\w ]{4}", following)):
            raise UserError(
                f"{self._name} goes on after the length that its WAV header states, and the rest was not read. "
                "Send one file, or raw samples."
            )
        while self._source.read1(_READ_BYTES):  # or the writer would meet a closed pipe
            pass
