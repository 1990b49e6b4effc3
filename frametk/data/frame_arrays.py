"""Labels that the user has ready as arrays: <id>.npy beside the audio, and classes.txt."""

from pathlib import Path

import numpy as np

from frametk.audio import audio_info
from frametk.data.arrays import open_array
from frametk.data.labels import fit_length
from frametk.errors import UserError
from frametk.formats.text import read_text
from frametk.frontend.settings import FbankSettings, FrontendSettings, standard_fbank
from frametk.timeline import Turn

CLASSES_FILE = "classes.txt"
_BACKGROUND = "background"


def _class_names(array: Path, encoding: str | None) -> list[str]:
    for folder in array.parents[:3]:
        if (folder / CLASSES_FILE).is_file():
            return [
                line.strip()
                for line in read_text(folder / CLASSES_FILE, encoding).splitlines()
                if line.strip()
            ]
    raise UserError(
        f"{array} needs a {CLASSES_FILE} in its folder or the one above: one name a line, for classes 0, 1, 2 "
        f"and so on, with '{_BACKGROUND}' for a class that is no event."
    )


def read_frame_array(path: Path, audio: Path, frontend: FrontendSettings, encoding: str | None) -> list[Turn]:
    """(frames,) class numbers or (frames, classes) zeros and ones, one row an fbank frame before LFR."""
    if not isinstance(frontend, FbankSettings):  # whose frames only its code knows
        frontend = standard_fbank(frontend.sample_rate)
    names = _class_names(path, encoding)
    try:
        values = np.asarray(open_array(path))  # mapped, so that a false shape in its header costs no memory
    except UserError as error:
        raise UserError(f"{path} is not a plain array of numbers. Write it with numpy.save.") from error
    is_numbers = values.dtype.kind in "biuf"
    if is_numbers and values.ndim == 1 and np.isin(values, range(len(names))).all():
        activity = values[:, None] == np.arange(len(names))
    elif is_numbers and values.shape[1:] == (len(names),) and np.isin(values, (0, 1)).all():
        activity = values > 0
    else:
        raise UserError(
            f"{path} has shape {values.shape}, and {CLASSES_FILE} names {len(names)} classes. Give (frames,) "
            f"numbers from 0 to {len(names) - 1}, or (frames, {len(names)}) zeros and ones."
        )
    seconds = audio_info(audio).seconds
    activity = fit_length(activity, frontend.frames_in(round(seconds * frontend.sample_rate)), str(path))
    return [
        turn for turn in frontend.grid.turns(activity, names, seconds) if turn.label.lower() != _BACKGROUND
    ]
