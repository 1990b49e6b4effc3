"""What the three training stages share."""

import ctypes
import platform
from dataclasses import replace

import torch

from frametk.detection.settings import Frames
from frametk.diarization.sond.settings import Sond
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.models.network import Network, Shape, build_network, load_network
from frametk.progress import say
from frametk.speaker.settings import Speaker
from frametk.training.loop import Task, Trainer

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """Otherwise glibc hands each step's activations back to the kernel, which must then clear them again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def starting_network(job: Job, part: str, settings: Speaker | Frames | Sond, shape: Shape) -> Network:
    """A new network or, with `start_from`, that part of the packed model."""
    _keep_freed_memory()
    torch.set_num_threads(job.jobs)
    torch.manual_seed(job.config.seed)
    if not (packed := job.config.start_from):
        return build_network(settings.model, shape)
    if not (packed / part / "network.json").is_file():
        raise UserError(
            f"start_from: {packed} has no {part} network. Give a model from a recipe of this kind."
        )
    say(f"  starting from {packed / part}")
    return load_network(packed / part, torch.device("cpu"), job.config.runtime.trust_code)


def train(job: Job, settings: Speaker | Frames | Sond, task: Task) -> bool:
    """Whether the starting weights were replaced."""
    optim = settings.optim
    if job.config.start_from:
        optim = replace(optim, lr=optim.lr * job.config.start_from_lr_share)
    trainer = Trainer(task, optim, settings.train, job.config.runtime, job.config.seed, job.out)
    trainer.run(job.jobs)
    return trainer.progress.best[0]["step"] > 0
