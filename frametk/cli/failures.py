"""One message for Ctrl-C or a full disk, in whichever library, callback or thread it surfaces."""

import errno
import os
import re
import signal
import sys
import threading
from types import FrameType
from typing import NoReturn

from frametk.errors import KILLED_WORKER, UserError

INTERRUPTED = 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GPU_IS_FULL = re.compile(r"^(CUDA|HIP|MPS)\b.* out of memory")  # only some of these errors have a class
_FOR_LESS_MEMORY = (
    "Lower train.batch_size or train.chunk_seconds of the model in training (speaker, osd, sond or events), as in "
    "osd.train.batch_size=6. Raising its train.accumulation by the same factor keeps the data in a step."
)


def full_disk(error: BaseException | None) -> OSError | None:
    """The error itself or, since torch raises another while it cleans up, the one that led to it."""
    while error and not (isinstance(error, OSError) and error.errno in _NO_ROOM):
        error = error.__context__
    return error if isinstance(error, OSError) else None


def explain(error: Exception, in_recipe: bool) -> str | None:
    """The message for an error that is no bug."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Give less input at once, or close other programs."
    if isinstance(error, RuntimeError) and _GPU_IS_FULL.search(str(error)):
        return "The GPU is out of memory. " + (
            _FOR_LESS_MEMORY if in_recipe else "Free it, or use --device cpu."
        )
    if isinstance(error, RuntimeError) and str(error).startswith("DataLoader worker"):  # in a signal handler
        return KILLED_WORKER
    if not isinstance(cause := full_disk(error) or error, OSError):
        return None
    message = f"{cause.strerror or cause}" + (f": {cause.filename}" if cause.filename else "")
    if in_recipe and full_disk(error):
        message += ". Free some space (see `frametk clean`), and the same command carries on from here."
    return message


def take_over_the_process(farewell: str) -> None:
    """For the command, not for a program that calls it. `farewell` is what Ctrl-C prints.

    Ctrl-C unwinds as usual, so that scratch files go. Where it cannot, the process just ends, which is as safe
    as being killed: in an import, which native code would abort, in a callback, and when it comes again.
    """

    def leave(*_: object) -> NoReturn:
        os.write(2, f"{farewell}\n".encode())
        os._exit(INTERRUPTED)

    def interrupt(_: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
        while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
            frame = frame.f_back
        if frame:
            leave()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a script's background job
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = lambda lost: (
        leave() if lost.exc_type is KeyboardInterrupt else sys.__unraisablehook__(lost)
    )
    # TensorBoard's thread hands its error on to the training, which reports it.
    threading.excepthook = lambda lost: None if full_disk(lost.exc_value) else threading.__excepthook__(lost)
