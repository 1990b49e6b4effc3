"""Making sure that an audio file is whole, and copying it where later stages could not seek in it."""

import hashlib
import re
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from frametk.audio import AudioFile, as_int16, wav_writer, with_audio
from frametk.errors import UserError

_UNLISTABLE = re.compile(r"[\r\n\ud800-\udfff]")  # line breaks, and bytes that are not UTF-8


class Inspected(NamedTuple):
    plain: Path  # the file itself, or its copy
    seconds: float
    digest: str | None  # of the samples, if all were read and they are not silence


def inspect_audio(path: Path, channel: int | None, copy: Path, read_all: bool) -> Inspected:
    """`copy` is written if a channel must be picked, seeking is slow or inexact, or no list can hold the path.

    Without `read_all`, which is too slow for a million utterances, only the header and the end are checked.
    """

    def inspect(file: AudioFile) -> Inspected:
        is_copied = file.samples is None or _UNLISTABLE.search(str(path)) or (channel and file.channels > 1)
        if not (read_all or is_copied or channel not in (None, 1)):
            return Inspected(path, file.count_samples() / file.sample_rate, None)
        samples, digest, is_silent = 0, hashlib.sha1(usedforsecurity=False), True
        with wav_writer(copy, file.sample_rate) if is_copied else nullcontext() as write:
            for block in map(as_int16, file.mono(channel)):
                samples += len(block)
                is_silent = is_silent and not block.any()
                digest.update(block.data)
                if write:
                    write(block)
        seconds = samples / file.sample_rate
        return Inspected(copy if is_copied else path, seconds, None if is_silent else digest.hexdigest())

    inspected = with_audio(path, inspect)
    if not inspected.seconds:
        raise UserError(f"{path} holds no samples. Replace or remove it.")
    return inspected
