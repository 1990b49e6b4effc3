"""The arrays that stages 3 and 4 keep for each recording, read back through memory maps."""

from pathlib import Path

import numpy as np

from frametk.errors import UserError


def array_path(folder: Path, subset: str, recording: str) -> Path:
    return folder / subset / "arrays" / f"{recording}.npy"


def save_array(path: Path, array: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def open_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, FileNotFoundError) as error:
        raise UserError(
            f"{path} is missing or damaged ({error}). Delete its stage's folder in store/ and run that stage again."
        ) from error
