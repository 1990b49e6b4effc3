"""An array that may be too long for memory."""

import contextlib
import math
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np

from frametk.errors import UserError

_MOST_BYTES_IN_MEMORY = 1 << 25


class Spool:
    """float32 rows, written once in blocks and read by slices. Many go to a temporary file that has no name.

    The file is read, not mapped, since mapped pages would count as the process's memory.
    """

    def __init__(self, blocks: Iterable[np.ndarray], row_shape: tuple[int, ...] = ()) -> None:
        self._row_shape, self._rows = row_shape, 0
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        close = weakref.finalize(self, self._file.close)
        for block in blocks:
            try:
                self._file.write(np.ascontiguousarray(block, np.float32).data)
                self._file.flush()
            except OSError as error:
                with contextlib.suppress(OSError):  # closing writes once more
                    close()
                raise UserError(
                    f"A long recording needs scratch space in {tempfile.gettempdir()} ({error.strerror}). "
                    "Make room there, or set TMPDIR to another folder."
                ) from error
            self._rows += len(block)

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, stop, _ = rows.indices(self._rows)
        values = np.empty((max(stop - first, 0), *self._row_shape), np.float32)
        self._file.seek(first * values.itemsize * math.prod(self._row_shape))
        self._file.readinto(values.data)
        return values
