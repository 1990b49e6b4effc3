"""Reading a user's folder of audio with label files, or their Kaldi directories.

What is wrong goes to `reading.findings`, and the rest is still read.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from frametk.audio import audio_among, is_audio, with_audio
from frametk.data.commands import read_listed_sources
from frametk.data.corpus import SPLITS, Reading, Recording, Utterance
from frametk.data.findings import some_of
from frametk.data.intake import inspect_audio
from frametk.data.lists import read_utterances
from frametk.data.pairing import Entry, Pairing, in_use
from frametk.data.people import name_speakers
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.formats.annotations import is_rttm
from frametk.formats.kaldi import read_segment_channels
from frametk.formats.limits import check_speaker_count
from frametk.formats.rttm import recording_id
from frametk.formats.text import composed
from frametk.formats.uem import is_uem
from frametk.timeline import Turn

_SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_EVAL_FOLDERS = ("eval", "evaluation")  # dev in some corpora, and test in others
_SEARCH_DEPTH = 3


def find_folder(root: Path, name: str) -> Path | None:
    """The nearest folder of that name at or below `root`, since people unpack archives in different ways."""
    level = [root]
    for _ in range(_SEARCH_DEPTH + 1):
        if found := [folder for folder in level if folder.name.lower() == name.lower()]:
            return found[0]
        level = [child for folder in level for child in sorted(folder.glob("[!._]*/"))]
    return None


def require_folder(root: Path, name: str) -> Path:
    if found := find_folder(root, name):
        return found
    raise UserError(f"{root} has no folder {name}. Give the folder that all the archives were unpacked in.")


def _channel_of(audio: Path, channel: int, reading: Reading) -> Path:
    """A file with only the channel that a line of `segments` names."""
    if audio in reading.findings.unusable or (
        channel <= 2 and with_audio(audio, lambda file: file.channels) == 1
    ):
        return audio  # people also count the only channel as 1
    try:
        return inspect_audio(
            audio, channel, reading.copy_path(audio.resolve(), channel), read_all=False
        ).plain
    except UserError as error:
        raise UserError(
            f"{error} The file `segments` counts channels from 0, and names {channel - 1}."
        ) from error


def read_kaldi_speech(folder: Path, reading: Reading) -> list[Utterance]:
    """A Kaldi directory's utterances, with any piped entries run if the user allows that."""
    listing = folder / "wav.scp"
    utterances = read_utterances(
        folder, reading.encoding, read_listed_sources(listing, reading) if listing.is_file() else None
    )
    channels = read_segment_channels(folder / "segments", reading.encoding)
    channel_of = functools.cache(functools.partial(_channel_of, reading=reading))
    return [
        replace(u, audio=channel_of(u.audio, channels[u.id][1]))
        if u.id in channels and u.id not in reading.exclude
        else u
        for u in utterances
    ]


def _in_their_channels(folder: Path, audio: dict[str, Path], reading: Reading) -> dict[str, Path]:
    """A recording whose segments name several channels needs all of them, to hold all its speakers."""
    channels: dict[str, set[int]] = {}
    for name, channel in read_segment_channels(folder / "segments", reading.encoding).values():
        if name in audio and name not in reading.exclude:
            channels.setdefault(name, set()).add(channel)
    if not reading.channel and (mixed := [name for name, own in channels.items() if len(own) > 1]):
        reading.findings.notes.append(
            f"segments name several channels, so their mean is used: {some_of(mixed)}"
        )
    for name, own in channels.items():
        with reading.findings.collecting(name):
            audio[name] = _channel_of(audio[name], min(own), reading) if len(own) == 1 else audio[name]
    return audio


def _turns_of_segments(folder: Path, audio: dict[str, Path], reading: Reading) -> dict[str, list[Turn]]:
    names = {path: name for name, path in audio.items()}
    turns: dict[str, list[Turn]] = {}
    utterances = read_utterances(folder, reading.encoding, audio)
    if all(u.speaker in (u.id, names[u.audio]) for u in utterances):
        raise UserError(
            f"{folder / 'utt2spk'} names recordings or utterances, and no speakers. Add an rttm to {folder}."
        )
    for u in utterances:
        turns.setdefault(names[u.audio], []).append(
            Turn(u.start, math.inf if u.end is None else u.end, composed(u.speaker))
        )
    for name, own in turns.items() if reading.kind == "speakers" else ():
        check_speaker_count(own, folder / "utt2spk", name)
    return turns


def _read_kaldi_directory(folder: Path, split: str | None, reading: Reading) -> list[Entry]:
    """Labels come from `rttm`, or else other RTTM files, `segments` with `utt2spk`, or any label files."""
    audio = _in_their_channels(folder, read_listed_sources(folder / "wav.scp", reading), reading)
    entries = [Entry(name, path, split) for name, path in audio.items() if name not in reading.exclude]
    pairing = Pairing(entries, reading)
    own = [file for file in sorted(folder.iterdir()) if file.is_file() and not file.name.startswith(".")]
    rttms = [folder / "rttm"] if (folder / "rttm").is_file() else list(filter(is_rttm, own))
    if rttms:
        pairing.add_files([*rttms, *filter(is_uem, own)])
    elif (folder / "segments").is_file() and not (folder / "rttm").is_dir():
        pairing.add_labels(folder / "segments", _turns_of_segments(folder, audio, reading))
        pairing.add_files(list(filter(is_uem, own)))
    else:
        pairing.add_files(list(walk_files(folder)))
    pairing.require_labels(entries, folder)
    return entries


def _read_entries(
    folder: Path, files: Sequence[Path], split_of: Callable[[Path], str | None], reading: Reading
) -> list[Entry]:
    lists = [f for f in files if f.name == "wav.scp" and f.parent.parent == folder and split_of(f)]
    kaldi = [file.parent for file in lists or [folder / "wav.scp"] if file.is_file()]
    listed = []
    for directory in kaldi:
        with reading.findings.collecting():
            listed += _read_kaldi_directory(directory, split_of(directory / "wav.scp"), reading)

    if kaldi:  # beside these, only UEMs and other splits' folders count: the rest is where their audio lies
        taken = {None, *(split_of(directory / "wav.scp") for directory in kaldi)}
        outside = [file for file in files if not any(map(file.is_relative_to, kaldi))]
        files = [file for file in outside if is_uem(file) or split_of(file) not in taken]
    elif not any(map(is_audio, files)):
        raise UserError(
            f"{folder} holds no audio. Give a folder with files such as .wav, .flac, .mp3 or .mp4."
        )
    entries = [Entry(recording_id(file), file, split_of(file)) for file in audio_among(files)]
    entries = [entry for entry in entries if entry.id not in reading.exclude]
    pairing = Pairing(listed + entries, reading, split_of)
    pairing.add_files([file for file in files if not is_audio(file)])
    pairing.require_labels(in_use(entries), folder)
    return listed + entries


def _recordings(entries: Sequence[Entry], reading: Reading) -> list[Recording]:
    recordings = [entry.recording for entry in entries]
    return name_speakers(recordings, reading) if reading.kind == "speakers" else recordings


def read_labelled_folder(folder: Path, reading: Reading) -> list[Recording]:
    """All that is below the folder, as one set."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the folder that holds the audio and its labels.")
    return _recordings(_read_entries(folder, list(walk_files(folder)), lambda _: None, reading), reading)


def read_split_folder(folder: Path, reading: Reading) -> dict[str, list[Recording]]:
    """By the train, dev and test folders or RTTMs. Without any, all is train, and stage 1 divides it."""
    files = [] if (folder / "wav.scp").is_file() else list(walk_files(folder))
    names = {part.lower() for file in files for part in file.relative_to(folder).parts[:-1]}
    # train.rttm is a split's labels, unless there is a train.wav.
    stems = {file.stem for file in files if is_audio(file)}
    rttms = {f: f.stem.lower() for f in files if f.suffix.lower() == ".rttm" and f.stem not in stems}
    if "train" in rttms.values():
        names |= set(rttms.values())
    present = {_SPLIT_FOLDERS[name] for name in names & _SPLIT_FOLDERS.keys()}
    if "train" not in present:
        if present:
            raise UserError(
                f"{folder} has folders for {' and '.join(sorted(present))}, but none for train. "
                "Add that, or give one folder of recordings for frametk to split."
            )
        return {"train": read_labelled_folder(folder, reading)}
    roles = dict(_SPLIT_FOLDERS)
    if not {"dev", "test"} <= present:
        roles |= dict.fromkeys(_EVAL_FOLDERS, "dev" if "test" in present else "test")

    def split_of(file: Path) -> str | None:
        parts = [*map(str.lower, file.relative_to(folder).parts[:-1]), rttms.get(file, "")]
        return next((roles[part] for part in parts if part in roles), None)

    entries = _read_entries(folder, files, split_of, reading)
    if outside := [entry.audio.relative_to(folder) for entry in entries if not entry.split]:
        reading.findings.notes.append(f"outside train, dev and test, so not used: {some_of(outside)}")
    entries = in_use(entries)
    recordings = list(zip(entries, _recordings(entries, reading), strict=True))
    return {split: [recording for entry, recording in recordings if entry.split == split] for split in SPLITS}
