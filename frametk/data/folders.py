"""Reading a user's folder of audio with label files, or a Kaldi directory with an `rttm`."""

from collections.abc import Sequence
from pathlib import Path

from frametk.audio import audio_info, find_audio
from frametk.data.corpus import SPLITS, Reading, Recording, split_names
from frametk.data.frame_arrays import read_frame_array
from frametk.errors import UserError
from frametk.formats.annotations import read_annotations
from frametk.formats.kaldi import read_wav_scp
from frametk.formats.rttm import recording_id
from frametk.timeline import Turn


def _read_labels(labels: Path, audio: Sequence[tuple[str, Path]], reading: Reading) -> dict[str, list[Turn]]:
    if reading.frontend and all(path.with_suffix(".npy").is_file() for _, path in audio):
        return {
            name: read_frame_array(path.with_suffix(".npy"), path, reading.frontend, reading.encoding)
            for name, path in audio
        }
    sample_rate = None
    if reading.time_unit == "samples":
        rates = {audio_info(path).sample_rate for _, path in audio}
        if len(rates) > 1:
            raise UserError(f"The audio of {labels} has several sample rates. Give its labels in seconds.")
        sample_rate = rates.pop()
    return read_annotations(labels, reading.kind, reading.encoding, reading.time_unit, sample_rate)


def read_labelled_folder(folder: Path, reading: Reading) -> list[Recording]:
    if (folder / "wav.scp").is_file():
        audio, labels = list(read_wav_scp(folder / "wav.scp", reading.encoding).items()), folder / "rttm"
    else:
        audio, labels = [(recording_id(path), path) for path in find_audio(folder)], folder
    audio = [(name, path) for name, path in audio if name not in reading.exclude]
    turns = _read_labels(labels, audio, reading)

    names = {name for name, _ in audio}
    for lonely, problem in (
        (names - turns.keys(), "audio without labels (an empty label file says that nothing happens)"),
        (turns.keys() - names - set(reading.exclude), "labels without audio"),
    ):
        if lonely:
            raise UserError(
                f"{folder} has {problem}: {', '.join(sorted(lonely)[:10])}. "
                "Give each pair one name, or leave them out with corpus.exclude=[...]."
            )
    return [Recording(name, path, turns[name]) for name, path in audio]


def read_split_folder(folder: Path, reading: Reading) -> dict[str, list[Recording]]:
    """The folder's train, dev and test, or a seeded split by recording when it has none of them."""
    parts = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    present = [split for split in SPLITS if split in parts]
    if len(present) == len(SPLITS):
        return {split: read_labelled_folder(parts[split], reading) for split in SPLITS}
    if present:
        raise UserError(
            f"{folder} has {' and '.join(present)} but not {' and '.join(s for s in SPLITS if s not in present)}. "
            "Give all three, or one folder of recordings for frametk to split."
        )
    recordings = read_labelled_folder(folder, reading)
    split_of = split_names((recording.id for recording in recordings), "recordings", reading.split_seed)
    return {split: [r for r in recordings if split_of[r.id] == split] for split in SPLITS}
