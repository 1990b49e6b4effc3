"""Which files of a folder are recordings. The suffix decides that; the content decides how one is decoded."""

import os
from collections.abc import Iterable
from pathlib import Path

from frametk.errors import UserError
from frametk.files import walk_files
from frametk.progress import say

_SOUND = (
    "wav wave bwf rf64 w64 flac sph nist aif aiff aifc au snd caf mp3 mp2 mpga ogg oga opus spx m4a m4b m4p m4r aax "
    "aac ac3 eac3 dts wma amr awb 3ga mka weba wv ape tta"
)
_VIDEO = "mp4 m4v mov mkv webm avi wmv asf flv f4v 3gp 3gpp 3g2 ogv mpg mpeg vob mxf ts mts m2ts"
_VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEO.split())
AUDIO_SUFFIXES = frozenset(f".{name}" for name in _SOUND.split()) | _VIDEO_SUFFIXES
_ALSO_TEXT = (".ts", ".mts", ".dts")  # TypeScript, Qt's translations and device trees


def is_audio(path: Path) -> bool:
    """Whether it is named as audio or video. It need not exist."""
    suffix = path.suffix.lower()
    if suffix in _ALSO_TEXT and os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
        with path.open("rb") as file:
            return b"\0" in file.read(1024)
    return suffix in AUDIO_SUFFIXES


def audio_among(files: Iterable[Path]) -> list[Path]:
    """With talk.wav beside talk.mp4, the two are one recording, and the audio file stands for it."""
    found = [file for file in files if is_audio(file)]
    videos = {file for file in found if file.suffix.lower() in _VIDEO_SUFFIXES}
    sounds = {file.with_suffix("") for file in found if file not in videos} if videos else set()
    if doubles := {file for file in videos if file.with_suffix("") in sounds}:
        say(
            f"Passing over {len(doubles)} video(s) beside an audio file of the same name, such as {min(doubles)}"
        )
    return [file for file in found if file not in doubles]


def find_audio(path: Path) -> list[Path]:
    """A file itself, or the audio and video files below a folder."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if found := audio_among(walk_files(path)):
        return found
    raise UserError(f"{path} holds no audio. Give a folder with files such as .wav, .flac, .mp3 or .mp4.")
