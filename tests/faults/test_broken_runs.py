"""However a run is broken, the same command then gives what an unbroken run gives."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from broken_runs import TINY, Running, made_by, written_since
from support import RATE, copy_recipe, run_stages, shell_environment

from frametk.audio import wav_writer, write_audio
from frametk.cli.failures import full_disk
from frametk.cli.main import main
from frametk.data.arrays import save_array
from frametk.experiment.experiment import Experiment

EVENTS, STAGES = (*TINY["events"], "runtime.jobs=1"), (0, 1, 3, 4, 6, 8, 9, 10)
UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    recipe, threads = copy_recipe("events", tmp_path_factory.mktemp("unbroken")), torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(recipe)
        assert [main(["stage", str(stage), *EVENTS]) for stage in STAGES] == [0] * len(STAGES)
    torch.set_num_threads(threads)
    return recipe


def moments(unbroken, count, seed):
    """(step, a file that it writes, seconds to wait after that), in order, and in as many steps as can be."""
    rng, steps = random.Random(seed), list(Experiment(unbroken, [], unbroken).plan().values())
    spread = rng.sample(steps, min(count, len(steps)))
    longer = [planned for planned in steps if planned.step.trains or planned.step.name == "decode"]
    chosen = []
    for planned in sorted(spread + rng.choices(longer, k=count - len(spread)), key=steps.index):
        files = sorted(file.relative_to(planned.folder) for file in planned.folder.rglob("*.*"))
        file = Path("checkpoint.pt") if planned.step.trains else rng.choice(files)
        # The last step is over in a moment, and the run with it.
        chosen.append((planned, *((Path(), 0) if planned is steps[-1] else (file, rng.uniform(0, 0.05)))))
    return chosen


def break_at(recipe, overrides, moment, number):
    """Returns the status, and all that the run printed."""
    (planned, file, seconds), start = moment, time.time_ns()
    draft, folder = (recipe / "store" / path.name for path in (planned.draft, planned.folder))
    with Running(recipe, *overrides) as run:
        run.wait_until(lambda: f"Stage {planned.step.stage}: {planned.step.name}" in run.log)
        run.wait_until(lambda: written_since(draft / file, start) or folder.exists())
        time.sleep(seconds)
        return run.send(number), run.log


def kill_and_finish(recipe, overrides, chosen):
    """Returns the stage that each kill fell in, and the logs."""
    logs = []
    for moment in chosen:
        status, log = break_at(recipe, overrides, moment, signal.SIGKILL)
        assert status == 128 + signal.SIGKILL and "Error" not in log, log  # so it was still running
        logs.append(log)
    with Running(recipe, *overrides) as run:
        run.finish()
    return [int(re.findall(r"^Stage (\d+)", log, re.MULTILINE)[-1]) for log in logs], "".join(
        [*logs, run.log]
    )


@pytest.mark.slow
def test_twenty_kills_change_no_score(tmp_path):
    whole, killed = (copy_recipe("demo", tmp_path / name) for name in ("whole", "killed"))
    with Running(whole, *TINY["demo"]) as run:
        run.finish()
    stages, log = kill_and_finish(killed, TINY["demo"], moments(whole, 20, seed=0))
    print(f"The kills fell in stages {stages}")
    assert len(stages) == 20 and set(stages) == set(range(11))
    assert "resuming after step" in log
    assert made_by(killed) == made_by(whole)


@pytest.mark.slow
def test_three_kills_change_no_score(unbroken, tmp_path):
    recipe = copy_recipe("events", tmp_path)
    chosen = [
        own for own in moments(unbroken, 9, seed=0) if own[0].step.name in ("download", "features", "frames")
    ]
    stages, _ = kill_and_finish(recipe, EVENTS, chosen)
    assert stages == [0, 3, 6]
    assert made_by(recipe) == made_by(unbroken)


def assert_interrupted(status, log):
    assert (status, log.count("Interrupted"), "Traceback" in log, "Error" in log) == (130, 1, False, False), (
        log
    )
    assert log.splitlines()[-1].startswith("Interrupted"), log


@pytest.mark.slow
def test_ctrl_c_in_any_stage_or_a_sweep(unbroken, tmp_path, frametk):
    recipe = copy_recipe("events", tmp_path)
    for planned, file, _ in moments(unbroken, 9, seed=1):
        if planned.step.name in ("download", "frames", "score"):
            sweep = ("-m", "seed=0,1") * (planned.step.name == "frames")
            file = Path("tensorboard") if sweep else Path()
            assert_interrupted(*break_at(recipe, (*EVENTS, *sweep), (planned, file, 0), signal.SIGINT))
            assert not (recipe / "store" / planned.folder.name).exists()  # it did not wait for the step
    assert run_stages(frametk, recipe, STAGES, *EVENTS).status == 0
    assert made_by(recipe) == made_by(unbroken)


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
@pytest.mark.parametrize("fault", ["ctrl-c", "a killed worker"])
@pytest.mark.slow
def test_training_with_batch_workers_stops_with_one_message(unbroken, tmp_path, fault):
    recipe = shutil.copytree(unbroken, tmp_path / "events", symlinks=True)
    endless = ("name=endless", "events.train.steps=1000000", "runtime.jobs=2")
    with Running(recipe, "--stage", "6", *EVENTS, *endless) as run:
        run.wait_until(lambda: any(recipe.glob("store/*.partial/checkpoint.pt")))
        (runner,) = children_of(run.process.pid)
        (stage,) = children_of(runner)
        workers = children_of(stage)
        assert len(workers) == 2
        if fault == "ctrl-c":
            assert_interrupted(run.send(signal.SIGINT), run.log)
        else:
            os.kill(workers[0], signal.SIGKILL)
            assert run.process.wait() == 1 and "Traceback" not in run.log, run.log
            assert "A worker process was killed" in run.log.splitlines()[-1]
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)


@pytest.mark.parametrize("module", ["argparse", "hydra.errors", "torch._C"])
def test_ctrl_c_during_an_import(tmp_path, module):
    recipe = copy_recipe("events", tmp_path)
    with Running(recipe, *EVENTS, environment={"PYTHONPROFILEIMPORTTIME": "1"}) as run:
        run.wait_until(lambda: f" {module}\n" in run.log)
        status = run.send(signal.SIGINT)
    assert_interrupted(status, re.sub(r"import time:.*\n", "", run.log))


def test_ctrl_c_in_a_callback_is_not_lost():
    """ctypes would print it and go on, here with a gap in the demo's voices."""
    script = (
        "import ctypes, signal; from frametk.cli.failures import take_over_the_process\n"
        "signal.signal(signal.SIGINT, signal.SIG_DFL); take_over_the_process('Interrupted.')\n"
        "ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert_interrupted(done.returncode, done.stderr)


@pytest.mark.slow
def test_runs_at_once_in_one_recipe_all_end_right(unbroken, tmp_path):
    """Two of one experiment, and one of another that shares all of their steps up to the training."""
    recipe = copy_recipe("events", tmp_path)
    other = (*EVENTS, "name=other", "detect.threshold=0.5")
    with (
        Running(recipe, *EVENTS) as first,
        Running(recipe, *EVENTS) as second,
        Running(recipe, *other) as third,
    ):
        for run in (first, second, third):
            run.finish()
    log = first.log + second.log + third.log
    assert "waiting for it" in log and log.count("parameters") == 1
    assert made_by(recipe) == made_by(unbroken)
    assert {rule["threshold"] for rule in made_by(recipe, "other")["tuned"]["detect"].values()} == {0.5}
    assert not list(recipe.glob("exp/*/superseded"))


def assert_no_room(status, log):
    assert (status, log.count("Error"), "Traceback" in log) == (1, 1, False), log
    assert "Free some space" in log.splitlines()[-1], log


@pytest.mark.slow
def test_a_disk_that_fills_at_any_point(unbroken, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, for a small disk of its own")
    recipe, script = copy_recipe("events", tmp_path), Path(__file__).with_name("fill_disk.py")
    command = [*UNSHARE, sys.executable, script, recipe, ",".join(map(str, STAGES)), *EVENTS]
    done = subprocess.run(command, env=shell_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    failed = [attempt for attempt in json.loads(done.stdout) if attempt["status"]]
    print(f"The disk was full {len(failed)} times")
    for attempt in failed:
        assert_no_room(attempt["status"], attempt["log"])
    assert {attempt["stage"] for attempt in failed if "Stage" in attempt["log"]} == set(STAGES)
    assert made_by(recipe) == made_by(unbroken)


def test_a_stage_without_room_says_so_and_is_not_done(tmp_path):
    recipe = copy_recipe("events", tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "frametk", "stage", "0", *EVENTS],
        cwd=recipe,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert_no_room(done.returncode, done.stderr)
    assert [folder.suffix for folder in recipe.glob("store/download-*")] == [".partial"]


def stream_wav(path):
    with wav_writer(path, RATE) as write:
        write(np.zeros(9, np.int16))


def save_tensor(path):
    with path.open("wb") as file:
        torch.save(torch.zeros(100_000), file)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "write",
    [
        stream_wav,
        save_tensor,
        lambda path: write_audio(path, np.zeros(9), RATE),
        lambda path: save_array(path, np.zeros(9)),
    ],
)
def test_no_library_hides_that_the_disk_is_full(tmp_path, write):
    (tmp_path / "a.wav").symlink_to("/dev/full")
    with pytest.raises((OSError, RuntimeError)) as raised:
        write(tmp_path / "a.wav")
    assert full_disk(raised.value)


DAMAGES = {
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "garbage": lambda data: random.Random(0).randbytes(len(data)),
}


@pytest.mark.parametrize(
    ("step", "pattern", "damage"),
    [
        *(("labels", "train/arrays/*.npy", damage) for damage in DAMAGES),
        ("features", "dev/arrays/*.npy", "truncated"),
        ("features", "train/wav.scp", "empty"),
        ("features", "train/turns.json", "garbage"),
    ],
)
def test_a_corrupt_file_is_named_with_what_to_delete(unbroken, tmp_path, frametk, step, pattern, damage):
    recipe = shutil.copytree(unbroken, tmp_path / "events", symlinks=True)
    shutil.rmtree((recipe / "exp/default/stages/frames").resolve())
    folder = (recipe / "exp/default/stages" / step).resolve()
    file = min(folder.glob(pattern))
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    done = run_stages(frametk, recipe, [6], *EVENTS)
    assert (done.status, done.log.count("Error")) == (1, 1), done.log
    assert (
        str(file.parent) in done.log and file.name in done.log and f"Delete the folder {folder} " in done.log
    )
    if step == "features" and damage == "truncated":
        shutil.rmtree(folder)
        assert run_stages(frametk, recipe, [3, 6], *EVENTS).status == 0
        assert made_by(recipe) == made_by(unbroken)
