"""Training on two gloo processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from support import run_sh, run_through
from tiny_recipe import take_output, write_corpus, write_recipe

AVERAGING = [f"{model}.train.average_best=2" for model in ("speaker", "osd", "sond")]
UNFROZEN = {
    "defaults": [
        "diarization",
        {"override osd/model": "small"},
        {"override sond/model": "paper_small"},
        "_self_",
    ],
    "speaker": {"model": {"blocks": [1, 1, 1, 1], "channels": 2}, "train": {"steps": 3, "batch_size": 2}},
    "sond": {"unfrozen_steps": 2, "train": {"steps": 2, "batch_size": 2, "chunk_seconds": 2}},
}


def outcome(files):
    """The weights, and each training log without its timings."""
    logs = {name: json.loads(file) for name, file in files.items() if name.endswith("training.json")}
    return {name: file for name, file in files.items() if name.endswith(".safetensors")}, {
        name: log | {"seconds": 0, "waiting_share": 0} for name, log in logs.items()
    }


def start_stage(recipe, *arguments):
    command = [sys.executable, "-m", "frametk", "stage", *arguments, "runtime.processes=2"]
    return subprocess.Popen(command, cwd=recipe, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def recipe(tmp_path, frametk):
    recipe = write_recipe(tmp_path, write_corpus(tmp_path / "corpus"))
    run_through(frametk, recipe, range(5))
    return recipe


@pytest.mark.slow
def test_two_processes_match_one(recipe, frametk):
    settings = ["accumulation=3", *AVERAGING]
    run_through(frametk, recipe, [6], *settings)
    alone = take_output(recipe, "frames")
    stage = start_stage(recipe, "6", *settings)
    log = stage.communicate(timeout=600)[1]
    assert stage.returncode == 0, log
    together = take_output(recipe, "frames")
    assert outcome(together) == outcome(alone) and all(outcome(alone))
    assert len(together) == len(alone)  # so there is one TensorBoard log
    assert log.count("by 2 processes") == log.count("keeping") == log.count("accumulation=4 would") == 1
    assert "Warning" not in log, log


@pytest.mark.slow
def test_a_process_without_a_batch_changes_nothing(recipe, frametk):
    settings = ["osd.optim.lr_shares={stem:0}", "osd.criterion={_target_:torch.nn.BCEWithLogitsLoss}"]
    run_through(frametk, recipe, [6], *settings)
    alone = take_output(recipe, "frames")
    stage = start_stage(recipe, "6", *settings)
    log = stage.communicate(timeout=600)[1]
    assert stage.returncode == 0 and "1 of them will stand idle" in log, log
    assert outcome(take_output(recipe, "frames")) == outcome(alone)


@pytest.mark.slow
def test_run_sh_trains_every_model_on_two_processes_as_on_one(tmp_path, frametk):
    recipe = write_recipe(tmp_path, write_corpus(tmp_path / "corpus"), **UNFROZEN)
    run_through(frametk, recipe, range(8), "accumulation=2", *AVERAGING)
    alone = outcome(take_output(recipe, "speaker", "frames", "evidence", "sond"))
    log = run_sh(recipe, "--stage", 5, "--stop-stage", 7, "--gpus", 2, "runtime.device=cpu").stderr
    assert log.count("by 2 processes") == len(alone[1]) == 4
    assert outcome(take_output(recipe, "speaker", "frames", "sond")) == alone


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_gpus_without_any_is_refused_before_the_first_stage(tmp_path):
    recipe = write_recipe(tmp_path, write_corpus(tmp_path / "corpus"))
    done = run_sh(recipe, "--gpus", 2, check=False)
    assert done.returncode and "The device 'cuda' is not available" in done.stderr
    assert "Stage" not in done.stderr


@pytest.mark.slow
def test_a_fault_that_only_the_second_process_meets_is_one_message(recipe):
    (recipe / "exp/default/stages/features/dev/arrays/dev1.npy").write_bytes(b"")
    stage = start_stage(recipe, "6")
    log = stage.communicate(timeout=600)[1]
    assert stage.returncode == 1
    assert log.count("Error") == 1 and "dev1.npy" in log.splitlines()[-1], log


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the processes in /proc")
@pytest.mark.parametrize("victim", ["launcher", "process", "interrupt"])
def test_no_process_outlives_a_killed_one(recipe, victim):
    stage = start_stage(recipe, "6", "osd.train.steps=1000000", "runtime.checkpoint_every=1")
    while not list(recipe.glob("store/frames-*/checkpoint.pt")):
        assert stage.poll() is None
        time.sleep(0.1)
    if victim == "process":
        children = Path(f"/proc/{stage.pid}/task/{stage.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
    else:
        stage.send_signal(signal.SIGKILL if victim == "launcher" else signal.SIGINT)
    log = stage.communicate(timeout=120)[1]  # the pipe closes with the last process
    assert stage.returncode and "Traceback" not in log, log
    assert ("carries on from here" in log) == (victim != "launcher"), log


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the processes in /proc")
def test_a_process_that_falls_silent_ends_the_job(recipe):
    """Like a dead node, a stopped process closes none of its sockets."""
    settings = ["osd.train.steps=1000000", "runtime.checkpoint_every=1", "runtime.lost_after_seconds=20"]
    stage = start_stage(recipe, "6", *settings)
    while not list(recipe.glob("store/frames-*/checkpoint.pt")):
        assert stage.poll() is None
        time.sleep(0.1)
    children = Path(f"/proc/{stage.pid}/task/{stage.pid}/children").read_text().split()
    os.kill(int(children[-1]), signal.SIGSTOP)
    log = stage.communicate(timeout=300)[1]
    assert stage.returncode and "Traceback" not in log, log
    assert "has not answered for 20 s" in log
