"""A task that trains in a moment. As a script, `toy.py FOLDER STEP` trains it and is killed."""

import json
import os
import resource
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from frametk.experiment.config import load_config
from frametk.training.loop import Task, Trainer

CONFIG = load_config(
    Path(__file__).parents[2] / "recipes/demo",
    ["runtime.checkpoint_every=5", "runtime.log_every=4", "runtime.device=cpu", "runtime.precision=float32"],
)


class Regression(Task):
    name, metric, lower_is_better = "toy", "error", True

    def __init__(self, scripted=None, fail_after=None, scale=1.0):
        torch.manual_seed(0)
        self.module = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.Dropout(0.1), nn.Linear(32, 1))
        self.scripted, self.fail_after, self.scale = scripted, fail_after, scale
        self.steps, self.seen = 0, []

    def batch(self, rng):
        return {"x": torch.tensor(rng.normal(size=(32, 16))).float()}

    def loss(self, batch):
        if self.steps == self.fail_after:
            raise KeyboardInterrupt
        self.steps += 1
        return self.scale * (self.module(batch["x"])[:, 0] - batch["x"][:, 0]).square().mean(), {}

    def evaluate(self):
        self.seen.append(self.weights())
        x = self.batch(np.random.default_rng(99))["x"]
        return {
            "error": self.scripted.pop(0)
            if self.scripted
            else (self.module(x)[:, 0] - x[:, 0]).square().mean().item()
        }

    def weights(self):
        return torch.cat([value.flatten().float() for value in self.module.state_dict().values()])


def train(task, folder, seed=0, jobs=1, workers=0, optim=(), lr_share=1.0, **schedule):
    settings = replace(
        CONFIG.osd,
        optim=replace(CONFIG.osd.optim, **{"lr": 0.03} | dict(optim)),
        train=replace(CONFIG.osd.train, **{"steps": 40, "evaluations": 4, "average_best": None} | schedule),
    )
    Trainer(task, settings, replace(CONFIG.runtime, batch_workers=workers), seed, folder, lr_share).run(jobs)
    return json.loads((folder / "training.json").read_text())


def killed_while_saving(folder, step):
    """A limit on file size sets off SIGKILL when half of that step's checkpoint is on disk."""

    class Doomed(Regression):
        def loss(self, batch):
            if self.steps + 1 == step:
                half = (folder / "checkpoint.pt").stat().st_size // 2
                signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
                resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))
            return super().loss(batch)

    train(Doomed(), folder)


if __name__ == "__main__":
    killed_while_saving(Path(sys.argv[1]), int(sys.argv[2]))
