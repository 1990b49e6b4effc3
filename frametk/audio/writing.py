"""Writing 16-bit audio files."""

import io
import struct
import wave
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio.samples import as_int16
from frametk.errors import UserError


@contextmanager
def wav_writer(path: Path, sample_rate: int, channels: int = 1) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds int16 frames. libsndfile would not say why a write fails, as on a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("wb") as file, wave.open(file, "wb") as writer:
            writer.setparams((channels, 2, sample_rate, 0, "NONE", ""))
            yield lambda frames: writer.writeframesraw(frames.tobytes())
    except struct.error as error:
        raise UserError(f"{path} is over 4 GiB, the most for WAV. Cut its recording into parts.") from error


def write_audio(path: Path, samples: np.ndarray, sample_rate: int) -> None:
    content = io.BytesIO()  # for the same reason
    soundfile.write(content, as_int16(samples), sample_rate, format=path.suffix[1:])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getbuffer())
