"""Making a run's batches: in worker processes while the network trains, or in rounds between its steps."""

import copy
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from frametk.errors import UserError

Batch = dict[str, Tensor]
# Arrays leave a worker through a pipe. Tensors would go through /dev/shm, of which a container has little.
Made = dict[str, np.ndarray] | Exception
_BATCHES_PER_THREAD = 4
_CORES_PER_WORKER = 4  # on a CPU, where a batch costs up to about a third of its step
_MOST_WORKERS = 16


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

    def _in_rounds(self, threads: int) -> Generator[Made, None, None]:
        numbers, size = range(len(self)), _BATCHES_PER_THREAD * threads
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            for first in numbers[::size]:
                yield from list(pool.map(self.__getitem__, numbers[first : first + size]))

    def stream(self, workers: int, threads: int) -> Generator[Batch, None, None]:
        """In order. Without `workers`, the network waits while `threads` make the next few."""
        for batch in (
            DataLoader(
                self,
                batch_size=None,
                num_workers=workers,
                collate_fn=copy.copy,
                multiprocessing_context="fork" if sys.platform == "linux" else None,
            )
            if workers
            else self._in_rounds(threads)
        ):
            if isinstance(batch, Exception):
                raise batch
            yield {name: torch.from_numpy(array) for name, array in batch.items()}


def default_workers(jobs: int, device: torch.device) -> int:
    """On a CPU a worker needs a core of its own: where it shares one, it holds up all the network's threads."""
    return min(jobs // _CORES_PER_WORKER if device.type == "cpu" else max(jobs - 1, 1), _MOST_WORKERS)
