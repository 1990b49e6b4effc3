"""The files behind a `_target_` that is the user's own, whose edits make a step stale."""

import site
import sys
import sysconfig
from pathlib import Path

from frametk import parts
from frametk.experiment.fingerprint import content_digest


def _own_roots() -> list[Path]:
    """Where Python finds modules, apart from the standard library and installed packages."""
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    roots = [Path(entry).absolute() for entry in sys.path]
    return [root for root in roots if not any(map(root.is_relative_to, installed))]


def code_of_target(target: str, recipe: Path) -> dict[str, str]:
    """The digest of each file by its name, through the files' imports. None of them is run."""
    found, waiting, roots = {}, [target] * ("." in target), _own_roots()
    while waiting:
        names = waiting.pop().replace(":", ".").split(".")
        for root in {"local": [recipe], "frametk": []}.get(names[0], roots):
            stems = ["/".join(names[:depth]) for depth in range(1, len(names) + 1)]
            for name in (own for stem in stems for own in (f"{stem}.py", f"{stem}/__init__.py")):
                if name not in found and (root / name).is_file():
                    found[name] = content_digest(root / name)[:12]
                    waiting += parts._imported_by(root / name, ".".join(Path(name).parent.parts))
    return found
