"""Work on recordings, in local processes and through submitit."""

import contextlib
import math
import operator
import os
import signal
import subprocess
import sys
import tracemalloc
from functools import partial

import pytest
from support import config_of, run_through
from tiny_recipe import take_output, write_corpus, write_recipe

from frametk.audio import audio_info
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.progress import parallel_map

EXECUTORS = ["local", "submitit_local"]


def job_in(folder, executor, *overrides):
    return Job(
        config_of("demo", "runtime.jobs=2", f"runtime.executor={executor}", *overrides), {}, folder, folder
    )


@pytest.mark.parametrize("executor", EXECUTORS)
def test_results_come_in_order_from_other_processes_and_leave_no_files(tmp_path, executor):
    work = [os.getpid, *(partial(math.isqrt, number**2) for number in range(300))]
    worker, *roots = job_in(tmp_path, executor).map(operator.call, work, "")
    assert worker != os.getpid() and roots == list(range(300))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_users_error_arrives_as_it_was_raised(tmp_path, executor):
    with pytest.raises(UserError) as here:
        audio_info(tmp_path / "a.wav")
    with pytest.raises(UserError) as there:
        list(job_in(tmp_path, executor).map(audio_info, [tmp_path / "a.wav", tmp_path / "b.wav"], ""))
    assert str(there.value) == str(here.value)


@pytest.mark.parametrize(("executor", "advice"), [("local", "--nj"), ("submitit_local", "slurm.memory_gb")])
def test_a_killed_worker_is_one_message(tmp_path, executor, advice, monkeypatch):
    monkeypatch.setattr("submitit.Job._results_timeout_s", 0)
    with pytest.raises(UserError, match=advice):
        list(job_in(tmp_path, executor).map(signal.raise_signal, [signal.SIGKILL] * 2, ""))


def test_workers_end_with_a_killed_stage():
    script = (
        "import time; from frametk.experiment.executors import on_processes\n"
        "for _ in on_processes(time.sleep, [0, 200, 200], 2): print(flush=True)"
    )
    stage = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE)
    assert stage.stdout.readline()
    stage.kill()
    stage.communicate(timeout=100)  # the pipe closes with the last worker


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """The script and the environment that a stand-in for sbatch gets, before it refuses the array."""
    for command in ("srun", "sbatch"):
        (tmp_path / command).write_text(
            f'#!/bin/sh\ncp "$1" "{tmp_path}/script"\nenv >"{tmp_path}/env"\necho no such partition >&2\nexit 1\n'
        )
        (tmp_path / command).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def submit(*settings):
        with pytest.raises(UserError, match="no such partition"):
            list(job_in(tmp_path, "slurm", *settings).map(abs, range(1000), "", networks=True))
        return (tmp_path / "script").read_text(), (tmp_path / "env").read_text().splitlines()

    return submit


def test_slurm_gets_one_array_with_the_settings(submitted, monkeypatch):
    monkeypatch.setenv("SBATCH_QOS", "short")
    script, environment = submitted(
        "runtime.slurm.partition=gpu", "runtime.slurm.gpus=1", "+runtime.slurm.options.account=speech"
    )
    for option in ("array=0-31", "partition=gpu", "gpus-per-node=1", "account=speech", "time=240", "mem=8GB"):
        assert f"#SBATCH --{option}" in script
    assert "SBATCH_QOS=short" in environment


def test_an_array_takes_nothing_from_the_allocation_that_submits_it(submitted, monkeypatch):
    for name, value in {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_CPU": "2000", "SLURM_CONF": "/site.conf"}.items():
        monkeypatch.setenv(name, value)
    script, environment = submitted("runtime.slurm.memory_gb=null")
    assert "--mem" not in script
    assert [line for line in environment if line.startswith("SLURM")] == ["SLURM_CONF=/site.conf"]
    assert os.environ["SLURM_JOB_ID"] == "7"


def test_memory_does_not_follow_the_number_of_items(tmp_path):
    with contextlib.ExitStack() as stack:
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        assert sum(job_in(tmp_path, "local").map(bool, range(50_000), "")) == 49_999
        assert sum(parallel_map(bool, range(50_000), 2, "")) == 49_999
        assert tracemalloc.get_traced_memory()[1] < 10e6  # a future for each would take 80 MB


@pytest.mark.parametrize("executor", ["local", pytest.param("submitit_local", marks=pytest.mark.slow)])
def test_the_stages_give_the_same_files_wherever_they_run(tmp_path, frametk, executor):
    recipe = write_recipe(tmp_path, write_corpus(tmp_path / "corpus"))
    steps, settings = ["voices", "simulate", "features", "voice_cmvn", "labels"], ["runtime.jobs=2"]
    if executor != "local":  # locally, the networks stay in the stage's process
        steps, settings = [*steps, "evidence"], [f"runtime.executor={executor}"]
    stages = range(8 if "evidence" in steps else 5)
    run_through(frametk, recipe, stages)
    alone = take_output(recipe, *steps)
    run_through(frametk, recipe, stages, *settings)
    assert take_output(recipe, *steps) == alone
