"""One message for Ctrl-C or a full disk, in whichever library, callback or thread it surfaces."""

import errno
import os
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import NoReturn

INTERRUPTED = 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def full_disk(error: BaseException | None) -> OSError | None:
    """The error itself or, since torch raises another while it cleans up, the one that led to it."""
    while error and not (isinstance(error, OSError) and error.errno in _NO_ROOM):
        error = error.__context__
    return error if isinstance(error, OSError) else None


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
        if any("importlib._bootstrap" in each.f_code.co_filename for each, _ in traceback.walk_stack(frame)):
            leave()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a script's background job
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = lambda lost: (
        leave() if lost.exc_type is KeyboardInterrupt else sys.__unraisablehook__(lost)
    )
    # TensorBoard's thread hands its error on to the training, which reports it.
    threading.excepthook = lambda lost: None if full_disk(lost.exc_value) else threading.__excepthook__(lost)
