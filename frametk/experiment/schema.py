"""Dataclasses of settings, seen as dotted keys."""

import dataclasses
import functools
import json
import keyword
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

from frametk.frontend.settings import FbankSettings, FrontendSettings
from frametk.values import flatten


def field_name(key: str) -> str:
    """A key such as `from` cannot name a field."""
    return f"{key}_" if keyword.iskeyword(key) else key


def _key_name(field: str) -> str:
    return field[:-1] if keyword.iskeyword(field[:-1]) and field.endswith("_") else field


def renamed(tree: Any, rename: Callable[[str], str]) -> Any:
    """Only a section's own keys are renamed; deeper ones may be the user's labels."""
    return {
        name: {rename(str(key)): value for key, value in section.items()}
        if isinstance(section, dict)
        else section
        for name, section in tree.items()
    }


def _plain(value: Any) -> Any:
    def simpler(other: Any) -> Any:
        return vars(other) if dataclasses.is_dataclass(other) else str(other)

    return json.loads(json.dumps(value, default=simpler))


def as_plain(settings: Any) -> Any:
    """A dataclass of settings as dictionaries, lists, numbers and strings."""
    return renamed(_plain(dataclasses.asdict(settings)), _key_name)


def lookup(config: Any, key: str) -> Any:
    """The value of a dotted key, or None when the recipe lacks its section."""
    return functools.reduce(lambda node, name: getattr(node, field_name(name), None), key.split("."), config)


def with_values(config: Any, values: Mapping[str, Any]) -> Any:
    """A copy with other values for these dotted keys."""
    for key, value in values.items():
        name, _, rest = key.partition(".")
        changed = with_values(lookup(config, name), {rest: value}) if rest else value
        if isinstance(config, dict):  # a part's arguments
            config = type(config)(config | {name: changed})
        else:
            config = dataclasses.replace(config, **{field_name(name): changed})
    return config


def fitted_values(config: Any) -> list[str]:
    """As overrides: the open keys that the corpus has moved from their usual values."""
    now = flatten(as_plain(config))
    moved = [key for key, usual in config.open_keys.items() if now.get(key, usual) != usual]
    return [f"{key}={json.dumps(now[key], separators=(',', ':')).strip(chr(34))}" for key in moved]


def _without_none(hint: Any) -> Any:
    """A front end has the keys of the built-in ones. Those of any other are open-ended."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        hint = next(option for option in typing.get_args(hint) if option is not type(None))
    if hint == FrontendSettings:
        return FbankSettings
    return hint


@dataclass
class Schema:
    hints: dict[str, Any] = field(default_factory=dict)  # the type of each key, sections included
    defaults: dict[str, Any] = field(default_factory=dict)  # of the keys whose dataclass has one

    def add(self, section: Any, prefix: str) -> None:
        hints = typing.get_type_hints(section, include_extras=True)
        for own in dataclasses.fields(section):
            key = prefix + _key_name(own.name)
            self.hints[key] = _without_none(hints[own.name])
            if dataclasses.is_dataclass(self.hints[key]):
                self.add(self.hints[key], f"{key}.")
            default = own.default if own.default_factory is MISSING else own.default_factory()
            if default not in (MISSING, None):
                self.defaults |= flatten({key: _plain(default)})

    @functools.cached_property
    def paths(self) -> list[str]:
        return [key for key, hint in self.hints.items() if hint in (Path, list[Path])]

    def is_open_ended(self, key: str) -> bool:
        """Whether the key is an argument of a part or an option of a corpus, which no schema can list."""
        parents = (
            parent
            for parent, hint in self.hints.items()
            if typing.get_origin(hint) is dict or hint is FbankSettings
        )
        return any(key.startswith(f"{parent}.") for parent in parents)

    def is_news(self, key: str, value: Any) -> bool:
        """Null says nothing, unless it takes the place of a default."""
        return value is not None or any(f"{own}.".startswith(f"{key}.") for own in self.defaults)

    def deciding(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A step's inputs without those that cannot change its output: where files lie, and keys at their default."""
        return {
            key: value
            for key, value in inputs.items()
            if key not in self.paths and value != self.defaults.get(key, MISSING)
        }


def _schema_of(settings: type) -> Schema:
    schema = Schema()
    schema.add(settings, "")
    return schema


schema_of: Callable[[type], Schema] = functools.cache(_schema_of)
