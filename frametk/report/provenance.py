"""What made a result: the version, the hardware and the settings."""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from frametk.report.tables import Section, Table

_CHECKOUT = Path(__file__).resolve().parents[2]
_LIBRARIES = ("numpy", "torch")


def _lines_of(*command: str) -> list[str]:
    """What a program prints, or nothing where it is not installed or fails."""
    done = subprocess.run(command, capture_output=True, text=True) if shutil.which(command[0]) else None
    return done.stdout.splitlines() if done and not done.returncode else []


def _commit() -> str | None:
    if not (_CHECKOUT / ".git").exists():
        return None
    return "".join(_lines_of("git", "-C", str(_CHECKOUT), "describe", "--always", "--dirty")) or None


def _processor() -> str:
    listing = Path("/proc/cpuinfo")  # on Linux, platform.processor() gives only the architecture
    model = re.search(r"^model name\s*: (.+)", listing.read_text(), re.M) if listing.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _without_home(value: Any) -> Any:
    """Results are passed around, and the path of a home folder names its owner."""
    if isinstance(value, list):
        return [_without_home(item) for item in value]
    home = str(Path.home().resolve()) + os.sep
    return "~" + os.sep + value.removeprefix(home) if str(value).startswith(home) else value


def provenance(config: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The `provenance` of a result. `config` is a step's inputs.json: all that its output depends on."""
    return {
        "frametk": metadata.version("frametk"),
        "commit": _commit(),
        "python": platform.python_version(),
        "libraries": {
            name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
        },
        "hardware": {
            "processor": _processor(),
            "cores": os.cpu_count(),
            "gpus": _lines_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
            "system": platform.system(),
        },
        "config": {key: _without_home(value) for key, value in sorted((config or {}).items())},
    }


def provenance_section(made: Mapping[str, Any]) -> Section:
    hardware = made["hardware"]
    commit = f" (commit {made['commit']})" if made["commit"] else ""
    libraries = "".join(f", {name} {version}" for name, version in made["libraries"].items())
    gpus = "".join(f" and {count} {name}" for name, count in Counter(hardware["gpus"]).items())
    text = (
        f"Scored by frametk {made['frametk']}{commit} with Python {made['python']}{libraries}, on "
        f"{hardware['system']} with {hardware['cores']} cores of {hardware['processor']}{gpus}."
    )
    rows = [[key, str(value)] for key, value in made["config"].items()]
    settings = Section("Settings", "", [Table(["setting", "value"], rows, prose=True)], folded=True)
    return Section("Provenance", text, [], parts=[settings] if rows else [])
