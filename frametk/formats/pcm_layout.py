"""How raw samples are laid out. The command line lists these before it imports any audio library."""

from typing import NamedTuple

# By ffmpeg's name: libsndfile's, and the bytes in a sample.
ENCODINGS = {
    "s16le": ("PCM_16", 2),
    "s24le": ("PCM_24", 3),
    "s32le": ("PCM_32", 4),
    "f32le": ("FLOAT", 4),
    "u8": ("PCM_U8", 1),
    "mulaw": ("ULAW", 1),
    "alaw": ("ALAW", 1),
}


class Layout(NamedTuple):
    sample_rate: int
    channels: int = 1
    encoding: str = "s16le"

    def __str__(self) -> str:
        return f"{self.sample_rate} Hz, {self.channels} channel(s), {self.encoding}"
