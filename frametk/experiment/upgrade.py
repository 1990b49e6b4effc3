"""Taking over an experiment that version 0.1 made, whose store folders are named by another hash.

Its recorded settings are planned anew, and each folder whose data is unchanged gets an alias under today's name.
Nothing in the store is renamed or deleted.
"""

import functools
import json
import re
from pathlib import Path
from typing import Any

import yaml

from frametk.experiment.config import SHARED_ROOT, as_yaml, typed_config
from frametk.experiment.corpus_script import find_corpus_script
from frametk.experiment.fingerprint import digest, fingerprint
from frametk.experiment.planning import Inputs, listed, plan
from frametk.experiment.schema import as_plain, lookup, schema_of, with_values
from frametk.experiment.store import PlannedStep, draft_of, recipes_of
from frametk.files import read_json, write_json, write_text
from frametk.settings import Config
from frametk.values import flatten

_SUFFIXES_THEN = {
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aif", ".aiff", ".m4a", ".aac"),
    *(".txt", ".csv", ".tsv", ".lab", ".ann", ".rttm", ".textgrid", ".ctm", ".json"),
    *("", ".scp", ".uem", ".npy", ".onnx", ".safetensors"),
}
_LEFT_OUT_IF_NULL = ("accumulation", "voices", "simulate", "verification")
_HUB_THEN = "Wespeaker/wespeaker-voxceleb-resnet34-LM/voxceleb_resnet34_LM.onnx"
_LINE = [f"acoustics.{effect}_probability" for effect in ("suppression", "telephone", "low_pass")]
# The shared defaults that have changed since. Null, zero and false stand for an effect that did not exist.
_DEFAULTS_THEN = {
    "corpus": {"held_out_share": 0.0},
    "voices": {"least_voicing": 0.0, "keep_pauses": False},
    "simulate": dict.fromkeys(
        ["call_share", "next_door_share", "longest_silence_seconds", "longest_fade_seconds", *_LINE]
    )
    | {"acoustics.snr_db.high": 35, "acoustics.level_dbfs.low": -50},
    "speaker": dict.fromkeys(_LINE)
    | {"acoustics.snr_db.high": 32, "augment.colour": 0.1, "optim.lr": 0.005}
    | {"train.steps": 4500, "train.patience": 6},
    "diarize": {"most_merge_gap_seconds": 0.0},
    "osd": {"train.steps": 9000, "most_dev_seconds": None},
}
_SCRIPT = "the files of corpus.script"


def old_settings(folder: Path) -> dict[str, Any] | None:
    """Those of an experiment that has not been taken over yet. They name no workflow."""
    try:
        text = (folder / "config.yaml").read_text(encoding="utf-8")
        settings = None if text.startswith("workflow:") else yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return settings if isinstance(settings, dict) and "corpus" in settings else None


def _own_keys(recipe: Path) -> set[str]:
    """The keys and groups that the recipe's own YAML files may set, each with a dot at its end."""
    keys = set()
    for file in recipe.glob("conf/**/*.yaml"):
        try:
            tree, package = (
                dict(yaml.safe_load(file.read_bytes())),
                file.relative_to(recipe / "conf").parts[:-1],
            )
        except (yaml.YAMLError, TypeError, ValueError):  # Hydra has not used it either
            continue
        groups = [name for entry in tree.get("defaults", ()) if isinstance(entry, dict) for name in entry]
        names = [*flatten(tree), *(name.split()[-1].strip("/").replace("/", ".") for name in groups)]
        keys |= {
            ".".join([*package[:depth], name, ""]) for name in names for depth in range(len(package) + 1)
        }
    return keys


def former_defaults(folder: Path) -> list[str]:
    """Overrides with which an experiment keeps the shared defaults that it was made with, where those have changed."""
    if not (settings := old_settings(folder)):
        return []
    old, own_keys = flatten(settings), _own_keys(folder.parents[1])
    then = flatten({section: own for section, own in _DEFAULTS_THEN.items() if settings.get(section)})
    if old.get("speaker.hub") and not old.get("speaker.from"):
        then["speaker.hub"] = _HUB_THEN
    kept = [key for key, value in then.items() if old.get(key, value) == value and f"{key}." not in own_keys]
    return [f"{key}={json.dumps(then[key])}" for key in kept] + ["fit=false"] * ("events.train.steps" in old)


def with_former_sond(folder: Path, overrides: list[str]) -> list[str]:
    """The shared `paper` and `paper_small` are other networks now. Those of then end in _v1."""
    if not old_settings(folder):
        return overrides
    conf = folder.parents[1] / "conf"
    text = "\n".join([(conf / "config.yaml").read_text(encoding="utf-8"), *overrides])
    name = ["", *re.findall(r"^[^#\n]*sond/model[=:] *(\w+)", text, re.MULTILINE)][-1]
    if name not in ("paper", "paper_small") or (conf / f"sond/model/{name}.yaml").exists():
        return overrides
    return [f"sond/model={name}_v1", *(own for own in overrides if not own.startswith("sond/model="))]


def _with_added_keys(old: Any, new: Any, own_keys: set[str], prefix: str = "") -> Any:
    """Keys that did not exist then get today's shared defaults, which give the same results."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old
    shared = {key: new[key] for key in new if not any(own.startswith(f"{prefix}{key}.") for own in own_keys)}
    return shared | {
        key: _with_added_keys(old[key], new.get(key), own_keys, f"{prefix}{key}.") for key in old
    }


def upgrade(folder: Path, old: dict[str, Any], remembered: Config, today: Config) -> None:
    """`remembered` has the overrides of then. `today` also has those just typed, which may say where data went."""
    recipe, schema, settings = folder.parents[1], schema_of(type(today)), flatten(old)
    shared = as_plain(remembered)
    left_out = {key: None for key in _LEFT_OUT_IF_NULL if key in shared}
    merged = _with_added_keys(left_out | old, shared, _own_keys(recipe))
    config = typed_config(merged | {"workflow": today.workflow})
    gone = [key for key in schema.paths if not all(path.exists() for path in listed(lookup(config, key)))]
    config = with_values(config, {key: lookup(today, key) for key in gone})

    @functools.cache
    def files_then(key: str) -> str:
        """What version 0.1 would make of a key's files, had they stayed in their place."""
        if key == "corpus.script":
            return fingerprint(find_corpus_script(recipe, config.corpus.script), key)
        pairs = zip(listed(lookup(config, key)), listed(settings.get(key)), strict=False)
        return digest(
            [fingerprint(now, key, config.corpus.encoding, _SUFFIXES_THEN, then) for now, then in pairs]
        )

    # The shared scripts changed with the version, but list the same data.
    is_shared = find_corpus_script(recipe, config.corpus.script).is_relative_to(SHARED_ROOT / "local")
    records = {file.stem: read_json(file, dict) for file in folder.glob("stages/*.json")}
    recipes = [recipe] if recipe.resolve() in (known := recipes_of(recipe / "store")) else known[:1]
    places = {key: listed(settings.get(key)) for key in schema.paths} | {"recipe": list(map(str, recipes))}
    versions, converted = dict[str, int](), {}

    def interrupted(planned: PlannedStep) -> Inputs:
        """A training has no record until it is done."""
        step = planned.step
        inputs = {key: value for name in planned.sources for key, value in records.get(name, {}).items()}
        inputs |= {key: value for key, value in settings.items() if step.reads_key(key) and value is not None}
        files = [key for key in schema.paths if step.reads_key(key) and settings.get(key)]
        inputs |= {f"the files of {key}": files_then(key) for key in files}
        return inputs | {f"the code of step {step.name}": step.version}

    def has_changed(key: str, value: Any) -> bool:
        if key.startswith("the files of "):
            return not (key == _SCRIPT and is_shared) and value != files_then(
                key.removeprefix("the files of ")
            )
        return value != (versions | settings).get(key)

    def found(planned: PlannedStep) -> PlannedStep:
        name = planned.step.name
        versions[f"the code of step {name}"] = planned.step.version
        record = records.get(name) or interrupted(planned)
        changed = {key: value for key, value in record.items() if has_changed(key, value)}
        if name in records:
            converted[name] = planned.inputs | changed
        stored = recipe / "store" / f"{name}-{digest(record)}"
        if changed or planned.is_pending or not (stored.is_dir() or draft_of(stored).is_dir()):
            return planned
        return planned.take_over(stored, places)

    plan(recipe, config, found)
    for name, inputs in converted.items():
        write_json(folder / "stages" / f"{name}.json", inputs)
    write_text(folder / "config.yaml", as_yaml(config))
