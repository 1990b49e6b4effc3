import contextlib
from types import SimpleNamespace

import hypothesis
import pytest
import torch
from support import SMALL_DEMO, copy_recipe, run_sh

from frametk.cli.main import main

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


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
