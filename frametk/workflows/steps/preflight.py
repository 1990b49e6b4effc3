"""The checks that need torch, and the fetching of pretrained models. Both come before stage 0."""

import inspect
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError

from frametk import parts
from frametk.detection.settings import Frames
from frametk.errors import UserError
from frametk.experiment.schema import as_plain, flatten
from frametk.files import read_json
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.device import choose_device
from frametk.models.frame_model import FrameModel
from frametk.models.network import Network, Shape, build_network
from frametk.models.powerset import PowerSet
from frametk.models.sond_base import SondNetwork
from frametk.packing.manifest import read_manifest
from frametk.packing.packed import open_embedder
from frametk.packing.ready import fetch_for
from frametk.parts import Spec
from frametk.settings import Config
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.settings import Speaker
from frametk.training import processes
from frametk.validation import checked, unknown_setting


def _check_arguments(key: str, spec: Spec, part: type) -> None:
    """Against the class's signature. Which arguments frametk adds depends on the part, so none is missed here."""
    try:
        signature = inspect.signature(part, eval_str=True)
    except NameError:  # of a type that is imported only for type checkers
        signature = inspect.signature(part)
    takes_any = any(own.kind is own.VAR_KEYWORD for own in signature.parameters.values())
    for name, value in parts.arguments(spec).items():
        if name not in signature.parameters:
            if not takes_any:
                raise unknown_setting(f"{key}.{name}", (f"{key}.{own}" for own in signature.parameters))
        elif not isinstance(hint := signature.parameters[name].annotation, str) and not isinstance(
            value, dict
        ):
            with suppress(PydanticUserError):  # no annotation, or a type that YAML cannot hold
                checked(value, hint, f"{key}.{name}")


def _check_parts(tree: Any, key: str) -> None:
    if isinstance(tree, dict):
        if "_target_" in tree:
            _check_arguments(
                key, tree, parts.find(tree["_target_"], Network if key.endswith(".model") else object)
            )
        for name, value in tree.items():
            _check_parts(value, f"{key}.{name}".lstrip("."))


def check_common(config: Config) -> None:
    runtime = config.runtime
    choose_device(runtime.device)
    if runtime.processes > 1:
        processes.check_device(runtime.device, runtime.processes)
    if runtime.executor == "slurm" and not shutil.which("srun"):
        raise UserError("runtime.executor=slurm needs Slurm's commands on the PATH. Run on a login node.")
    _check_parts(as_plain(config), "")
    if config.start_from:
        read_manifest(config.start_from)


def _network(config: Config, key: str, spec: Spec) -> Network:
    if "_target_" not in spec:
        raise UserError(f"{key}._target_ needs a value. Set it in the model's YAML.")
    for name, value in flatten(spec).items() if "." not in spec["_target_"] else ():
        if any(
            isinstance(own, int | float) and own < 0
            for own in (value if isinstance(value, list) else [value])
        ):
            raise UserError(f"{key}.{name} is {value}, but must not be negative.")
    try:
        return build_network(spec, Shape.of(FeatureExtractor(config.frontend), outputs=3))
    except (ValueError, TypeError, RuntimeError, ZeroDivisionError) as error:
        raise UserError(f"{key} cannot be built ({error}). Check its settings.") from error


def _trained(config: Config, key: str, settings: Speaker | Frames) -> Network:
    """The network of a section that trains on chunks, which must be long enough to give an output."""
    network, extractor = _network(config, f"{key}.model", settings.model), FeatureExtractor(config.frontend)
    seconds = FrameModel(network, extractor, 1.0).shortest_samples / extractor.sample_rate
    if settings.train.chunk_seconds < seconds and not config.start_from:
        raise UserError(f"{key}.train.chunk_seconds must be at least {seconds:g} for this network.")
    return network


def _require_part(packed: Path, part: str) -> None:
    if not (packed / part / "network.json").is_file():
        raise UserError(
            f"start_from: {packed} has no {part} network. Give a model from a recipe of this kind."
        )


def _check_cmvn(config: Config) -> None:
    FeatureExtractor(config.frontend, Cmvn.load(config.cmvn_file) if config.cmvn_file else None)


def check_embedder(config: Config, speaker: Speaker) -> None:
    _trained(config, "speaker", speaker)
    if speaker.from_:
        open_embedder(speaker.from_, choose_device("cpu"), config.runtime.trust_code)
    elif config.start_from and not speaker.hub:
        _require_part(config.start_from, "speaker")
    if not speaker.is_given:
        _check_cmvn(config)


def check_detector(config: Config, key: str, settings: Frames) -> None:
    network = _trained(config, key, settings)
    if packed := config.start_from:
        _require_part(packed, "frames")
        stored, own = flatten(read_json(packed / "frontend.json")), flatten(as_plain(config.frontend))
        if changes := [
            f"frontend.{name}={value}" for name, value in stored.items() if own.get(name) != value
        ]:
            raise UserError(f"start_from: {packed} was trained on other features. Add {' '.join(changes)}.")
    elif type(network).load_pretrained is Network.load_pretrained:
        network.load_pretrained(settings.pretrained_from)  # refuses a file that it has no use for
    _check_cmvn(config)


def check_sond(config: Any) -> None:
    """A SOND with its own speech encoder starts that from the speaker model, so the two must be alike."""
    PowerSet(config.power_set.max_speakers, config.power_set.max_overlap)
    if not config.sond:
        return
    spec, speaker = config.sond.model, config.speaker
    if config.start_from and (config.start_from / "sond").is_dir():
        spec = parts.with_canonical_names(read_json(config.start_from / "sond" / "network.json")["spec"])
        sizes = {key: spec[key] for key, own in vars(config.power_set).items() if spec.get(key, own) != own}
        if changes := " ".join(f"power_set.{key}={size}" for key, size in sizes.items()):
            raise UserError(
                f"start_from: {config.start_from} has a SOND for another power set. Add {changes}."
            )
    elif not isinstance(_network(config, "sond.model", spec), SondNetwork):
        raise UserError(
            f"sond.model._target_ is '{spec['_target_']}', which is no SOND. Use sond/model=compact."
        )
    if "encoder" not in spec or not speaker.is_given:
        return
    given = speaker.from_ and open_embedder(speaker.from_, choose_device("cpu"), config.runtime.trust_code)
    if isinstance(given, NetworkEmbedder) and given.network.spec == spec["encoder"]:
        return
    remedy = (
        "Leave out speaker.from, or use sond=null."
        if config.start_from and (config.start_from / "sond").is_dir()
        else "Use sond/model=compact, which takes any embedder. Or train that speaker model here: "
        + " ".join(
            f"{key}=null"
            for key, own in (
                ("start_from", config.start_from),
                ("speaker.from", speaker.from_),
                ("speaker.hub", speaker.hub),
            )
            if own
        )
        + " mix=simulated" * (not config.voices)
    )
    raise UserError(
        f"This SOND's speech encoder starts from a speaker model of the same shape, and {speaker.from_ or speaker.hub} "
        f"is not one. {remedy}"
    )


def fetch(config: Config, coming: Collection[str], speaker: Speaker | None, frames: Frames | None) -> None:
    """Only for the steps that are about to run, so that a trained experiment works offline."""
    needs_weights = "frames" in coming and not config.start_from
    fetch_for(speaker if "speaker" in coming else None, frames if needs_weights else None)
