"""AMI (the AMI Consortium, CC BY 4.0), with the split, word-level references and UEMs of BUT Speech@FIT."""

import os
from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import SPLITS, Contents, Reading, Recording
from frametk.data.download import fetch, fetch_and_unpack, unpacked
from frametk.data.findings import some_of
from frametk.data.folders import find_folder
from frametk.errors import UserError
from frametk.formats.rttm import read_rttm
from frametk.formats.text import read_text
from frametk.formats.uem import read_uem
from frametk.timeline import clip_turns

_ARCHIVE = "AMI-diarization-setup-main.zip"
_MICROPHONES = {"headset": "Mix-Headset", "distant": "Array1-01"}
_WITHOUT_ARRAY = ("IS1003b", "IS1007d")


def _setup_in(folder: Path) -> Path | None:
    only_words = find_folder(folder, "only_words")
    return only_words.parent if only_words else None


def _audio_names(setup: Path, split: str, microphone: str) -> dict[str, str]:
    """Each meeting of a split, with the name of its audio file."""
    if microphone not in _MICROPHONES:
        raise UserError(f"corpus.options.microphone is '{microphone}', but must be headset or distant.")
    meetings = read_text(setup / "lists" / f"{split}.meetings.txt").split()
    return {
        meeting: f"{meeting}.{_MICROPHONES[microphone]}"
        for meeting in meetings
        if microphone == "headset" or meeting not in _WITHOUT_ARRAY
    }


def _require(setup: Path | None, source: object) -> Path:
    if setup is None:
        raise UserError(
            f"{source} has no only_words folder. Give a clone of BUTSpeechFIT/AMI-diarization-setup."
        )
    return setup


def download(folder: Path, downloads: Path, url: str, references_url: str, microphone: str) -> None:
    fetch_and_unpack(references_url, downloads, folder, _ARCHIVE)
    setup = _require(_setup_in(folder), downloads / _ARCHIVE)
    for split in SPLITS:
        for meeting, name in _audio_names(setup, split, microphone).items():
            file = f"{meeting}/audio/{name}.wav"
            fetched = fetch(f"{url}/{file}", downloads, f"amicorpus/{file}").resolve()
            (folder / f"{name}.wav").symlink_to(
                os.path.relpath(fetched, folder.resolve())
            )  # so both can move


def prepare(folder: Path, reading: Reading) -> Contents:
    """Speakers' IDs hold across meetings. A few files are stereo, and their channels are averaged."""
    source = (
        reading.references
        or _setup_in(folder)
        or unpacked(reading.options["references_url"], reading.downloads, _ARCHIVE)
    )
    setup = _require(_setup_in(source), source)
    audio = {path.stem: path for path in find_audio(folder)}
    contents = Contents()
    for split in SPLITS:
        names = _audio_names(setup, split, reading.options["microphone"])
        names = {meeting: name for meeting, name in names.items() if meeting not in reading.exclude}
        if absent := [meeting for meeting, name in names.items() if name not in audio]:
            files = some_of(f"{names[meeting]}.wav" for meeting in absent)
            reading.findings.problem(f"{folder} lacks {len(absent)} {split} meeting(s): {files}.", *absent)
        contents.recordings[split] = []
        for meeting in (meeting for meeting in names if names[meeting] in audio):
            with reading.findings.collecting(meeting):
                turns = read_rttm(setup / "only_words" / "rttms" / split / f"{meeting}.rttm").get(meeting)
                regions = read_uem(setup / "uems" / split / f"{meeting}.uem").get(meeting)
                if not (turns and regions):
                    raise UserError(
                        f"The RTTM or the UEM of {meeting} in {setup} does not name it. Restore them."
                    )
                # TS3007c's labels run 10 s past its audio, which ends where its UEM does.
                turns = list(clip_turns(turns, [(0.0, max(end for _, end in regions))]))
                contents.recordings[split].append(
                    Recording(meeting, audio[names[meeting]], turns, regions=regions)
                )
    return contents
