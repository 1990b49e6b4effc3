"""Stage 10: the model that stage 8 tuned and measured, as a folder of its own."""

from frametk.experiment.experiment import Job
from frametk.files import copy


def run(job: Job) -> None:
    copy(job.inputs["decode"] / "model", job.out / "model")
