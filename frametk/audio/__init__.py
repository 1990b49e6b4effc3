"""Audio files in and out. In memory, audio is mono float32 with full scale at 1."""

import io
import os
import re
import shutil
import struct
import subprocess
import tempfile
import wave
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from frametk.errors import UserError
from frametk.files import remedy, walk_files

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aif", ".aiff", ".m4a", ".aac"}
)
INT16_SCALE = 32768.0
UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's frame count for a file that was written as a stream
LOWEST_RATE, HIGHEST_RATE, MOST_CHANNELS = 1000, 1_000_000, 256
_BLOCK_SAMPLES = 1 << 20
_LARGEST_SAMPLE = 2.0**32  # floats on an integer scale stay below it, and their squares stay finite

# libsndfile logs a chunk that is longer than the file, and then reads what there is.
_SHORT_CHUNK = re.compile(r"(?:data|SSND|Riff size) : (\d+) \(should be (\d+)\)")
_SLACK_BYTES = 64
_STREAMED_SIZES = (range(0x7F000000, 0x80001000), range(0xFF000000, 1 << 32))
_EMPTY_CHUNK = b"data\0\0\0\0"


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


def ffmpeg_container(path: Path) -> str | None:
    """ffmpeg's name for the format of a file that libsndfile cannot decode."""
    if path.suffix.lower() == ".sph":
        with path.open("rb") as file:
            return "nistsphere" if b"embedded-shorten" in file.read(1024) else None
    return {".m4a": "mov", ".aac": "aac"}.get(path.suffix.lower())


def _decode_with_ffmpeg(path: Path, container: str, target: Path) -> Path:
    if not shutil.which("ffmpeg"):
        raise UserError(f"{path} can only be read with ffmpeg. Install that, or convert the file to WAV.")
    # The container is named, or a playlist under this suffix could make ffmpeg open other files.
    source = ["-f", container, "-i", f"file:{path.absolute()}"]
    output = ["-map", "0:a:0", "-c:a", "pcm_f32le", "-rf64", "auto", f"file:{target}"]
    done = subprocess.run(
        ["ffmpeg", "-nostdin", "-xerror", "-v", "error", *source, *output], capture_output=True
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition(": ")[2]
        raise UserError(f"{path} cannot be read as audio ({reason}). Copy or export it again.")
    return target


def _unfinished_header(path: Path) -> bytes | None:
    """The header, with a stream's size, of a WAV file whose recorder never wrote how long it had become."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    header, found, rest = start.partition(_EMPTY_CHUNK)
    is_finished = int.from_bytes(start[4:8], "little") + 8 == path.stat().st_size  # so only tags follow
    return (
        header + b"data\xff\xff\xff\xff"
        if start[:4] == b"RIFF" and found and rest and not is_finished
        else None
    )


def _with_header(path: Path, header: bytes, target: Path) -> Path:
    with shutil.copyfile(path, target).open("r+b") as file:
        file.write(header)
    return target


def cut_short(path: Path) -> UserError:
    return UserError(
        f"{path} is cut short: it ends before its header says. {remedy(path, 'Copy or export it again.')}"
    )


def is_streamed_size(size: int) -> bool:
    """A program that writes to a pipe states about 2 or 4 GiB, since it cannot come back to correct it."""
    return any(size in sizes for sizes in _STREAMED_SIZES)


def check_layout(name: object, sample_rate: int, channels: int) -> None:
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE or channels > MOST_CHANNELS:
        raise UserError(
            f"{name} claims {channels} channel(s) at {sample_rate} Hz. Give audio of at most "
            f"{MOST_CHANNELS} channels at {LOWEST_RATE} to {HIGHEST_RATE} Hz."
        )


def _check_header(path: Path, file: soundfile.SoundFile) -> None:
    check_layout(path, file.samplerate, file.channels)
    for stated, found in _SHORT_CHUNK.findall(file.extra_info):
        if int(stated) > int(found) + _SLACK_BYTES and not is_streamed_size(int(stated)):
            raise cut_short(path)


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """soundfile seeks after every read where it can, and in an MP3 a seek can spoil a frame."""
        return False


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """The file or, where libsndfile cannot read that as it is, a passing copy under another `name`."""
    if not os.path.isfile(path):  # noqa: PTH113, since Path raises for a name that is too long
        raise UserError(f"{path} does not exist. Check the path.")
    try:
        with ExitStack() as stack:

            def scratch() -> Path:
                return Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy.wav")

            container = ffmpeg_container(path)
            source = _decode_with_ffmpeg(path, container, scratch()) if container else path
            file = stack.enter_context(_Sequential(os.fsencode(source)))
            if not file.frames and (header := _unfinished_header(path)):
                file = stack.enter_context(_Sequential(os.fsencode(_with_header(path, header, scratch()))))
            _check_header(path, file)
            yield file
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError is for headerless .raw files
        reason = getattr(error, "error_string", str(error)).removeprefix("Error : ").rstrip(".")
        advice = remedy(path, "If it is not damaged or cut short, convert it to WAV.")
        raise UserError(f"{path} cannot be read as audio ({reason}). {advice}") from error


def mono_blocks(
    file: soundfile.SoundFile, path: Path, channel: int | None, frames: int = UNKNOWN_LENGTH
) -> Iterator[np.ndarray]:
    """The next frames in blocks, so that memory does not follow the file's rate and channels."""
    if channel is not None and not 1 <= channel <= file.channels:
        raise UserError(f"{path} has {file.channels} channel(s), so no channel {channel}. The first is 1.")
    frames, most = min(frames, file.frames), _BLOCK_SAMPLES // file.channels
    while frames > 0 and len(block := file.read(min(frames, most), "float32", always_2d=True)):
        frames -= len(block)
        is_single = channel or file.channels == 1
        mono = np.ascontiguousarray(block[:, (channel or 1) - 1]) if is_single else block.mean(axis=1)
        if not np.abs(mono).max() < _LARGEST_SAMPLE:
            raise UserError(f"{path} holds samples that are NaN or infinite, or nearly so. Export it again.")
        yield mono


def resampled(blocks: Iterable[np.ndarray], rate: int, new_rate: int) -> Iterator[np.ndarray]:
    if rate == new_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, new_rate, 1)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


class AudioInfo(NamedTuple):
    seconds: float
    sample_rate: int
    is_mono_wav: bool


def audio_info(path: Path) -> AudioInfo:
    with open_audio(path) as file:
        is_guess = file.format == "MP3" or file.frames == UNKNOWN_LENGTH
        frames = sum(map(len, mono_blocks(file, path, None))) if is_guess else file.frames
        is_mono_wav = file.channels == 1 and file.format == "WAV"
        return AudioInfo(frames / file.samplerate, file.samplerate, is_mono_wav)


def read_audio(
    path: Path, sample_rate: int, start: float = 0.0, end: float | None = None, channel: int | None = None
) -> np.ndarray:
    """One channel, counted from 1, or else the mean of all, from `start` to `end` seconds at the given rate."""
    with open_audio(path) as file:
        first = min(round(start * file.samplerate), file.frames)
        if first and file.format == "MP3":  # a frame leans on those before it
            for _ in mono_blocks(file, path, channel, first):
                pass
        elif first:
            file.seek(first)
        frames = (file.frames if end is None else round(end * file.samplerate)) - first
        blocks = resampled(mono_blocks(file, path, channel, frames), file.samplerate, sample_rate)
        return np.concatenate([np.zeros(0, np.float32), *blocks])


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Play faster or slower, which moves the pitch and the formants too."""
    return samples if speed == 1 else soxr.resample(samples, speed, 1.0, quality="MQ")


def rms(samples: np.ndarray) -> float:
    """Never zero, so that it can divide."""
    return max(float(np.sqrt(np.square(samples).sum() / max(len(samples), 1))), 1e-9)


def amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def as_int16(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * INT16_SCALE), -INT16_SCALE, INT16_SCALE - 1).astype(np.int16)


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
