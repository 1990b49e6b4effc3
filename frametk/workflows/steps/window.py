"""A trained frame model on other windows than it was stored with, since a new window needs no new training."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from frametk.experiment.experiment import Job
from frametk.files import copy, read_json, write_json


def run(window_seconds: float, work: Callable[[Job], None], job: Job) -> None:
    trained = job.inputs["frames"]
    description = read_json(trained / "model" / "frames.json")
    if description["window_seconds"] == window_seconds:
        return work(job)
    # Where a cluster's tasks can read it, and under a name that the store clears away after a kill.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".draft", dir=job.out) as scratch:
        for name in ("model", "training.json"):
            copy(trained / name, Path(scratch, name))
        write_json(Path(scratch, "model", "frames.json"), description | {"window_seconds": window_seconds})
        work(replace(job, inputs=job.inputs | {"frames": Path(scratch)}))
