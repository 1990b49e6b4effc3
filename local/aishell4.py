"""AISHELL-4 (Fu et al.): Mandarin meetings, recorded by an array. Stage 1 draws dev from train."""

import re
from dataclasses import replace
from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import Contents, Reading, Recording
from frametk.data.download import fetch_and_unpack
from frametk.data.folders import find_folder, require_folder
from frametk.data.pairing import Entry, paired
from frametk.data.people import with_local_names
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.formats.rttm import recording_id

_TRAINING_PARTS = ("train_S", "train_M", "train_L")
_ONLY_TAGS = re.compile(r"(<[^<>]*>|\s)+")  # such as <sil>, <%> and <$>


def download(folder: Path, downloads: Path, url: str) -> None:
    for part in ("test", *_TRAINING_PARTS):
        fetch_and_unpack(f"{url}/{part}.tar.gz", downloads, folder)


def _meetings(part: Path, reading: Reading) -> list[Recording]:
    """Published scores use the RTTMs that lie among the TextGrids, so those come first."""
    files = list(walk_files(part / "TextGrid"))
    rttms = {file.stem for file in files if file.suffix == ".rttm"}
    files = [file for file in files if file.suffix == ".rttm" or file.stem not in rttms]
    entries = [Entry(recording_id(path), path) for path in find_audio(part / "wav")]
    return list(map(with_local_names, paired(entries, files, part, replace(reading, not_speech=_ONLY_TAGS))))


def prepare(folder: Path, reading: Reading) -> Contents:
    parts = {name: find_folder(folder, name) for name in _TRAINING_PARTS}
    if not any(parts.values()):
        raise UserError(
            f"{folder} has none of {', '.join(parts)}. Give the folder that the archives were unpacked in."
        )
    if absent := [name for name, part in parts.items() if not part]:
        reading.findings.notes.append(f"training without {' and '.join(absent)}, which this copy lacks")
    train = [meeting for part in parts.values() if part for meeting in _meetings(part, reading)]
    return Contents(recordings={"train": train, "test": _meetings(require_folder(folder, "test"), reading)})
