"""The script in local/ that knows a corpus, and the options that it takes."""

import ast
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from frametk import parts
from frametk.data.settings import Corpus
from frametk.errors import UserError
from frametk.experiment.config import SHARED_ROOT
from frametk.validation import unknown_setting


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


def script_files(recipe: Path, name: str) -> dict[str, Path]:
    """The script, and what it imports from local/."""
    script = find_corpus_script(recipe, name)
    return {f"local/{name}.py": script} | parts.source_files(f"local.{name}", script.parents[1])


def _options_in(file: Path) -> set[str] | None:
    """The arguments of download(), and each NAME of `options["NAME"]` or `options.get("NAME")`.

    None if the code takes options in another way, so that any name may count.
    """
    names, uses = set(), 0
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.FunctionDef(name="download", args=arguments):
                names |= {own.arg for own in arguments.args[2:] + arguments.kwonlyargs}
                uses += bool(arguments.kwarg)
            case ast.Attribute(attr="options"):
                uses += 1
            case ast.Subscript(ast.Attribute(attr="options"), ast.Constant(str(name))) | ast.Call(
                ast.Attribute(ast.Attribute(attr="options"), "get"), [ast.Constant(str(name)), *_]
            ):
                names.add(name)
                uses -= 1
    return None if uses else names


def _is_left_over(name: str) -> bool:
    """Whether a shared script takes it, so that a recipe's YAML may still hold it from before it changed script."""
    return any(name in (_options_in(file) or ()) for file in SHARED_ROOT.glob("local/*.py"))


def check_options(recipe: Path, corpus: Corpus, overrides: Sequence[str]) -> None:
    found = [_options_in(file) for file in script_files(recipe, corpus.script).values()]
    if None in found:
        return
    taken = sorted(name for names in found for name in names or ())
    typed = " ".join(own for own in overrides if own.lstrip("+").startswith("corpus.options"))
    for name in sorted(corpus.options.keys() - taken):
        if name in typed or not _is_left_over(name):
            known = (
                [f"corpus.{name}"] if hasattr(corpus, name) else [f"corpus.options.{own}" for own in taken]
            )
            raise UserError(
                f"{unknown_setting(f'corpus.options.{name}', known)} "
                f"local/{corpus.script}.py takes {', '.join(taken) or 'no options'}."
            )
