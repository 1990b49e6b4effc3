"""What the three training stages share."""

import ctypes
import platform

import torch

from frametk.experiment.experiment import Job
from frametk.models.network import Network, Shape, build_network
from frametk.settings import Frames, Sond, Speaker
from frametk.training.loop import Task, Trainer

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """Otherwise glibc hands each step's activations back to the kernel, which must then clear them again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def new_network(job: Job, settings: Speaker | Frames | Sond, shape: Shape) -> Network:
    _keep_freed_memory()
    torch.set_num_threads(job.jobs)
    torch.manual_seed(job.config.seed)
    return build_network(settings.model, shape)


def train(job: Job, settings: Speaker | Frames | Sond, task: Task) -> None:
    Trainer(task, settings.optim, settings.train, job.config.runtime, job.config.seed, job.out).run(job.jobs)
