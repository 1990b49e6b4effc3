"""A function over many recordings, on this machine's cores or as a Slurm array. The results come in order."""

import functools
import gc
import itertools
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from frametk import parts
from frametk.errors import KILLED_WORKER, UserError
from frametk.files import replacing
from frametk.progress import in_order, say
from frametk.runtime import Runtime

Item = TypeVar("Item")
Result = TypeVar("Result")
_PARENT_CHECK_SECONDS = 0.1
_FUNCTION_FILE = "function.pkl"
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # a fork starts at once, with torch imported
_function: Callable[[Any], Any]  # in a worker; it may hold a corpus's worth of voices, so it is sent once


def end_with(parent: int) -> None:
    """End this process when its parent is killed, or it would go on writing and hold the step's lock."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(function: Callable[[Any], Any], parent: int) -> None:
    global _function
    _function = function
    gc.freeze()  # a collection would copy every page that the parent's lists lie on
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    end_with(parent)


def _work_on(items: Sequence[Any]) -> list[Any]:
    return [_function(item) for item in items]


def on_processes(function: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> Iterator[Result]:
    if (jobs := min(jobs, len(items))) <= 1:
        yield from map(function, items)
        return
    start = parts.ForWorkers(function), os.getpid()
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context(_START_METHOD), _start_worker, start)
    try:
        yield from in_order(pool, _work_on, items, jobs)
    except BrokenExecutor as error:
        raise UserError(KILLED_WORKER) from error


def _array_task(folder: Path, recipe: Path, items: bytes) -> bytes | Exception:
    """Items and results are pickled here, where the recipe's own classes can be imported."""
    with parts.code_of(recipe):
        function, results = pickle.loads((folder / _FUNCTION_FILE).read_bytes()), []
        try:
            for item in pickle.loads(items):
                # If the stage was killed and has started again, this is gone, and a newer task has these items.
                (folder / _FUNCTION_FILE).stat()
                results.append(function(item))
        except (UserError, OSError) as error:  # submitit would pass on only the traceback's text
            return error
        return pickle.dumps(results)


def require_slurm(runtime: Runtime) -> None:
    if runtime.executor == "slurm" and not shutil.which("srun"):
        raise UserError("runtime.executor=slurm needs Slurm's commands on the PATH. Run on a login node.")


def _submitit_executor(runtime: Runtime, folder: Path, gpus: int) -> Any:
    try:
        import submitit
    except ImportError as error:
        raise UserError(
            f"runtime.executor={runtime.executor} needs submitit. Run: pip install 'frametk[slurm]'"
        ) from error
    require_slurm(runtime)
    executor, slurm = submitit.AutoExecutor(folder, runtime.executor.removeprefix("submitit_")), runtime.slurm
    executor.update_parameters(
        name="frametk",
        timeout_min=slurm.minutes,
        cpus_per_task=slurm.cpus,
        gpus_per_node=gpus or None,
        slurm_partition=slurm.partition,
        slurm_additional_parameters=slurm.options,
    )
    if slurm.memory_gb:
        executor.update_parameters(mem_gb=slurm.memory_gb)
    return executor


@contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """Tasks that are submitted from a Slurm job would otherwise inherit its cores, memory and GPUs."""
    from submitit.helpers import clean_env

    site = {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ}
    with clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
        os.environ.update(site)
        yield


def as_array(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    tasks: int,
    gpus: int,
    runtime: Runtime,
    out: Path,
    recipe: Path,
) -> Iterator[Result]:
    """The tasks' files and logs are kept in a folder in `out`, which stays until the next run if a task fails."""
    if not items:
        return
    folder = Path(tempfile.mkdtemp(prefix=".array-", suffix=".draft", dir=out))
    executor = _submitit_executor(runtime, folder, gpus)
    from submitit.core.utils import FailedJobError, UncompletedJobError

    (folder / _FUNCTION_FILE).write_bytes(pickle.dumps(function))
    tasks = min(tasks, len(items))
    edges = [len(items) * task // tasks for task in range(tasks + 1)]
    shares = [pickle.dumps(items[first:stop]) for first, stop in itertools.pairwise(edges)]
    try:
        with _outside_any_allocation():
            submitted = executor.map_array(functools.partial(_array_task, folder, recipe), shares)
    except FailedJobError as error:
        raise UserError(f"Slurm refused the array: {str(error).strip()} Check runtime.slurm.") from error
    try:
        for task in submitted:
            try:
                results = task.result()
            except UncompletedJobError as error:
                raise UserError(
                    f"Task {task.job_id} did not finish; its log is {task.paths.stderr}. If it ran out of time or "
                    "memory, raise runtime.slurm.minutes, runtime.slurm.tasks or runtime.slurm.memory_gb."
                ) from error
            if isinstance(results, Exception):
                raise results
            yield from pickle.loads(results)
    except BaseException:
        for task in submitted:
            task.cancel(check=False)
        raise
    shutil.rmtree(folder, ignore_errors=True)  # over NFS, a task may still have its log open


def _keeping(function: Callable[[Item], Result], folder: Path, numbered: tuple[int, Item]) -> Result:
    """Runs where the function does, so that a task that runs out of time loses only one item."""
    number, item = numbered
    result = function(item)
    with replacing(folder / str(number)) as draft:
        draft.write_bytes(pickle.dumps(result))
    return result


def resuming(
    run: Callable[[Callable[[Any], Result], Sequence[Any]], Iterator[Result]],
    function: Callable[[Item], Result],
    items: Sequence[Item],
    folder: Path,
) -> Iterator[Result]:
    """As `run(function, items)`, but each result is kept in `folder`, and those that it has are not made again."""
    # A crash of the whole machine can leave a file empty.
    done = {int(file.name) for file in folder.glob("[0-9]*") if file.stat().st_size}
    if done:
        say(f"  resuming with {len(done)} of {len(items)} done")
    left = [numbered for numbered in enumerate(items) if numbered[0] not in done]
    fresh = run(functools.partial(_keeping, function, folder), left)
    for number in range(len(items)):
        yield pickle.loads((folder / str(number)).read_bytes()) if number in done else next(fresh)
    yield from fresh  # nothing, but its workers end and tidy up
