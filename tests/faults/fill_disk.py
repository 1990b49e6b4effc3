"""Runs each stage on a disk with ever more room, until it fits, and prints every attempt as JSON.

unshare --user --map-root-user --mount python fill_disk.py RECIPE STAGES KEY=VALUE...
The disk is a tmpfs that only this process sees, so what it holds in the end is copied to RECIPE.
"""

import importlib
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch._dynamo  # noqa: F401, which every optimiser imports

import frametk.workflows.steps
from frametk.cli.main import main

PAGE = 4096


def attempt(stage, overrides):
    """In a fork, which spares importing torch again."""
    with tempfile.TemporaryFile("w+") as log:
        if not (child := os.fork()):
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            sys.argv = ["frametk", "stage", stage, *overrides]
            try:
                os._exit(main())
            except BaseException:
                sys.excepthook(*sys.exc_info())
                os._exit(70)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        return {"stage": int(stage), "status": status, "log": log.read()}


recipe, stages, *overrides = sys.argv[1:]
for module in pkgutil.iter_modules(frametk.workflows.steps.__path__):
    importlib.import_module(f"frametk.workflows.steps.{module.name}")
disk = Path(f"{recipe}-disk")
disk.mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk], check=True)
os.chdir(shutil.copytree(recipe, disk / "recipe"))
attempts = []
for stage in stages.split(","):
    free, room = shutil.disk_usage(disk).free, 0
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, free)
        while room < free:
            filler.truncate(free - room)
            attempts.append(attempt(stage, overrides))
            if attempts[-1]["status"] == 0:
                break
            room = 2 * room + PAGE if room > 8 * PAGE else room + 2 * PAGE
        filler.truncate(0)
shutil.copytree(disk / "recipe", recipe, symlinks=True, dirs_exist_ok=True)
print(json.dumps(attempts))
