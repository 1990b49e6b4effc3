"""VoxConverse (Chung et al., CC BY 4.0). It has no training set, so stage 1 divides dev into train and dev."""

from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import Contents, Reading
from frametk.data.download import fetch_and_unpack, unpacked
from frametk.data.pairing import Entry, paired
from frametk.data.people import with_local_names
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.formats.rttm import recording_id

_ARCHIVE = "voxconverse-master.zip"
_SPLIT_OF_PART = {"dev": "train", "test": "test"}


def download(folder: Path, downloads: Path, url: str, references_url: str) -> None:
    fetch_and_unpack(references_url, downloads, folder, _ARCHIVE)
    for part in _SPLIT_OF_PART:
        fetch_and_unpack(f"{url}/voxconverse_{part}_wav.zip", downloads, folder)


def _rttms(folder: Path) -> dict[str, list[Path]]:
    found = [file for file in walk_files(folder) if file.suffix == ".rttm"]
    parts = {part: [file for file in found if file.parent.name == part] for part in _SPLIT_OF_PART}
    return parts if all(parts.values()) else {}


def prepare(folder: Path, reading: Reading) -> Contents:
    """The references say which part a file is in, so the audio's folders may have any name."""
    rttms = _rttms(reading.references or folder)
    if not (rttms or reading.references):
        rttms = _rttms(unpacked(reading.options["references_url"], reading.downloads, _ARCHIVE))
    if not rttms:
        source = reading.references or reading.downloads / _ARCHIVE
        raise UserError(f"{source} lacks RTTMs in dev and test. Give a clone of joonson/voxconverse.")
    audio, contents = find_audio(folder), Contents()
    for part, split in _SPLIT_OF_PART.items():
        names = {file.stem for file in rttms[part]}
        entries = [Entry(recording_id(path), path) for path in audio if path.stem in names]
        contents.recordings[split] = list(
            map(with_local_names, paired(entries, rttms[part], folder, reading))
        )
    return contents
