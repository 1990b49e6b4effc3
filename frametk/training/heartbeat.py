"""Noticing a node that has died. Its sockets never close, so the others would wait for it until their timeout."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from torch import distributed

_BEAT_SECONDS = 1.0


@contextmanager
def heartbeat(rank: int, processes: int, lost_after_seconds: int) -> Iterator[None]:
    """Meanwhile each process counts up in torchrun's store, and ends if the next one's count stands still."""
    store = distributed.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    over, watched, beats = threading.Event(), (rank + 1) % processes, 0

    def beat() -> None:
        nonlocal beats
        with suppress(RuntimeError):  # the store has gone, and so the count stands still
            while not over.wait(_BEAT_SECONDS):
                store.add(f"heartbeat/{rank}", 1)
                beats = store.add(f"heartbeat/{watched}", 0)

    # A thread of its own, since `beat` blocks if the store's node is the dead one. It counts its own waits, and
    # does not read the clock, so that a job may be suspended for hours.
    def watch() -> None:
        seen, silent_seconds = beats, 0.0
        while not over.wait(_BEAT_SECONDS):
            seen, silent_seconds = beats, (silent_seconds + _BEAT_SECONDS) * (beats == seen)
            if silent_seconds >= lost_after_seconds:
                message = f"Error: Training process {watched} has not answered for {lost_after_seconds} s."
                os.write(2, f"{message} Check its node. The same command carries on from here.\n".encode())
                os._exit(1)

    threads = [threading.Thread(target=each, daemon=True) for each in (beat, watch)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join(5 * _BEAT_SECONDS)
