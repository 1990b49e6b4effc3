"""Talk between the processes that torchrun starts. Without torchrun, this process is the only one.

Every exchange begins with `gather`, so a process that fails can put its error into the next one, whichever
that is, and nobody is left waiting.
"""

import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from frametk.errors import UserError
from frametk.training.heartbeat import heartbeat

Item = TypeVar("Item")
Value = TypeVar("Value")
# The first process may wait for a lock, or embed a corpus. One that dies is noticed by its socket or its heartbeat.
_LONGEST_WAIT = timedelta(days=7)
_LOST = "Another training process has stopped. The same command carries on from here."


class _SharedError(Exception):
    """Every process knows of `error`, or can no longer be told."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def gather(value: Value) -> list[Value]:
    """Each process's value, by rank."""
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    try:
        distributed.all_gather_object(values, value)
    except RuntimeError as error:
        raise _SharedError(UserError(_LOST)) from error
    if errors := [each for each in values if isinstance(each, Exception)]:
        raise _SharedError(errors[0])
    return values


def from_first(value: Value) -> Value:
    """The first process's value, which may be large."""
    values = [value]
    if len(gather(None)) > 1:
        distributed.broadcast_object_list(values)
    return values[0]


def with_shared_gradients(module: nn.Module) -> nn.Module:
    """The module, such that `backward` averages its gradients over the processes. Call `gather` before that."""
    if len(gather(None)) == 1:
        return module
    # A step may leave weights unused, as SOND does its encoder. torch warns unless there is such a weight.
    module.unused = nn.Parameter(next(module.parameters()).new_zeros(1))
    parallel = DistributedDataParallel(module, find_unused_parameters=True)
    parallel.broadcast_buffers = False  # the loop averages them
    return parallel


def total(counts: Callable[[Item], np.ndarray], items: Sequence[Item]) -> np.ndarray:
    """The sum of the items' counts, of which each process works out its share."""
    return np.asarray(sum(gather(sum(counts(item) for item in items[rank() :: count()]))))


def check_device(device: str, processes: int) -> bool:
    """Whether that many processes on this machine train on GPUs."""
    if device not in ("auto", "cpu", "cuda"):
        raise UserError(
            f"Several processes cannot share runtime.device={device}. Choose GPUs with CUDA_VISIBLE_DEVICES."
        )
    on_gpus = device != "cpu" and torch.cuda.is_available()
    if (on_gpus or device == "cuda") and processes > (found := torch.cuda.device_count()):
        raise UserError(f"{processes} processes need a GPU each, and this machine has {found}. Start fewer.")
    return on_gpus


@contextmanager
def joined(device: str, lost_after_seconds: int) -> Iterator[None]:
    """Join torchrun's other processes. A user's error in any of them is raised in the first alone."""
    # Imported later, as the optimisers do, this keeps the group alive. Its threads may then abort the exit.
    importlib.import_module("torch.distributed.nn")
    if on_gpus := check_device(device, int(os.environ["LOCAL_WORLD_SIZE"])):
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=_LONGEST_WAIT)
    try:
        try:
            with heartbeat(rank(), count(), lost_after_seconds):
                yield
        except (UserError, OSError) as error:
            gather(error)
            raise  # there is no other process
        except RuntimeError as error:
            if "gloo" not in str(error):  # a lost connection during `backward` has no type of its own
                raise
            raise _SharedError(UserError(_LOST)) from error
    except _SharedError as shared:
        if rank() == 0:
            raise shared.error from None
        # torchrun ends all as soon as one exits, so wait until the first has given its message and gone.
        with suppress(_SharedError):
            gather(None)
        raise SystemExit(1) from None
    distributed.destroy_process_group()
