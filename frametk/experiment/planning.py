"""What each step's output depends on, given the settings, the data and the code as they are now."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from frametk import parts
from frametk.experiment.config import with_ready_models
from frametk.experiment.corpus_script import script_files
from frametk.experiment.fingerprint import content_digest, digest, identity
from frametk.experiment.schema import Schema, as_plain, lookup, schema_of
from frametk.experiment.store import PlannedStep, folder_for
from frametk.experiment.workflow import Step, workflow_named
from frametk.settings import Config
from frametk.values import flatten

TRAINING_DATA = "the training data"
Inputs = dict[str, Any]
Plan = dict[str, PlannedStep]


def listed(paths: Any) -> list[Any]:
    return paths if isinstance(paths, list) else [paths] * bool(paths)


def _behind_keys(recipe: Path, config: Config, settings: Inputs) -> dict[str, Inputs]:
    """For each key that names data or code, the digests of that."""
    behind = {}
    for key in schema_of(type(config)).paths:
        if paths := listed(lookup(config, key)):
            files = [identity(path, key, config.corpus.encoding, recipe / "store") for path in paths]
            names = [path.name for path in paths if key == "corpus.test_meetings"]  # which results go by
            behind[key] = {f"the files of {key}": digest(files + names)}
    targets = {key: target for key, target in settings.items() if key.endswith("._target_")}
    roots = parts.own_roots()
    code = {key: parts.source_files(target, recipe, roots) for key, target in targets.items()}
    code["corpus.script"] = script_files(recipe, config.corpus.script)
    return behind | {
        key: {f"the code in {name}": content_digest(file)[:12] for name, file in files.items()}
        for key, files in code.items()
    }


def plan(
    recipe: Path, config: Config, found: Callable[[PlannedStep], PlannedStep] = lambda planned: planned
) -> Plan:
    """Where each step's output belongs. `found` may put another folder in a step's place."""
    schema, settings = schema_of(type(config)), flatten(as_plain(config))
    config = with_ready_models(config)
    behind = _behind_keys(recipe, config, settings)
    planned: Plan = {}
    # What a step hands on to those that only train: its inputs, with the training data in place of the corpus.
    for_training: dict[str, Inputs] = {}

    def inputs_of(step: Step, inherited: list[Inputs]) -> Inputs:
        inputs: Inputs = {f"the code of step {step.name}": step.version}
        if step.variant:
            inputs[f"the work of step {step.name}"] = step.variant
        for own in inherited:
            inputs |= own
        for key, value in (settings | dict(step.fixes)).items():
            if step.reads_key(key) and schema.is_news(key, value):
                inputs |= {key: value} | behind.get(key, {})
        return {key: value for key, value in inputs.items() if key not in step.ignores}

    def placed(step: Step) -> PlannedStep:
        needed = [planned[name] for name in step.needs if name in planned]
        inputs = inputs_of(
            step, [for_training[n.step.name] if step.training_only else n.inputs for n in needed]
        )
        keys = [key for key in schema.paths if key.startswith("corpus.") and step.reads_key(key)]
        if keys:
            places = {"recipe": [str(recipe)]} | {
                key: list(map(str, listed(lookup(config, key)))) for key in keys
            }
        else:
            places = {"sources": [digest([own.folder.name, own.places]) for own in needed]}
        corpus = next((own for own in planned.values() if own.step.test_lists is not None), None)
        return PlannedStep(
            step,
            folder_for(recipe / "store", step.name, schema.deciding(inputs)),
            inputs,
            {own.step.name: own.folder for own in needed},
            places,
            corpus if TRAINING_DATA in inputs else None,
        )

    for step in workflow_named(config.workflow).steps(config):
        own = placed(step)
        if step.served_by and not own.done and (fuller := placed(step.served_by)).done:
            own = fuller
        planned[step.name] = own = found(own)
        if step.test_lists is None:
            for_training[step.name] = inputs_of(own.step, [for_training[name] for name in own.sources])
        else:
            for_training[step.name] = {TRAINING_DATA: own.training_data()}
    return planned


def differences(before: Inputs, after: Inputs, schema: Schema) -> list[str]:
    """In words, how two steps' inputs differ. Training data that is not listed yet counts as the same."""
    old, new = schema.deciding(before), schema.deciding(after)
    changed = {key for key in old.keys() | new.keys() if old.get(key, ...) != new.get(key, ...)}
    if not (before.get(TRAINING_DATA) and after.get(TRAINING_DATA)):
        changed.discard(TRAINING_DATA)
    for key in schema.paths:  # a path says more than its files do
        if f"the files of {key}" in changed and before.get(key) != after.get(key):
            changed ^= {f"the files of {key}", key}

    def shown(inputs: Inputs, key: str) -> Any:
        return "null" if (value := inputs.get(key, schema.defaults.get(key))) is None else value

    return [
        f"{key} changed" if key.startswith("the ") else f"{key}: {shown(before, key)} -> {shown(after, key)}"
        for key in sorted(changed)
    ]
