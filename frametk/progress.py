"""Messages, progress bars and parallel loops. All of it goes to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int, description: str
) -> list[Result]:
    """The results in order. Threads suffice: decoding, resampling and FFTs release the interpreter lock."""
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(track(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
