"""Single-speaker speech that is sorted into a folder for each person."""

from pathlib import Path

from frametk.audio import find_audio
from frametk.data.corpus import Utterance
from frametk.errors import UserError
from frametk.formats.text import as_field, distinct_fields


def read_speaker_folder(folder: Path, loose_files: bool = False) -> list[Utterance]:
    """Audio may lie at any depth below its speaker's folder. A loose file is a person named after it."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a folder that holds a folder for each speaker.")
    places = {audio: audio.relative_to(folder).with_suffix("").parts for audio in find_audio(folder)}
    for audio, parts in places.items():
        if len(parts) == 1 and not loose_files:
            raise UserError(
                f"{audio} is not in a speaker's folder. Move it into one or, for labelled meetings, use the "
                "meetings recipe."
            )
    speakers = distinct_fields((parts[0] for parts in places.values()), folder)
    return [
        Utterance("-".join(map(as_field, parts)), speakers[parts[0]], audio)
        for audio, parts in places.items()
    ]
