"""Replaceable parts, such as networks and clusterers, and how a YAML's `_target_` names one.

frametk's own parts go by a registered name, so that packed models do not depend on the package's layout.
Any other `_target_` is an import path. `local.wide.WideNet` is the class in a recipe's local/wide.py.
"""

import ast
import pickle
import pkgutil
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from frametk.errors import UserError

Spec = dict[str, Any]  # `_target_`, and the keyword arguments of that class
Part = TypeVar("Part")

_REGISTERED = {
    "convnet": "frametk.models.convnet.ConvNet",
    "bigru": "frametk.detection.bigru.ConvBiGru",
    "segmentation": "frametk.detection.segmentation.Segmentation",
    "sincnet": "frametk.speaker.sincnet.SincNet",
    "chunk_sincnet": "frametk.speaker.chunk_sincnet.ChunkSincNet",
    "resnet": "frametk.speaker.resnet.ResNet",
    "xvector": "frametk.speaker.xvector.XVector",
    "funasr_sond": "frametk.diarization.sond.funasr.FunasrSond",
    "compact_sond": "frametk.diarization.sond.compact.CompactSond",
    "paper_sond": "frametk.diarization.sond.paper.PaperSond",
    "waveform": "frametk.frontend.base.Waveform",
    "ssl": "frametk.models.ssl_encoder.SslEncoder",
    "ssl_network": "frametk.models.ssl_network.SslNetwork",
    "centroid": "frametk.diarization.clustering.centroid.CentroidClusterer",
    "ahc": "frametk.diarization.clustering.ahc.AhcClusterer",
    "spectral": "frametk.diarization.clustering.spectral.SpectralClusterer",
    "vbx": "frametk.diarization.clustering.vbx.VbxClusterer",
}
# How version 0.1's packed models, experiments and YAML files name them.
_STORED_AS = {
    "frametk.models.convnet.ConvNet": "convnet",
    "frametk.models.bigru.ConvBiGru": "bigru",
    "frametk.models.segmentation.Segmentation": "segmentation",
    "frametk.models.sincnet.SincNet": "sincnet",
    "frametk.models.chunk_sincnet.ChunkSincNet": "chunk_sincnet",
    "frametk.models.resnet.ResNet": "resnet",
    "frametk.models.sond.CompactSond": "compact_sond",
    "frametk.models.paper_sond.PaperSond": "paper_sond",
}


def canonical(target: str) -> str:
    """The registered name of one of frametk's parts, however it is written. Other targets stay as they are."""
    return _STORED_AS.get(target) or {path: name for name, path in _REGISTERED.items()}.get(target, target)


def with_canonical_names(tree: Any) -> Any:
    """A spec, or any settings that hold some, with each `_target_` canonical."""
    if not isinstance(tree, dict):
        return tree
    return {
        key: canonical(value) if key == "_target_" else with_canonical_names(value)
        for key, value in tree.items()
    }


def targets_in(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from [value] if key == "_target_" else targets_in(value)


def find(target: str, base: type[Part]) -> type[Part]:
    try:
        found = pkgutil.resolve_name(_REGISTERED.get(canonical(target), target))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(
            f"Cannot import '{target}' ({error}). A _target_ is one of {', '.join(_REGISTERED)}, or "
            "local.FILE.CLASS for a class in the recipe's local/FILE.py."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(
            f"'{target}' is not a subclass of {base.__module__}.{base.__name__}. Check its _target_."
        )
    return found


def arguments(spec: Spec) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key != "_target_"}


def build(spec: Spec, base: type[Part], *leading: Any) -> Part:
    """The part that a spec describes. `leading` are the arguments that frametk gives before the YAML's."""
    return find(spec["_target_"], base)(*leading, **arguments(spec))


def require_trust(spec: Spec, place: Path, trust_code: bool) -> None:
    """A stored model may name frametk's own parts. Importing anything else would run its code."""
    for target in targets_in(spec):
        if not trust_code and canonical(target) not in _REGISTERED:
            raise UserError(f"{place} needs the code of '{target}'. If you trust it, add --trust-code.")


def _take_local_modules() -> dict[str, types.ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "local"}


@contextmanager
def code_of(folder: Path) -> Iterator[None]:
    """Meanwhile the package `local` is this recipe's or packed model's, whose files may share names with others'."""
    others = _take_local_modules()
    sys.modules["local"] = package = types.ModuleType("local")
    package.__path__ = [str(folder / "local")]
    # Without __pycache__, a packed model stays as it was packed, and an edit within a second is not missed.
    wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_none
        _take_local_modules()
        sys.modules.update(others)


def code_folder() -> Path:
    """That of the innermost `code_of`."""
    return Path(next(iter(sys.modules["local"].__path__))).parent


_until_the_process_ends = ExitStack()


def _unpickled(folder: Path | None, content: bytes) -> Any:
    if folder:
        _until_the_process_ends.enter_context(code_of(folder))
    return pickle.loads(content)


class ForWorkers:
    """A function for worker processes. Spawned ones, as on macOS, must be told where `local` is to unpickle it."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __call__(self, argument: Any) -> Any:
        return self._function(argument)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (code_folder() if "local" in sys.modules else None, pickle.dumps(self._function))


def _imported_by(file: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}. Correct it.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = ".".join(
                filter(None, [package.rsplit(".", node.level - 1)[0] * bool(node.level), node.module])
            )
            yield from (f"{module}.{alias.name}" for alias in node.names)


def source_files(target: str, recipe: Path, roots: Sequence[Path] = ()) -> dict[str, Path]:
    """By name, the files that a target is made of: its own, and those that they import. None is run.

    They are looked for in the recipe's local/, and among the modules in `roots`.
    """
    found, waiting = {}, [target] * ("." in target)
    while waiting:
        names = waiting.pop().replace(":", ".").split(".")
        stems = ["/".join(names[:depth]) for depth in range(1, len(names) + 1)]
        for root in {"local": [recipe], "frametk": []}.get(names[0], roots):
            for name in (own for stem in stems for own in (f"{stem}.py", f"{stem}/__init__.py")):
                if name not in found and (root / name).is_file():
                    found[name] = root / name
                    waiting += _imported_by(root / name, ".".join(Path(name).parent.parts))
    return dict(sorted(found.items()))


def own_roots() -> list[Path]:
    """Where Python finds modules, apart from the standard library and folders of installed packages."""
    roots = [Path(entry).absolute() for entry in sys.path]
    standard = sysconfig.get_path("stdlib")
    return [root for root in roots if not (root.is_relative_to(standard) or any(root.glob("*.dist-info")))]
