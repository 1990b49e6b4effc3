"""The checks that need torch, and the fetching of pretrained models. Both come before stage 0."""

import inspect
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from pydantic import PydanticUserError

from frametk import parts
from frametk.detection.settings import Frames
from frametk.errors import UserError
from frametk.experiment.executors import require_slurm
from frametk.experiment.planning import listed
from frametk.experiment.schema import as_plain, lookup
from frametk.files import read_json
from frametk.frontend.base import FrontEnd
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import PartSettings, as_dict, is_ssl, waveform_at
from frametk.frontend.streaming import StreamingExtractor
from frametk.models.device import choose_device
from frametk.models.frame_model import FrameModel
from frametk.models.network import Network, Shape, load_network
from frametk.models.sond_base import SondNetwork
from frametk.packing.manifest import read_manifest
from frametk.packing.packed import open_embedder
from frametk.packing.ready import fetch_for
from frametk.parts import Spec
from frametk.progress import say
from frametk.settings import Config
from frametk.speaker.embedder import Embedder, NetworkEmbedder
from frametk.speaker.settings import Speaker
from frametk.training import processes
from frametk.training.settings import Training
from frametk.validation import checked, unknown_setting
from frametk.workflows.common import frontend_key
from frametk.workflows.steps.training import check_training, new_network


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
    if not isinstance(tree, dict):
        return
    if "_target_" in tree:
        try:
            base = Network if key.endswith(".model") else FrontEnd if key.endswith("frontend") else object
            part = parts.find(tree["_target_"], base)
        except UserError as error:
            raise UserError(f"{key}: {error}") from error
        _check_arguments(key, tree, part)
    for name, value in tree.items():
        _check_parts(value, f"{key}.{name}".lstrip("."))


def _check_frontend_is_used(config: Config) -> None:
    models = {name: own for name in ("osd", "events", "speaker") if (own := getattr(config, name, None))}
    unused = [own.frontend or getattr(own, "is_given", False) for own in models.values()]
    is_on_samples = [own.frontend == waveform_at(config.frontend.sample_rate) for own in models.values()]
    if config.start_from and is_ssl(config.frontend):  # which stands for the packed model's encoder
        return
    if isinstance(config.frontend, PartSettings) and all(unused) and any(is_on_samples):
        raise UserError(
            f"No model here would use the front end {config.frontend['_target_']}. Choose a network on features, "
            f"as with {list(models)[is_on_samples.index(True)]}/model=convnet."
        )


def _extractor(config: Config, section: str) -> FeatureExtractor:
    """A model's, tried on noise and then silence, whole and in pieces."""
    key = frontend_key(config, section)
    samples = np.random.default_rng(0).normal(0, 0.1, 3 * lookup(config, key).sample_rate).astype(np.float32)
    samples[len(samples) // 2 :] = 0
    try:
        extractor = FeatureExtractor(lookup(config, key))
        if is_ssl(extractor.settings):
            return extractor
        whole, stream = extractor(samples), StreamingExtractor(extractor)
        pieces = torch.cat([*map(stream.accept, np.array_split(samples, 3)), stream.finish()])
    except (ValueError, TypeError, RuntimeError, ZeroDivisionError, AttributeError) as error:
        raise UserError(f"{key} cannot run ({error}). Check its settings and its code.") from error
    if not extractor.front_end.reach_samples and not pieces.allclose(whole, 1e-2, 1e-2 * whole.std().item()):
        raise UserError(
            f"The frames of {type(extractor.front_end).__name__} depend on more than their own samples, so they "
            "would differ between training and use. State how far they look in reach_samples."
        )
    return extractor.with_cmvn(Cmvn.load(config.cmvn_file) if config.cmvn_file else None)


def check_common(config: Config) -> None:
    runtime = config.runtime
    choose_device(runtime.device)
    if runtime.processes > 1:
        processes.check_device(runtime.device, runtime.processes)
    require_slurm(runtime)
    _check_parts(as_plain(config), "")
    if config.start_from:
        read_manifest(config.start_from)
        if (config.start_from / "second_detector").is_dir():
            say("start_from: this model's second detector is left out. Only its main one is fine-tuned.")
    _check_frontend_is_used(config)


def _new_network(key: str, settings: Training, extractor: FeatureExtractor) -> Network:
    if "_target_" not in (spec := settings.model):
        raise UserError(f"{key}._target_ needs a value. Set it in the model's YAML.")
    is_ours = "." not in spec["_target_"]
    for name, value in parts.arguments(spec).items():
        if is_ours and any(isinstance(own, int | float) and own < 0 for own in listed(value)):
            raise UserError(f"{key}.{name} is {value}, but must not be negative.")
    try:
        return new_network(settings, Shape.of(extractor, outputs=3), extractor.front_end)
    except (ValueError, TypeError, RuntimeError, ZeroDivisionError) as error:
        raise UserError(f"{key} cannot be built ({error}). Check its settings.") from error


def _has_ssl(config: Config, section: str) -> bool:
    """Such a model is checked by `fetch`, since that takes its encoder."""
    return is_ssl(lookup(config, frontend_key(config, section)))


def _network(config: Config, key: str, part: str, settings: Training) -> Network:
    """The one that a section would train: the `part` of `start_from`, or else its own. A SOND may start afresh."""
    packed = config.start_from
    if packed and (packed / part / "network.json").is_file():
        network = load_network(packed / part, choose_device("cpu"), config.runtime.trust_code)
    elif packed and part != "sond":
        raise UserError(
            f"start_from: {packed} has no {part} network. Give a model from a recipe of this kind."
        )
    elif part == "sond" and _has_ssl(config, "speaker"):
        network = _new_network(
            "sond.model", settings, FeatureExtractor(waveform_at(config.frontend.sample_rate))
        )
    else:
        network = _new_network(
            f"{key}.model", settings, _extractor(config, "speaker" if part == "sond" else key)
        )
    if isinstance(network, SondNetwork) != (part == "sond"):
        raise UserError(
            f"{key}.model cannot be a {type(network).__name__}. Choose another, with {key}/model=NAME."
        )
    return network


def _check_frame_model(config: Config, key: str, part: str, settings: Training) -> Network:
    network = _network(config, key, part, settings)
    if config.start_from and part == "speaker":  # which keeps its front end
        extractor = FeatureExtractor.load(config.start_from / part, config.runtime.trust_code)
    else:
        extractor = _extractor(config, key)
    seconds = FrameModel(network, extractor, 1.0).shortest_samples / extractor.sample_rate
    if settings.train.chunk_seconds < seconds:
        raise UserError(f"{key}.train.chunk_seconds must be at least {seconds:g} for this network.")
    check_training(key, settings, network)
    return network


def _given_embedder(config: Config, speaker: Speaker) -> Embedder | None:
    path = speaker.from_
    return open_embedder(path, choose_device("cpu"), config.runtime.trust_code) if path else None


def check_embedder(config: Config, speaker: Speaker) -> None:
    if speaker.is_given:
        _given_embedder(config, speaker)
    elif not _has_ssl(config, "speaker"):
        _check_frame_model(config, "speaker", "speaker", speaker)


def check_detector(config: Config, key: str, settings: Frames) -> None:
    if _has_ssl(config, key):
        return
    if packed := config.start_from:
        _network(config, key, "frames", settings)  # first, since a model of another kind has no frontend.json
        name = frontend_key(config, key)
        stored, own = read_json(packed / "frontend.json"), as_dict(lookup(config, name))
        if stored.get("_target_") != own.get("_target_"):
            raise UserError(
                f"start_from: {packed} was trained on the front end {stored.get('_target_') or stored['kind']}. "
                f"Choose that, with {name.replace('.', '/')}=NAME."
            )
        if own.get("_target_") == "waveform" and own["sample_rate"] == config.frontend.sample_rate:
            name = "frontend"  # which gave it its rate
        if changes := [f"{name}.{each}={value}" for each, value in stored.items() if own.get(each) != value]:
            raise UserError(f"start_from: {packed} was trained on other features. Add {' '.join(changes)}.")
    network = _check_frame_model(config, key, "frames", settings)
    if not packed and type(network).load_pretrained is Network.load_pretrained:
        network.load_pretrained(settings.pretrained_from)  # refuses a file that it has no use for


def check_sond(config: Any) -> None:
    """A SOND with its own speech encoder starts that from the speaker model, so the two must be alike."""
    speaker, network = config.speaker, _network(config, "sond", "sond", config.sond)
    check_training("sond", config.sond, network)
    sizes = {key: network.spec.get(key, own) for key, own in vars(config.power_set).items()}
    if sizes != vars(config.power_set):
        changes = " ".join(f"power_set.{key}={size}" for key, size in sizes.items())
        raise UserError(f"This SOND is built for another power set. Add {changes}.")
    if network.encoder and not speaker.is_given and _has_ssl(config, "speaker"):
        raise UserError("This SOND's speech encoder cannot start from frontend=ssl. Use sond/model=compact.")
    if not network.encoder or not speaker.is_given:
        return
    given = _given_embedder(config, speaker)
    if isinstance(given, NetworkEmbedder) and given.network.spec == network.spec["encoder"]:
        return
    if config.start_from and (config.start_from / "sond").is_dir():
        remedy = "Set speaker.from=null, for the one that it was trained with."
    else:
        sources = {"start_from": config.start_from, "speaker.from": speaker.from_, "speaker.hub": speaker.hub}
        changes = " ".join(f"{key}=null" for key in sources if sources[key]) + " mix=simulated" * (
            not config.voices
        )
        remedy = f"Use sond/model=compact, which takes any embedder. Or train the speaker model here, with {changes}"
    raise UserError(
        "This SOND's speech encoder starts from a speaker model of the same shape, and "
        f"{speaker.from_ or speaker.hub} is not one. {remedy}"
    )


def fetch(config: Config, coming: Collection[str], speaker: Speaker | None, frames: Frames | None) -> None:
    """Only for the steps that are about to run, so that a trained experiment works offline."""
    detector = "events" if getattr(config, "events", None) else "osd"
    trained = None if speaker and speaker.is_given else speaker
    for key, part, settings in (("speaker", "speaker", trained), (detector, "frames", frames)):
        if settings and part in coming and _has_ssl(config, key):
            _check_frame_model(config, key, part, settings)
    needs_weights = "frames" in coming and not config.start_from
    fetch_for(speaker if "speaker" in coming else None, frames if needs_weights else None)
