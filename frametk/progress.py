"""Messages, progress bars and parallel loops. All of it goes to standard error."""

import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_LARGEST_CHUNK = 64
_CHUNKS_PER_JOB = 8  # under way at once, so that a slow one does not leave the other jobs idle


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[Item], description: str, total: int, completed: int = 0) -> Iterator[Item]:
    """Yield the items under a progress bar, which only a terminal shows."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(description), total=total, completed=completed)
        for item in items:
            yield item
            bar.advance(task)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def results_of(futures: Iterator[Future[Result]], ahead: int) -> Iterator[Result]:
    """In order. `futures` submits work as it is read, so only `ahead` of them are under way at once."""
    under_way = deque(itertools.islice(futures, ahead))
    while under_way:
        yield under_way.popleft().result()
        under_way.extend(itertools.islice(futures, 1))


def in_order(
    pool: Executor, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], jobs: int
) -> Generator[Result, None, None]:
    """The results of `work` on chunks of the items, of which only a few are under way. It shuts the pool down."""
    size = min(1 + len(items) // (jobs * _LARGEST_CHUNK), _LARGEST_CHUNK)
    futures = (pool.submit(work, items[first : first + size]) for first in range(0, len(items), size))
    try:
        yield from itertools.chain.from_iterable(results_of(futures, _CHUNKS_PER_JOB * jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int, description: str
) -> list[Result]:
    """The results in order, from threads: for work that mostly waits for files or commands."""
    results = in_order(ThreadPoolExecutor(jobs), lambda chunk: list(map(function, chunk)), items, jobs)
    with closing(results):
        return list(track(results, description, len(items)))
