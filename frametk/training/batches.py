"""Making a run's batches: in worker processes while the network trains, or in rounds between its steps."""

import copy
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from frametk.errors import UserError
from frametk.parts import ForWorkers

Batch = dict[str, Tensor]
# Arrays leave a worker through a pipe. Tensors would go through /dev/shm, of which a container has little.
Made = dict[str, np.ndarray] | Exception
_ROUND_BATCHES_PER_JOB = 4
_CORES_PER_WORKER = 4  # on a CPU, where a batch costs up to about a third of its step
_MOST_WORKERS = 16


def _leave_ctrl_c_to_the_parent(_: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@dataclass
class Batches(Dataset[Made]):
    """The batches with the given indices of each step. Each depends only on the seed, its step and its index."""

    make: Callable[[np.random.Generator], Batch]
    seed: int
    steps: range
    indices: Sequence[int]

    def __len__(self) -> int:
        return len(self.steps) * len(self.indices)

    def __getitem__(self, number: int) -> Made:
        step, index = divmod(number, len(self.indices))
        try:
            batch = self.make(np.random.default_rng([self.seed, self.steps[step], self.indices[index]]))
        except (UserError, OSError) as error:  # raised in a worker, it would get a traceback in its message
            return error
        return {name: tensor.numpy() for name, tensor in batch.items()}

    def _loader(self, numbers: Sequence[int], workers: int) -> Iterable[Made]:
        return DataLoader(
            replace(self, make=ForWorkers(self.make)),
            batch_size=None,
            sampler=numbers,
            num_workers=workers,
            collate_fn=copy.copy,
            multiprocessing_context="fork" if sys.platform == "linux" else None,
            persistent_workers=True,
            worker_init_fn=_leave_ctrl_c_to_the_parent,
        )

    def _in_rounds(self, jobs: int) -> Iterator[Made]:
        """A few batches at a time. The workers get no more to prefetch, so they leave the cores to the network."""
        numbers, size, current = range(len(self)), _ROUND_BATCHES_PER_JOB * jobs, list[int]()
        loader = self._loader(current, jobs)
        for first in numbers[::size]:
            current[:] = numbers[first : first + size]
            yield from list(loader)

    def stream(self, workers: int, jobs: int) -> Generator[Batch, None, None]:
        """In order. Without `workers` beside it, the network waits while all the `jobs` make the next few."""
        numbers = range(len(self))
        if workers:
            made = self._loader(numbers, workers)
        else:
            made = self._in_rounds(jobs) if jobs > 1 else map(self.__getitem__, numbers)
        for batch in made:
            if isinstance(batch, Exception):
                raise batch
            yield {name: torch.from_numpy(array) for name, array in batch.items()}


def default_workers(jobs: int, device: torch.device) -> int:
    """On a CPU a worker needs a core of its own: where it shares one, it holds up all the network's threads."""
    return min(jobs // _CORES_PER_WORKER if device.type == "cpu" else max(jobs - 1, 1), _MOST_WORKERS)
