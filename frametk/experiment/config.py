"""A recipe's settings: Hydra composes them, and the schema checks every key and value."""

import dataclasses
import difflib
import functools
import json
import keyword
import os
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from frametk.errors import UserError
from frametk.settings import Config
from frametk.values import Range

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


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    flat = {}
    for key, value in tree.items():
        flat.update(
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
        )
    return flat


def _field_name(key: str) -> str:
    """A key such as `from` cannot name a field."""
    return f"{key}_" if keyword.iskeyword(key) else key


def _key_name(field: str) -> str:
    return field[:-1] if keyword.iskeyword(field[:-1]) and field.endswith("_") else field


def _renamed(tree: Any, rename: Callable[[str], str]) -> Any:
    """Only a section's own keys are renamed; deeper ones may be the user's labels."""
    return {
        name: {rename(key): value for key, value in section.items()} if isinstance(section, dict) else section
        for name, section in tree.items()
    }


def as_plain(settings: Any) -> Any:
    """A dataclass of settings as dictionaries, lists, numbers and strings."""
    return _renamed(json.loads(json.dumps(dataclasses.asdict(settings), default=str)), _key_name)


def as_yaml(config: Config) -> str:
    sections = {
        key: value for key, value in as_plain(config).items() if value is not None or key in PATH_KEYS
    }
    return yaml.safe_dump(sections, sort_keys=False, allow_unicode=True)


def nearest(word: str, choices: Sequence[str]) -> str:
    return difflib.get_close_matches(word, choices, n=1, cutoff=0)[0]


def _without_none(hint: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return next(option for option in typing.get_args(hint) if option is not type(None))
    return hint


def _schema(section: type = Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key of the schema, sections included, with its type."""
    for name, hint in typing.get_type_hints(section, include_extras=True).items():
        yield prefix + _key_name(name), _without_none(hint)
        if dataclasses.is_dataclass(inner := _without_none(hint)):
            yield from _schema(cast(type, inner), f"{prefix}{name}.")


SCHEMA = dict(_schema())
PATH_KEYS = [key for key, hint in SCHEMA.items() if hint in (Path, list[Path])]


def lookup(config: Any, key: str) -> Any:
    """The value of a dotted key, or None when the recipe lacks its section."""
    return functools.reduce(
        lambda node, name: node and getattr(node, _field_name(name)), key.split("."), config
    )


def _assign(config: Any, key: str, value: Any) -> None:
    section, _, name = key.rpartition(".")
    setattr(lookup(config, section) if section else config, _field_name(name), value)


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def _absolute(path: str | Path, base: Path) -> Path:
    return (base / os.path.expanduser(path)).resolve()  # noqa: PTH111, since Path raises for ~nobody


def _text_value(key: str, value: str, base: Path) -> str | list[str] | None:
    """The value of a key that holds text or paths, which Hydra's grammar would misread or refuse."""
    if SCHEMA[key] in (str, Path):
        if key != "name" and value in ("null", ""):
            return None
        return str(_absolute(_unquoted(value), base)) if key in PATH_KEYS else _unquoted(value)
    if value.startswith("[") and value.endswith("]"):
        try:
            items = yaml.load(value, yaml.BaseLoader)  # BaseLoader builds nothing but strings and lists
        except (yaml.YAMLError, RecursionError) as error:
            raise UserError(
                f"{key}={value[:_LONGEST_VALUE]} is not a list. Write [a,b] and quote odd items."
            ) from error
    else:
        items = [] if value in ("null", "") else [_unquoted(value)]
    return [str(_absolute(str(item), base)) if key in PATH_KEYS else str(item) for item in items]


def _holds_text(key: str) -> bool:
    return SCHEMA.get(key) in (str, Path, list[str], list[Path])


def anchor_paths(override: str, base: Path) -> str:
    """The same override with its paths made absolute, so that it means the same from anywhere."""
    key, value = split_override(override)
    if key not in PATH_KEYS:
        return override
    paths = _text_value(key, value, base)
    return f"{key}={paths if isinstance(paths, str) else json.dumps(paths, ensure_ascii=False)}"


def is_group(recipe: Path, key: str) -> bool:
    return any((root / "conf" / key).is_dir() for root in (recipe, SHARED_ROOT))


def chooses_group(recipe: Path, override: str) -> bool:
    key, value = split_override(override)
    return is_group(recipe, key) and not value.startswith("{")


def _compose(recipe: Path, overrides: Sequence[str]) -> dict[str, Any]:
    if long := [split_override(override)[0] for override in overrides if len(override) > _LONGEST_VALUE]:
        raise UserError(f"The value of {long[0]} is too long for an override. Put it in conf/config.yaml.")
    search_path = (
        f"hydra.searchpath=[{json.dumps('file://' + str(SHARED_ROOT / 'conf'), ensure_ascii=False)}]"
    )
    try:
        with initialize_config_dir(str(recipe / "conf"), version_base="1.3"):
            composed = compose("config", [search_path, *overrides])
        return cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))
    except MissingConfigException as error:
        choices = f" Choose from: {', '.join(error.options)}." if error.options else ""
        raise UserError(f"There is no config '{error.missing_cfg_file}'.{choices}") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, RecursionError) as error:
        where = " ".join(overrides) or recipe / "conf" / "config.yaml"
        reason = str(error).split("See https")[0].split("To append")[0].strip()
        raise UserError(f"Cannot compose the settings from {where}: {reason}") from error


def _refuse_unknown(key: str, known: Sequence[str]) -> UserError:
    return UserError(f"Unknown setting '{key}'. Did you mean '{nearest(key, known)}'?")


def _is_open_ended(key: str) -> bool:
    """Whether the key is an argument of a network or an option of a corpus, which the schema cannot list."""
    return any(key.startswith(f"{parent}.") for parent, hint in SCHEMA.items() if hint == dict[str, Any])


def _check_values(config: Config) -> None:
    for key, hint in SCHEMA.items():
        value = lookup(config, key)
        if value is None:
            continue
        if isinstance(value, Range) and not value.low <= value.high:
            raise UserError(f"{key}.low ({value.low:g}) must not be above {key}.high ({value.high:g}).")
        is_list = typing.get_origin(hint) is list
        item_hint = typing.get_args(hint)[0] if is_list else hint
        if typing.get_origin(item_hint) is Annotated:
            for item in value if is_list else [value]:
                if allowed := item_hint.__metadata__[0].problem(item):
                    raise UserError(f"{key} is {item}, but must be {allowed}.")
    if config.simulate and config.simulate.min_speakers > config.simulate.max_speakers:
        raise UserError("simulate.min_speakers must not be above simulate.max_speakers.")
    for oracle, other in (("oracle_speech", "speech_from"), ("oracle_speaker_count", "first_pass_from")):
        if lookup(config, f"diarize.{oracle}") and lookup(config, f"diarize.{other}"):
            raise UserError(f"Set diarize.{oracle} or diarize.{other}, not both.")
    if config.detect.target_recall is not None and config.detect.target_precision is not None:
        raise UserError("Set detect.target_recall or detect.target_precision, not both.")


def _typed(plain: dict[str, Any]) -> Config:
    for key in flatten(plain):
        if key not in SCHEMA and not _is_open_ended(key):
            raise _refuse_unknown(key, list(SCHEMA))
    try:
        return cast(
            Config,
            OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Config), _renamed(plain, _field_name))),
        )
    except OmegaConfBaseException as error:
        raise UserError(f"Bad value for {error.full_key}: {str(error).splitlines()[0]}.") from error


def _follow_starting_model(config: Config) -> None:
    """Fine-tuning keeps the model's CMVN and, in diarization, the embedder that its SOND knows."""
    if not config.start_from:
        return
    if not (config.start_from / "model.json").is_file():
        raise UserError(f"start_from: {config.start_from} is not a packed model. Give exp/<name>/model.")
    if not config.identification:
        config.cmvn_file = config.cmvn_file or config.start_from / "cmvn.txt"
    if config.sond and config.speaker:
        config.speaker.from_ = config.speaker.from_ or config.start_from


def load_config(recipe: Path, overrides: Sequence[str]) -> Config:
    """Compose the recipe's conf/config.yaml with the shared groups and `key=value` overrides."""
    if not (recipe / "conf" / "config.yaml").is_file():
        raise UserError(f"{recipe} is not a recipe: it has no conf/config.yaml. Change to a recipe's folder.")
    groups = [override for override in overrides if chooses_group(recipe, override)]
    defaults = flatten(_compose(recipe, groups))
    known = [*defaults, *(key for key in SCHEMA if any(leaf.startswith(f"{key}.") for leaf in defaults))]
    group_names = [str(path.relative_to(SHARED_ROOT / "conf")) for path in SHARED_ROOT.glob("conf/**/")]

    for_hydra, texts = list(groups), {}
    for override in overrides:
        key, value = split_override(override)
        if override in groups:
            continue
        if is_group(recipe, group := key.replace(".", "/")) and not value.startswith("{"):
            raise UserError(f"'{key}' is a group of settings. To choose one, write {group}={value}.")
        if key not in known and not (override.startswith("+") and _is_open_ended(key)):
            raise _refuse_unknown(key, known + group_names)
        if _holds_text(key):
            texts[key] = _text_value(key, value, recipe)
        else:
            for_hydra.append(f"++{key}={value}")

    config = _typed(_compose(recipe, for_hydra))
    for key, text in texts.items():
        if text is None and key in ("corpus.script", "runtime.device"):
            raise UserError(f"{key} needs a value.")
        _assign(config, key, text)
    for key in PATH_KEYS:
        if paths := lookup(config, key):
            is_list = isinstance(paths, list)
            _assign(
                config, key, [_absolute(p, recipe) for p in paths] if is_list else _absolute(paths, recipe)
            )
    _check_values(config)
    _follow_starting_model(config)
    return config


def restrict(config: Config, keys: Sequence[str]) -> Config:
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
        setattr(node, _field_name(name), lookup(config, key))
    return cast(Config, view)
