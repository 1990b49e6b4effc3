"""Running a model on several cores.

Each core takes whole batches. The libraries' own threads share every layer instead, and wait for each other
after it: beside other busy programs, that is several times slower than one thread.
"""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    before, token = torch.get_num_threads(), _jobs.set(jobs or min(cores or 1, _MOST_DEFAULT_JOBS))
    torch.set_num_threads(1)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _jobs.reset(token)
        torch.set_num_threads(before)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order, without gradients. Items are taken in the caller's thread, only a few ahead."""
    function, jobs, items = torch.inference_mode()(function), job_count(), iter(items)
    if jobs == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(jobs) as pool:
        futures = (pool.submit(function, item) for item in items)
        under_way = deque(itertools.islice(futures, 2 * jobs))
        while under_way:
            yield under_way.popleft().result()
            under_way.extend(itertools.islice(futures, 1))
