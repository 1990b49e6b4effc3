"""Checks that need the networks' code, made before any stage does work."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frametk import parts
from frametk.errors import UserError
from frametk.experiment.config import lookup, nearest
from frametk.experiment.store import PlannedStep
from frametk.files import read_json
from frametk.frontend.settings import Frontend
from frametk.parts import Spec
from frametk.settings import Config


def _fits(value: Any, hint: Any) -> bool:
    if item_hints := getattr(hint, "__args__", None):
        if getattr(hint, "__origin__", None) is list:
            return isinstance(value, list) and all(_fits(item, item_hints[0]) for item in value)
        return any(_fits(value, option) for option in item_hints)
    if hint is type(None):
        return value is None
    if hint in (int, float):
        return type(value) in (int, hint) and value >= 0
    return isinstance(value, hint) if hint in (str, bool) else True


def _check_arguments(key: str, spec: Spec, network_type: type) -> None:
    _, *listed = inspect.signature(network_type, eval_str=True).parameters.values()
    parameters = {parameter.name: parameter for parameter in listed}
    for name, value in spec.items():
        if name == "_target_":
            continue
        if name not in parameters:
            raise UserError(
                f"Unknown setting '{key}.{name}'. Did you mean '{key}.{nearest(name, [*parameters, '_target_'])}'?"
            )
        if not _fits(value, hint := parameters[name].annotation):
            raise UserError(
                f"{key}.{name} is {value!r}, but must be a valid {inspect.formatannotation(hint)}."
            )
    for name, parameter in parameters.items():
        if name not in spec and parameter.default is inspect.Parameter.empty:
            raise UserError(f"{key}.{name} needs a value. Set it in the model's YAML.")


def _check_front_end(packed: Path, settings: Frontend) -> None:
    stored = read_json(packed / "frontend.json")
    if changes := [
        f"frontend.{key}={value}" for key, value in stored.items() if vars(settings).get(key) != value
    ]:
        raise UserError(f"start_from: {packed} was trained on other features. Add {' '.join(changes)}.")


def check_networks(config: Config) -> None:
    from frametk.frontend.extractor import FeatureExtractor
    from frametk.models.device import choose_device
    from frametk.models.network import Network, Shape, build_network
    from frametk.models.powerset import PowerSet
    from frametk.packing.manifest import read_manifest
    from frametk.packing.packed import open_embedder

    choose_device(config.runtime.device)
    if config.power_set:
        PowerSet(config.power_set.max_speakers, config.power_set.max_overlap)
    if config.start_from:
        read_manifest(config.start_from)
    if config.start_from and not config.identification:
        _check_front_end(config.start_from, config.frontend)
    if config.speaker and config.speaker.from_:
        open_embedder(config.speaker.from_, choose_device("cpu"), config.runtime.trust_code)
    shape = Shape.of(FeatureExtractor(config.frontend), outputs=3)
    for key in ("speaker.model", "osd.model", "events.model", "sond.model"):
        if spec := lookup(config, key):
            _check_arguments(key, spec, parts.find(str(spec.get("_target_")), Network))
            try:
                build_network(spec, shape)
            except (ValueError, RuntimeError, ZeroDivisionError) as error:
                raise UserError(f"{key} cannot be built ({error}). Check its settings.") from error


def check_before_training(config: Config, steps: Mapping[str, PlannedStep]) -> None:
    """With every model trained there is nothing to check, and torch is not imported."""
    if not all(planned.done for planned in steps.values() if planned.step.trains):
        check_networks(config)
