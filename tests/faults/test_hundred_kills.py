"""SIGKILL at a hundred seeded points of a recipe, after each of which the same stage is started again.

Each attempt is forked from a process that has imported the libraries, or the imports would take most of the time.
"""

import collections
import json
import multiprocessing
import os
import random
import re
import signal
import sys
from pathlib import Path

import pytest
from broken_runs import made_by
from corpus_support import write_meeting
from training.tiny_recipe import write_corpus, write_recipe

from frametk.cli.main import main

STAGES = range(11)
KILLS = 100
LIBRARIES = ["torch._dynamo", "matplotlib.pyplot", "hydra", "frametk.workflows.steps.preflight"]
LIBRARIES += [f"frametk.workflows.steps.{name}" for name in ("decode", "score")] + [
    "pytest",
    "corpus_support",
]
_UNREPEATABLE = re.compile(r"\w{8}\.draft|(?<=kept-)\w+|(?<=tfevents)\..*")  # parts of names


def _file_written(event, arguments, recipe):
    """The name of the recipe's file that an audit event opens for writing, or renames."""
    is_write = event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_write and (name := str(arguments[0])).startswith(f"{recipe}/"):
        return f"{event} {_UNREPEATABLE.sub('', name.removeprefix(str(recipe)))}"
    return None


def _stage(recipe, number, point):
    """`point` is a write, how often it is to come, and how many function calls the process lives on after that.

    It dies before the next write in any case. Without a point, the writes are listed in writes.json.
    """
    os.chdir(recipe)
    os.dup2(os.open("../log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.dup2(2, 1)
    writes, (target, times, calls) = [], point or (None, 1, 0)

    def count_down(*_):
        nonlocal calls
        if (calls := calls - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        nonlocal times
        if write := _file_written(event, arguments, recipe):
            if not times:
                os.kill(os.getpid(), signal.SIGKILL)
            writes.append(write)
            if not (times := times - (write == target)):
                sys.setprofile(count_down)

    sys.addaudithook(watch)
    status = main(["stage", str(number), "runtime.checkpoint_every=1"])
    if not times:
        os.kill(os.getpid(), signal.SIGKILL)
    Path("../writes.json").write_text(json.dumps(writes))
    sys.exit(status)


def run_stage(recipe, number, point=None):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    (process := context.Process(target=_stage, args=(recipe, number, point))).start()
    process.join()
    assert process.exitcode == (-signal.SIGKILL if point else 0), (number, point, log_of(recipe)[-2000:])


def log_of(recipe):
    return (recipe.parent / "log").read_text()


def points_among(writes, count, rng):
    """In order. A run that carries on makes at least the writes that came after the last point."""
    places = sorted(rng.sample(range(len(writes)), count))
    return [
        (writes[place], writes[before + 1 : place + 1].count(writes[place]), int(10 ** rng.uniform(0, 3)))
        for before, place in zip([-1, *places], places, strict=False)
    ]


def files_of(recipe):
    """By name, all that the steps made. Training logs, and the report that quotes them, differ in their times."""
    timed = re.compile(r"training\.json|checkpoint\.pt|score-")
    files = (
        file for file in recipe.glob("store/[!.]*/**/*") if file.is_file() and "tfevents" not in file.name
    )
    return {str(file): bool(timed.search(str(file))) or hash(file.read_bytes()) for file in files}


@pytest.mark.slow
def test_a_hundred_kills_change_no_file(tmp_path):
    corpus = write_corpus(tmp_path / "corpus")
    for number in range(5):
        write_meeting(corpus / "train", f"more{number}")
    settings = {"corpus": {"script": "meetings", "dir": str(corpus), "held_out_share": 0.5}}
    recipe, writes = write_recipe(tmp_path, corpus, **settings), {}
    for stage in STAGES:
        run_stage(recipe, stage)
        writes[stage] = json.loads((tmp_path / "writes.json").read_text())
    unbroken = made_by(recipe), files_of(recipe)
    recipe.rename(tmp_path / "unbroken")

    recipe, rng = write_recipe(tmp_path, corpus, **settings), random.Random(0)
    # Three in every stage, and the rest where the most is written.
    more = rng.choices(STAGES, [len(writes[stage]) ** 0.5 for stage in STAGES], k=KILLS - 3 * len(STAGES))
    counts = collections.Counter([*STAGES] * 3 + more)
    for stage in STAGES:
        for point in points_among(writes[stage], counts[stage], rng):
            run_stage(recipe, stage, point)
        run_stage(recipe, stage)
    log = log_of(recipe)
    resumed = log.count("resuming with"), log.count("resuming after step")
    print(f"Kills by stage: {dict(counts)}. Sets and trainings that were resumed: {resumed}")
    assert counts.total() == KILLS and all(resumed) and "Error" not in log
    assert (made_by(recipe), files_of(recipe)) == unbroken
    assert not list(recipe.glob("exp/**/*.draft"))
