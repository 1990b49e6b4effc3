"""Running a model on several cores.

Each core takes whole batches. The libraries' own threads share every layer instead, and wait for each other
after it: beside other busy programs, that is several times slower than one thread.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from frametk.progress import results_of, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_JOBS = 8  # each holds about 60 MB of activations
_jobs = ContextVar("jobs", default=1)
_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def job_count() -> int:
    return _jobs.get()


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Meanwhile `in_parallel` has that many threads, or one for every core, and each library has one."""
    before, token = torch.get_num_threads(), _jobs.set(jobs or min(usable_cores(), _MOST_DEFAULT_JOBS))
    torch.set_num_threads(1)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _jobs.reset(token)
        torch.set_num_threads(before)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order, without gradients. Items are taken in the caller's thread, only a few ahead."""
    function, jobs = torch.inference_mode()(function), job_count()
    if jobs == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(jobs) as pool:
        yield from results_of((pool.submit(function, item) for item in items), 2 * jobs)
