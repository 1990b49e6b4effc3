"""Finding the script in local/ that knows a corpus."""

import importlib.util
from pathlib import Path
from types import ModuleType

from frametk.errors import UserError
from frametk.experiment.config import SHARED_ROOT


def find_corpus_script(recipe: Path, name: str) -> Path:
    """The recipe's own local/<name>.py, or else the shared one."""
    for root in (recipe, SHARED_ROOT):
        if (script := root / "local" / f"{name}.py").is_file():
            return script
    raise UserError(
        f"corpus.script is '{name}', but there is no {recipe / 'local' / name}.py. Write it first."
    )


def load_corpus_script(recipe: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, find_corpus_script(recipe, name))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
