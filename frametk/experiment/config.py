"""A recipe's settings: Hydra composes them, and pydantic checks them against the workflow's schema."""

import functools
import json
import os
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import yaml

from frametk import parts
from frametk.errors import UserError
from frametk.experiment.schema import Schema, as_plain, field_name, lookup, renamed, schema_of, with_values
from frametk.experiment.workflow import Workflow, workflow_name, workflow_named
from frametk.frontend.settings import with_whole_frontends
from frametk.packing.names import is_packed
from frametk.settings import Config
from frametk.validation import checked_settings, unknown_setting
from frametk.values import flatten

_PACKAGE = Path(__file__).resolve().parents[1]
# An installed wheel carries conf/ and local/ inside the package; a checkout has them beside it.
SHARED_ROOT = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parent
_LONGEST_KEY = 200
_LONGEST_VALUE = 4000  # that Hydra's slow grammar gets; text and paths go round it


def split_override(override: str) -> tuple[str, str]:
    key, equals, value = override.partition("=")
    if not equals or not key or key.startswith("~") or len(key) > _LONGEST_KEY or "\0" in override:
        raise UserError(
            f"'{override[:_LONGEST_KEY]}' is not a setting. Write key=value; --print-config lists the keys."
        )
    return key.lstrip("+"), value


def as_yaml(config: Config) -> str:
    return yaml.safe_dump(as_plain(config), sort_keys=False, allow_unicode=True)


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def _absolute(workflow: Workflow, recipe: Path, base: Path | None, key: str, path: str | Path) -> Path:
    """A ready model's name stays a name, unless `base` has a packed model of that name."""
    is_name = key.endswith(("start_from", ".from")) and str(path) in workflow.ready_models
    if is_name and not (base and is_packed(base / path)):
        return Path(path)
    return ((base or recipe) / os.path.expanduser(path)).resolve()  # noqa: PTH111, since Path raises for ~nobody


def _text_value(key: str, value: str, hint: Any) -> str | list[str] | None:
    """The value of a key that holds text or paths, which Hydra's grammar would misread or refuse."""
    if hint in (str, Path):
        return None if key != "name" and value in ("null", "") else _unquoted(value)
    if not (value.startswith("[") and value.endswith("]")):
        return [] if value in ("null", "") else [_unquoted(value)]
    try:
        return list(map(str, yaml.load(value, yaml.BaseLoader)))  # which builds nothing but strings and lists
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(
            f"{key}={value[:_LONGEST_VALUE]} is not a list. Write [a,b] and quote odd items."
        ) from error


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    return list(map(change, value)) if isinstance(value, list) else value and change(value)


def _with_paths(override: str, workflow: Workflow, change: Callable[[str, str], object]) -> str:
    key, value = split_override(override)
    if key not in (schema := schema_of(workflow.settings)).paths:
        return override
    paths = _each(lambda path: str(change(key, path)), _text_value(key, value, schema.hints[key]))
    return f"{key}={paths if isinstance(paths, str) else json.dumps(paths, ensure_ascii=False)}"


def anchored(override: str, base: Path | None, workflow: Workflow, recipe: Path) -> str:
    """The same override with absolute paths. `base` is where it was typed, or None if it was remembered."""
    key, value = split_override(override)
    if key.endswith("frontend.encoder"):  # a folder, or else a name on the hub
        folder = _absolute(workflow, recipe, base, key, name := _unquoted(value))
        return f"{key}={json.dumps(str(folder) if folder.is_dir() else name, ensure_ascii=False)}"
    return _with_paths(override, workflow, functools.partial(_absolute, workflow, recipe, base))


def portable(override: str, workflow: Workflow, recipe: Path) -> str:
    """The same with the paths that lie inside the recipe relative to it, so that they move with it."""
    inside = f"{recipe.resolve()}/"
    return _with_paths(
        override,
        workflow,
        lambda _, path: f"./{path.removeprefix(inside)}" if path.startswith(inside) else path,
    )


def _for_hydra(key: str) -> str:
    """A model's front end is chosen from the one group that they all share."""
    section, _, group = key.partition("/")
    return f"frontend@{section}.frontend" if group == "frontend" else key


def is_group(recipe: Path, key: str) -> bool:
    key = _for_hydra(key).partition("@")[0]
    return any((root / "conf" / key).is_dir() for root in (recipe, SHARED_ROOT))


def chooses_group(recipe: Path, override: str) -> bool:
    key, value = split_override(override)
    return is_group(recipe, key) and value != "null" and not value.startswith("{")


def _compose(recipe: Path, overrides: Sequence[str]) -> dict[str, Any]:
    """Among them `open_keys`: those that still stand as ${fit:VALUE}, since nothing has overridden them."""
    from hydra import compose, initialize_config_dir  # here, since a stage of a run reads recorded settings
    from hydra.errors import HydraException, MissingConfigException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    if long := [split_override(override)[0] for override in overrides if len(override) > _LONGEST_VALUE]:
        raise UserError(f"The value of {long[0]} is too long for an override. Put it in conf/config.yaml.")
    search_path = (
        f"hydra.searchpath=[{json.dumps('file://' + str(SHARED_ROOT / 'conf'), ensure_ascii=False)}]"
    )
    OmegaConf.register_new_resolver("fit", lambda value: value, replace=True)
    try:
        with initialize_config_dir(str(recipe / "conf"), version_base="1.3"):
            composed = compose("config", [search_path, *overrides])
        plain, written = (
            cast(dict[str, Any], OmegaConf.to_container(composed, resolve=own)) for own in (True, False)
        )
        values, written = flatten(plain), flatten(with_whole_frontends(written))
        open_keys = [key for key, value in written.items() if str(value).startswith("${fit:")]
        # A model's front end takes from the recipe's what it does not change.
        return plain | {
            "open_keys": {key: values.get(key, values.get(key.partition(".")[2])) for key in open_keys}
        }
    except MissingConfigException as error:
        choices = f" Choose from: {', '.join(error.options)}." if error.options else ""
        raise UserError(f"There is no config '{error.missing_cfg_file}'.{choices}") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, RecursionError) as error:
        where = " ".join(overrides) or recipe / "conf" / "config.yaml"
        reason = str(error).split("See https")[0].split("To append")[0].strip()
        raise UserError(f"Cannot compose the settings from {where}: {reason}") from error


def typed_config(plain: dict[str, Any]) -> Config:
    """Settings that are already composed, as their workflow's class."""
    name = workflow_name(plain)
    settings = workflow_named(name).settings
    for key, value in flatten(plain).items():
        if value == "???" or (key.endswith("._target_") and not isinstance(value, str)):
            raise UserError(f"{key} needs a value. Set it in conf/config.yaml.")
    plain = renamed(parts.with_canonical_names(with_whole_frontends(plain) | {"workflow": name}), field_name)
    return checked_settings(plain, settings, schema_of(settings).hints)


def _require_known(
    recipe: Path, override: str, defaults: dict[str, Any], schema: Schema, given: set[str]
) -> None:
    """`given` are the keys of all the overrides."""
    key, value = split_override(override)
    if key.startswith("open_keys"):
        raise UserError(
            "open_keys lists the keys that nobody has set. To fix one, set it; for all, fit=false."
        )
    if key == "workflow":
        raise UserError("A recipe keeps its workflow. For another, run: frametk new-recipe DIR --from RECIPE")
    if is_group(recipe, group := key.replace(".", "/")) and value != "null" and not value.startswith("{"):
        raise UserError(f"'{key}' is a group of settings. To choose one, write {group}={value}.")
    section = key.partition(".")[0]
    if section != key and section not in given and defaults.get(section, ...) is None:
        raise UserError(f"{key} has no effect, since {section} is null with these settings. Leave it out.")
    shared = key.removeprefix(f"{section}.") if f"{section}.frontend" in schema.hints else key
    is_known = key in defaults | schema.hints or (shared.startswith("frontend.") and shared in defaults)
    if not is_known and not (override.startswith("+") and schema.is_open_ended(key)):
        groups = [str(path.relative_to(SHARED_ROOT / "conf")) for path in SHARED_ROOT.glob("conf/**/")]
        raise unknown_setting(key, [*defaults, *schema.hints, *groups])


def load_config(recipe: Path, overrides: Sequence[str]) -> Any:
    """Compose the recipe's conf/config.yaml with the shared groups and `key=value` overrides."""
    if not (recipe / "conf" / "config.yaml").is_file():
        raise UserError(f"{recipe} is not a recipe: it has no conf/config.yaml. Change to a recipe's folder.")
    groups = [override for override in overrides if chooses_group(recipe, override)]
    choices = [f"{_for_hydra(key)}={value}" for key, _, value in (own.partition("=") for own in groups)]
    plain = _compose(recipe, choices)
    workflow = workflow_named(workflow_name(plain))
    if implied := workflow.implied(plain):
        plain = _compose(recipe, choices := [*implied, *choices])
    schema, defaults = schema_of(workflow.settings), flatten(plain)

    for_hydra, direct = [], dict[str, Any]()
    for override in (override for override in overrides if override not in groups):
        _require_known(recipe, override, defaults, schema, {split_override(own)[0] for own in overrides})
        key, value = split_override(override)
        if schema.hints.get(key) in (str, Path, list[str], list[Path]):
            direct[key] = _text_value(key, value, schema.hints[key])
        elif value == "null" and "." not in key:  # for a group, Hydra would look for a file
            direct[key] = None
        else:
            for_hydra.append(f"++{key}={value}")
    if for_hydra:
        plain = _compose(recipe, [*choices, *for_hydra])
    for key in sorted(direct, reverse=True):  # so a section's own null comes last
        *sections, name = key.split(".")
        functools.reduce(_section, sections, plain)[name] = direct[key]

    is_fitted = workflow.fit and plain.get("fit", True)
    plain["open_keys"] = {
        key: own for key, own in plain["open_keys"].items() if is_fitted and key not in direct
    }
    config = typed_config(plain)
    paths = {
        key: _each(
            functools.partial(_absolute, workflow, recipe, None if key in direct else recipe, key), value
        )
        for key in schema.paths
        if (value := lookup(config, key))
    }
    workflow.settle(config := with_values(config, paths))
    return config


def _section(parent: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(parent.get(name), dict):
        parent[name] = {}
    return parent[name]


def with_ready_models(config: Config) -> Any:
    """The same with each ready model's name replaced by its folder, which may have to be fetched."""
    workflow = workflow_named(config.workflow)
    values = {key: lookup(config, key) for key in schema_of(type(config)).paths}
    named = {
        key: path.parts for key, path in values.items() if isinstance(path, Path) and not path.is_absolute()
    }
    return with_values(
        config, {key: Path(workflow.ready_models[name](), *inside) for key, (name, *inside) in named.items()}
    )


def restrict(config: Config, keys: Sequence[str]) -> Any:
    """A view that holds only the given dotted keys, so that a step cannot read what it does not declare."""
    view = types.SimpleNamespace()
    for key in keys:
        *sections, name = key.split(".")
        if sections and lookup(config, sections[0]) is None:
            setattr(view, sections[0], None)
            continue
        node = view
        for section in sections:
            node = vars(node).setdefault(section, types.SimpleNamespace())
        setattr(node, field_name(name), lookup(config, key))
    return view
