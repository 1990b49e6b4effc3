"""Stage 10: the model that stage 8 tuned and measured, as a folder of its own."""

import shutil

from frametk.experiment.experiment import Job


def run(job: Job) -> None:
    shutil.copytree(job.inputs["decode"] / "model", job.out / "model")
