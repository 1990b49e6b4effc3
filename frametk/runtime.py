"""Where and how work runs. No result depends on these settings."""

from dataclasses import dataclass
from typing import Annotated, Any

from frametk.values import Between, Count, Natural, OneOf


@dataclass
class Slurm:
    tasks: Count
    partition: str | None
    minutes: Count
    cpus: Count
    memory_gb: Count | None
    gpus: Natural
    options: dict[str, Any]


@dataclass
class Runtime:
    jobs: Count | None
    processes: Annotated[int, Between(1, 64)]
    batch_workers: Annotated[int, Between(0, 256)] | None
    executor: Annotated[str, OneOf("local", "slurm", "submitit_local")]
    slurm: Slurm
    device: str
    precision: Annotated[str, OneOf("auto", "float32", "bfloat16")]
    log_every: Count
    checkpoint_every: Count
    trust_code: bool
    lost_after_seconds: Annotated[int, Between(10, 10**6)] = 300
