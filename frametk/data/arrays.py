"""The arrays that stages 3 and 4 keep for each recording, read back through memory maps."""

import io
from pathlib import Path
from tokenize import TokenError

import numpy as np

from frametk.files import damaged


def array_path(folder: Path, subset: str, recording: str) -> Path:
    return folder / subset / "arrays" / f"{recording}.npy"


def save_array(path: Path, array: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = io.BytesIO()
    np.save(content, array)  # given a file, numpy can overlook that the disk is full
    path.write_bytes(content.getbuffer())


def open_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except FileNotFoundError as error:
        raise damaged(path, "it is missing") from error
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise damaged(path, "it is not a whole array") from error
