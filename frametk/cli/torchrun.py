"""A training stage on several processes.

The first one runs the stage as it would alone: it has the lock, the store and the terminal. It hands each
training job to the others, which run the same code in a scratch folder and meet it in the training loop.
"""

import contextlib
import functools
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from frametk.errors import UserError
from frametk.experiment.executors import end_with
from frametk.experiment.experiment import Job
from frametk.runtime import Runtime
from frametk.training import processes

Work = Callable[[Job], None]


def launch(arguments: Sequence[str], runtime: Runtime) -> int:
    """Run `frametk` with these arguments under torchrun on this machine, and give its exit status."""
    processes.check_device(runtime.device, runtime.processes)
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback interface
    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)  # the processes speak for themselves
    options = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--no-python"]
    command = [sys.executable, "-P", "-m", "frametk", *arguments]
    try:
        torchrun.main([f"--nproc-per-node={runtime.processes}", *options, *command])
    except SignalException as error:
        return 128 + error.sigval
    except ChildFailedError as error:
        if (failure := error.get_first_failure()[1]).exitcode < 0:
            raise UserError(
                f"A training process was killed by {failure.signal_name()}. The same command carries on from here."
            ) from error
        return 1
    return 0


def _with_the_others(work: Work, job: Job) -> None:
    processes.from_first((work, job))
    work(job)


def _follow() -> None:
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stderr(nowhere):
        while (order := processes.from_first(None)) is not None:
            work, job = order
            with tempfile.TemporaryDirectory() as scratch:
                work(replace(job, out=Path(scratch)))


def take_part(run_stage: Callable[[Callable[[Work], Work]], object], runtime: Runtime) -> None:
    """`run_stage` is given a function that turns a step's work into the same work on all processes."""
    end_with(os.getppid())
    with processes.joined(runtime.device, runtime.lost_after_seconds):
        if processes.rank() > 0:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the first one's to report
            _follow()
            return
        run_stage(lambda work: functools.partial(_with_the_others, work))
        processes.from_first(None)
