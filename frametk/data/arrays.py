"""The `.npy` files that steps keep for each recording. Slices of rows keep memory from following its length."""

import functools
import io
import math
import mmap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from frametk.files import damaged

_BLOCK_ROWS = 1 << 15
_REMEMBERED_FILES = 1 << 15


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


def row_blocks(rows: int) -> Iterator[slice]:
    return (slice(first, min(first + _BLOCK_ROWS, rows)) for first in range(0, rows, _BLOCK_ROWS))


def write_rows(path: Path, shape: tuple[int, int], dtype: type, make: Callable[[slice], np.ndarray]) -> None:
    """`make` gives each block of rows in turn."""
    write_blocks(path, shape, dtype, map(make, row_blocks(shape[0])))


def write_blocks(path: Path, shape: tuple[int, int], dtype: type, blocks: Iterable[np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(block.astype(dtype).tobytes())


@functools.lru_cache(_REMEMBERED_FILES)
def _layout(path: Path, stamp: tuple[int, int]) -> tuple[tuple[int, ...], np.dtype, int]:
    """Reading a header takes several times as long as reading a training chunk."""
    mapped = open_array(path)
    assert isinstance(mapped, np.memmap) and mapped.flags.c_contiguous
    return mapped.shape, mapped.dtype, mapped.offset


class ArrayFile:
    """Read, not mapped: mapped pages would count as the process's memory."""

    def __init__(self, path: Path) -> None:
        try:
            status = path.stat()
        except FileNotFoundError:
            open_array(path)  # says what to do
            raise
        self._path = path
        self.shape, self._dtype, self._offset = _layout(path, (status.st_size, status.st_mtime_ns))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, stop, _ = rows.indices(len(self))
        values = np.empty((max(stop - first, 0), *self.shape[1:]), self._dtype)
        with self._path.open("rb") as file:
            file.seek(self._offset + first * values.itemsize * math.prod(self.shape[1:]))
            file.readinto(values.data)
        return values

    def mapped(self) -> np.ndarray:
        """For a passing look at scattered rows."""
        with self._path.open("rb") as file:
            pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self._dtype, pages, self._offset)
