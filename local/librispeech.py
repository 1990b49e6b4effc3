"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur, CC BY 4.0): read speech, one speaker a file."""

from collections.abc import Sequence
from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import SPLITS, Contents, Reading, Utterance, split_by_speaker
from frametk.data.download import fetch_and_unpack
from frametk.errors import UserError
from frametk.formats.rttm import recording_id


def download(folder: Path, downloads: Path, url: str, parts: Sequence[str]) -> None:
    for part in parts:
        fetch_and_unpack(f"{url}/{part}.tar.gz", downloads, folder)


def _utterances(part: Path) -> list[Utterance]:
    utterances = []
    for audio in find_audio(part):
        name = recording_id(audio)
        if name.count("-") != 2:
            raise UserError(
                f"{audio} is not named <speaker>-<chapter>-<number>, as LibriSpeech's files are. "
                "Point corpus.dir at LibriSpeech, and give other speech in corpus.extra_speech."
            )
        # The person, not the chapter: one reader often has several.
        utterances.append(Utterance(name, name.split("-")[0], audio))
    return utterances


def prepare(folder: Path, reading: Reading) -> Contents:
    """Takes every part that is there: train-clean-100, dev-other, plain `test` and so on."""
    if (folder / "LibriSpeech").is_dir():
        folder /= "LibriSpeech"
    parts = sorted(child for child in folder.iterdir() if child.is_dir())
    speech = {
        split: [u for part in parts if part.name.lower().startswith(split) for u in _utterances(part)]
        for split in SPLITS
    }
    if not speech["train"]:
        return Contents(speech=split_by_speaker(_utterances(folder), reading.split_seed))
    # Mini LibriSpeech has no test part, so what is missing comes out of train.
    for split in ("dev", "test"):
        if not speech[split]:
            divided = split_by_speaker(speech["train"], reading.split_seed)
            speech[split] = divided["dev"]
            speech["train"] = divided["train"] + divided["test"]
    return Contents(speech=speech)
