"""The user's own meetings: audio beside RTTM, TextGrid or Audacity files, or a Kaldi directory."""

from pathlib import Path

from frametk.data.corpus import Contents, Reading
from frametk.data.folders import read_split_folder


def prepare(folder: Path, reading: Reading) -> Contents:
    return Contents(recordings=read_split_folder(folder, reading))
