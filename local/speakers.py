"""Single-speaker speech: a folder for each speaker, a Kaldi directory, LibriSpeech or VoxCeleb."""

import re
from collections.abc import Sequence
from pathlib import Path

from frametk.audio import is_audio
from frametk.data.corpus import SPLITS, Contents, Reading, Utterance, split_names
from frametk.data.folders import read_kaldi_speech
from frametk.data.speaker_folders import read_speaker_folder
from frametk.errors import UserError
from frametk.experiment.corpus_script import load_corpus_script
from frametk.files import walk_files

# With fewer, everybody is trained on: two unseen people would say nothing about verification.
FEWEST_SPEAKERS_TO_SPLIT = 20
_WRAPPERS = ("librispeech", "wav", "aac")  # the folders that LibriSpeech and VoxCeleb unpack to
_MOST_CORPORA, _MOST_DEEP_SITTINGS = 20, 20
_PART = re.compile(r"(?:^|[-_ ])(train|dev|test)(?:$|[-_ \d])", re.IGNORECASE)


def download(folder: Path, downloads: Path, sentences_per_voice: int) -> None:
    """Without a corpus, the demo's voices."""
    load_corpus_script(downloads.parent, "demo").download(folder, downloads, sentences_per_voice)


def _is_kaldi(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def _children(folder: Path) -> list[Path]:
    """The folders that hold speech."""
    folders = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    return [child for child in folders if _is_kaldi(child) or any(map(is_audio, walk_files(child)))]


def _unwrapped(folder: Path) -> Path:
    children = [] if _is_kaldi(folder) else _children(folder)
    return _unwrapped(children[0]) if len(children) == 1 and children[0].name.lower() in _WRAPPERS else folder


def _is_a_corpus(folder: Path) -> bool:
    """And not one person, whose folder has files, or sittings with files."""
    sittings = [] if _is_kaldi(folder) else _children(folder)
    is_named_so = folder.name.lower() in _WRAPPERS or _PART.search(folder.name)
    deep = sum(bool(_children(sitting)) for sitting in sittings[:_MOST_DEEP_SITTINGS])
    wrapped = any(sitting.name.lower() in _WRAPPERS and _children(sitting) for sitting in sittings)
    return _is_kaldi(folder) or wrapped or deep >= (1 if is_named_so else _MOST_DEEP_SITTINGS)


def _read(folder: Path, reading: Reading) -> list[Utterance]:
    if _is_kaldi(folder := _unwrapped(folder)):
        return read_kaldi_speech(folder, reading)
    for corpus in filter(_is_a_corpus, _children(folder)[:_MOST_CORPORA]):
        raise UserError(
            f"{corpus} seems to hold many speakers, and would be taken for one. Point corpus.dir at a folder that "
            "has a folder for each person: for several corpora, one with links to all their speakers' folders."
        )
    return read_speaker_folder(folder)


def _parts(folder: Path) -> Sequence[tuple[str, Path]]:
    """Such as train-clean-100 or vox1_test_wav. All must be named so, since a person may be called Dev."""
    found = [(_PART.search(child.name), child) for child in ([] if _is_kaldi(folder) else _children(folder))]
    parts = [(match[1].lower(), child) for match, child in found if match]
    return parts if parts and len(parts) == len(found) else [("train", folder)]


def prepare(folder: Path, reading: Reading) -> Contents:
    speech: dict[str, list[Utterance]] = {split: [] for split in SPLITS}
    for split, part in _parts(_unwrapped(folder)):
        speech[split] += _read(part, reading)
    if not speech["train"]:  # VoxCeleb calls its training part dev
        speech["train"] = speech.pop("dev") or speech.pop("test")

    speakers = {utterance.speaker for utterance in speech["train"]}
    # A dev or test part with nobody new in it is meant for identification.
    closed = [
        split
        for split in ("dev", "test")
        if speech.get(split) and {u.speaker for u in speech[split]} <= speakers
    ]
    if closed:
        return Contents(known_speech={split: speech.pop(split) for split in closed}, speech=speech)
    if len(speakers) >= FEWEST_SPEAKERS_TO_SPLIT:
        split_of = split_names(speakers, "speakers", reading.split_seed)
        for split in ("dev", "test"):
            if not speech.get(split):
                speech[split] = [u for u in speech["train"] if split_of[u.speaker] == split]
                speech["train"] = [u for u in speech["train"] if split_of[u.speaker] != split]
    return Contents(speech=speech)
