"""Making sure that an audio file is whole, and copying it where later stages could not seek in it."""

import hashlib
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import soundfile

from frametk.audio import UNKNOWN_LENGTH, as_int16, cut_short, mono_blocks, open_audio, wav_writer
from frametk.errors import UserError

_UNLISTABLE = re.compile(r"[\r\n\ud800-\udfff]")  # line breaks, and bytes that are not UTF-8
_LONGEST_OGG_PAGE = 65307
_OGG_HEADER_BYTES = 27


class Inspected(NamedTuple):
    plain: Path  # the file itself, or its copy
    seconds: float
    digest: str | None  # of the samples, if all were read and they are not silence


def _ends_inside_ogg_page(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_OGG_PAGE))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) < body + sum(page[_OGG_HEADER_BYTES:body])


def _states_its_length(path: Path, file: soundfile.SoundFile) -> bool:
    """An MP3's length is a guess, unless its first frame is a Xing or Info tag."""
    if file.format != "MP3":
        return bool(file.frames != UNKNOWN_LENGTH)
    with path.open("rb") as stream:
        head = stream.read(10)
        stream.seek(
            10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:])) if head[:3] == b"ID3" else 0
        )
        return bool(re.search(b"Xing|Info", stream.read(64)))


def _header_promises_more(path: Path, file: soundfile.SoundFile) -> bool:
    if file.format == "OGG":
        return _ends_inside_ogg_page(path)
    if file.format == "NIST":
        with path.open("rb") as stream:
            count = re.search(rb"sample_count -i (\d+)", stream.read(1024))
        # Some corpora count the samples of all channels.
        return bool(count and file.frames < int(count[1]) != file.frames * file.channels)
    return False  # open_audio has checked WAV and AIFF


def inspect_audio(path: Path, channel: int | None, copy: Path, read_all: bool) -> Inspected:
    """`copy` is written if a channel must be picked, seeking is slow or inexact, or no list can hold the path.

    Without `read_all`, which is too slow for a million utterances, only the header and the end are checked.
    """
    with open_audio(path) as file, ExitStack() as stack:
        if _header_promises_more(path, file):
            raise cut_short(path)
        is_awkward = file.format == "MP3" or file.frames == UNKNOWN_LENGTH or file.name != os.fsencode(path)
        write = None
        if is_awkward or _UNLISTABLE.search(str(path)) or (channel and file.channels > 1):
            write = stack.enter_context(wav_writer(copy, file.samplerate))
        skipped = 0 if read_all or write else max(file.frames - 1, 0)
        if skipped:
            file.seek(skipped)

        frames, digest, is_silent = skipped, hashlib.sha1(usedforsecurity=False), True
        for block in map(as_int16, mono_blocks(file, path, channel)):
            frames += len(block)
            is_silent = is_silent and not block.any()
            digest.update(block.data)
            if write:
                write(block)
        if frames < file.frames and _states_its_length(path, file):
            raise cut_short(path)
        if not frames:
            raise UserError(f"{path} holds no samples. Replace or remove it.")
        plain = copy if write else path
        return Inspected(
            plain, frames / file.samplerate, None if skipped or is_silent else digest.hexdigest()
        )
