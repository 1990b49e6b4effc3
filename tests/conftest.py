import contextlib
import os
from types import SimpleNamespace

import hypothesis
import pytest
import threadpoolctl
import torch
from support import SMALL_DEMO, copy_recipe, run_sh

from frametk.cli.main import main

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """Each worker gets its own cores. Threads that share one wait for each other several times over."""
    if (worker := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores, number = sorted(os.sched_getaffinity(0)), int(worker["workerid"].removeprefix("gw"))
        own = cores[number % len(cores) :: worker["workercount"]]
        os.sched_setaffinity(0, own)
        os.environ["OMP_NUM_THREADS"] = str(len(own))
        torch.set_num_threads(len(own))
        threadpoolctl.threadpool_limits(len(own))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a trained recipe go to one worker, so that it is trained once."""
    for item in items:
        shared = [name for name in ("demo", "events") if name in item.fixturenames]
        item.add_marker(pytest.mark.xdist_group(shared[0] if shared else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def _keep_out_of_the_users_history(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A recipe folder in which a small demo has run from start to end."""
    recipe = copy_recipe("demo", tmp_path_factory.mktemp("a folder [with] 空格"))
    run_sh(recipe, *SMALL_DEMO)
    return recipe


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    """The same for the events recipe and its synthetic corpus."""
    recipe = copy_recipe("events", tmp_path_factory.mktemp("events"))
    run_sh(recipe, "events.train.steps=80", "events.train.batch_size=8", "events.train.evaluations=2")
    return recipe


@pytest.fixture
def frametk(capsys):
    """Runs the command in this process, which spares importing torch again."""
    threads = torch.get_num_threads()

    def run(*arguments, cwd="."):
        with contextlib.chdir(cwd):
            status = main([str(argument) for argument in arguments])
        torch.set_num_threads(threads)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
