"""AliMeeting (Yu et al., for the M2MeT challenge): the far-field array recordings of Mandarin meetings."""

import re
from dataclasses import replace
from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import Contents, Reading, Recording
from frametk.data.download import fetch_and_unpack
from frametk.data.folders import require_folder
from frametk.data.pairing import Entry, paired
from frametk.files import walk_files
from frametk.formats.rttm import recording_id

_ARCHIVES = ("Eval_Ali", "Test_Ali", "Train_Ali_far")
_PARTS = {"train": "Train_Ali_far", "dev": "Eval_Ali_far", "test": "Test_Ali_far"}
_MISALIGNED = "R1021_M1947"


def download(folder: Path, downloads: Path, url: str) -> None:
    for archive in _ARCHIVES:
        fetch_and_unpack(f"{url}/{archive}.tar.gz", downloads, folder)


def _by_person(recording: Recording) -> Recording:
    """A tier is called N_SPK0093 or R0003_M0046_F_SPK0093, and only its end names the person."""
    turns = [turn._replace(label=re.sub(r".*(?=SPK\d+$)", "", turn.label)) for turn in recording.turns]
    return replace(recording, turns=turns)


def prepare(folder: Path, reading: Reading) -> Contents:
    contents = Contents()
    reading = replace(reading, exclude=[*reading.exclude, _MISALIGNED])
    for split, name in _PARTS.items():
        part = require_folder(folder, name)
        # R0015_M0151_MS002.wav is the meeting R0015_M0151, as heard by the array MS002.
        entries = [
            Entry(re.sub(r"_MS\d+$", "", recording_id(path)), path) for path in find_audio(part / "audio_dir")
        ]
        if any(entry.id == _MISALIGNED for entry in entries):
            reading.findings.notes.append(
                f"{_MISALIGNED} is left out, since its labels are reported to be misaligned"
            )
        recordings = paired(entries, list(walk_files(part / "textgrid_dir")), part, reading)
        contents.recordings[split] = list(map(_by_person, recordings))
    return contents
