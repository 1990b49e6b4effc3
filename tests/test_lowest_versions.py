"""The minimum versions in pyproject.toml are ones that work."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import DATA, ROOT

_UNTRACKED = ".venv", ".*_cache", "__pycache__", "exp", "store", "downloads"


def lowest_versions():
    """A pin for everything that a user installs. The tests' own tools and oracles stay recent."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_users = [line for name in extras.keys() - {"test", "benchmark", "lint"} for line in extras[name]]
    pins = {}
    for requirement in map(Requirement, project["dependencies"] + for_users):
        lowest = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        assert len(lowest) == 1 and requirement.name not in pins, f"{requirement.name} needs one minimum"
        pins[requirement.name] = lowest[0]
    return pins


def copy_of_checkout(folder):
    """Without its .venv, which a recipe's path.sh would put before the environment under test."""
    return shutil.copytree(ROOT, folder, symlinks=True, ignore=shutil.ignore_patterns(*_UNTRACKED))


def install_lowest_versions(folder, checkout):
    """Makes an environment of about 7 GB in `folder`, and returns its Python."""
    pins = lowest_versions()
    pins["torchaudio"] = pins["torch"]  # an oracle, which loads only beside its own release of torch
    uv = sys.executable, "-m", "uv", "--no-cache", "--quiet"
    python = folder / "bin/python"
    subprocess.run([*uv, "venv", "--seed", "--python", sys.executable, folder], check=True)
    wanted = [f"{name}=={version}" for name, version in pins.items()]
    # An old release without a wheel would have to be compiled, which is no working minimum either.
    wheels = [f"--only-binary={name}" for name in pins]
    subprocess.run(
        [*uv, "pip", "install", "--python", python, "--editable", f"{checkout}[test]", *wanted, *wheels],
        check=True,
    )
    return python


@pytest.mark.slow
def test_the_default_tests_pass_at_the_lowest_versions():
    with tempfile.TemporaryDirectory() as folder:  # pytest would keep its own
        checkout = copy_of_checkout(Path(folder) / "frametk")
        python = install_lowest_versions(Path(folder) / "venv", checkout)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["FRAMETK_DATA"] = str(DATA)
        command = python, "-m", "pytest", "--quiet", "--basetemp", Path(folder) / "tests"
        assert subprocess.run(command, cwd=checkout, env=environment).returncode == 0
