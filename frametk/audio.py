"""Audio files in and out. In memory, audio is mono float32 with full scale at 1."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from frametk.errors import UserError
from frametk.files import walk_files

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aif", ".aiff"})
INT16_SCALE = 32768.0
_BLOCK_SAMPLES = 1 << 20


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def find_audio(path: Path) -> list[Path]:
    """A file itself, or the audio files below a folder."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if found := [file for file in walk_files(path) if is_audio(file)]:
        return found
    raise UserError(f"{path} holds no audio. Give a folder with {', '.join(sorted(AUDIO_SUFFIXES))} files.")


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise UserError(f"{path} does not exist. Check the path.")
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError is for headerless .raw files
        reason = getattr(error, "error_string", str(error)).rstrip(".")
        raise UserError(f"{path} cannot be read as audio ({reason}). Convert it to WAV or FLAC.") from error


class AudioInfo(NamedTuple):
    seconds: float
    sample_rate: int
    is_mono_wav: bool


def audio_info(path: Path) -> AudioInfo:
    with _opened(path) as file:
        return AudioInfo(
            file.frames / file.samplerate, file.samplerate, file.channels == 1 and file.format == "WAV"
        )


def read_audio(
    path: Path, sample_rate: int, start: float = 0.0, end: float | None = None, channel: int | None = None
) -> np.ndarray:
    """One channel, counted from 1, or else the mean of all, from `start` to `end` seconds at the given rate."""
    with _opened(path) as file:
        if channel is not None and not 1 <= channel <= file.channels:
            raise UserError(
                f"{path} has {file.channels} channel(s), so no channel {channel}. The first is 1."
            )
        first = min(round(start * file.samplerate), file.frames)
        left = (file.frames if end is None else round(end * file.samplerate)) - first
        if first:
            file.seek(first)
        # Block by block, so that memory follows the result and not the file's rate and channels.
        resampler = (
            soxr.ResampleStream(file.samplerate, sample_rate, 1) if file.samplerate != sample_rate else None
        )
        blocks = [np.zeros(0, np.float32)]
        while left > 0 and len(block := file.read(min(left, _BLOCK_SAMPLES), "float32", always_2d=True)):
            left -= len(block)
            if not np.isfinite(block).all():
                raise UserError(f"{path} holds samples that are NaN or infinite. Export it again.")
            mono = (
                block[:, (channel or 1) - 1].copy() if channel or file.channels == 1 else block.mean(axis=1)
            )
            blocks.append(resampler.resample_chunk(mono) if resampler else mono)
        if resampler:
            blocks.append(resampler.resample_chunk(blocks[0], last=True))
    return np.concatenate(blocks)


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Play faster or slower, which moves the pitch and the formants too."""
    return samples if speed == 1 else soxr.resample(samples, speed, 1.0, quality="MQ")


def rms(samples: np.ndarray) -> float:
    """Never zero, so that it can divide."""
    return max(float(np.sqrt(np.square(samples).sum() / max(len(samples), 1))), 1e-9)


def amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def write_audio(path: Path, samples: np.ndarray, sample_rate: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = np.clip(np.rint(samples * INT16_SCALE), -INT16_SCALE, INT16_SCALE - 1)
    soundfile.write(path, rounded.astype(np.int16), sample_rate)
