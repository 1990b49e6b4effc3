"""What the training steps share: checking their settings, their starting weights, and the call of the loop."""

import ctypes
import math
import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from frametk.detection.classifier import OVERLAP_LABELS
from frametk.detection.settings import Frames
from frametk.detection.task import frame_criterion
from frametk.diarization.sond.settings import Sond
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.frontend.base import FrontEnd
from frametk.models.network import Network, Shape, build_network, load_network, with_new_head
from frametk.models.sond_base import SondNetwork
from frametk.models.ssl_encoder import SslEncoder
from frametk.models.ssl_network import SslNetwork, on_encoder
from frametk.progress import say
from frametk.speaker.settings import Speaker
from frametk.speaker.task import SpeakerTask
from frametk.training.custom import build_criterion, try_criterion
from frametk.training.encoded import stored_batches
from frametk.training.loop import Summary, Task, Trainer
from frametk.training.optimizer import Optimisation
from frametk.training.settings import Training

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """Otherwise glibc hands each step's activations back to the kernel, which must then clear them again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def check_training(name: str, settings: Training, network: Network) -> None:
    """Refuse a loss, optimiser, schedule or prefix that cannot work, without any data.

    `name` is the section, such as "osd". `network` is the one that would be trained, and is spoilt.
    """
    Optimisation(name, settings, network, network).rehearse()
    if name == "osd" and isinstance(settings, Frames):
        frame_criterion(name, settings, softmax=False, weights=np.ones(len(OVERLAP_LABELS)))
    elif settings.criterion:
        criterion = build_criterion(name, settings.criterion)
        # SOND's classes vary from chunk to chunk. The others' depend on the corpus, so their tasks try it.
        for classes in (2, 4) if name == "sond" else ():
            try_criterion(name, criterion, classes, softmax=True)
    if isinstance(settings, Sond) and not (network.encoder and settings.unfrozen_steps):
        for key in ("frequency_masks", "gain", "colour"):
            if getattr(settings.spec_augment, key, None):
                raise UserError(
                    f"sond.spec_augment.{key} is for features, and this SOND sees none. Remove it."
                )


@dataclass(frozen=True)
class Start:
    network: Network
    is_trained: bool  # as a whole, so that its weights stay unless dev improves
    packed: Path | None = None  # its folder in `start_from`
    lr_share: float = 1.0


def _speech_encoder(network: Network, speaker: Network | None) -> Network | None:
    """A SOND's own, which must be built like the speaker model, whose profiles it is compared with."""
    encoder = network.encoder if isinstance(network, SondNetwork) else None
    if encoder and not (speaker and speaker.spec == network.spec["encoder"]):
        raise UserError(
            "This SOND's speech encoder starts from the speaker model, so speaker.from must be a ResNet with the "
            "settings in speaker.model. Match them, or use sond/model=compact, which takes any embedder."
        )
    return encoder


def new_network(settings: Training, shape: Shape, front_end: FrontEnd | None) -> Network:
    if not isinstance(front_end, SslEncoder):
        return build_network(settings.model, shape)
    # Attention carries a voice across its whole piece, so an embedder's are no longer than what it trains on.
    most_seconds = settings.train.chunk_seconds if isinstance(settings, Speaker) else math.inf
    return on_encoder(settings.model, shape, front_end, most_seconds)


def start(
    job: Job,
    part: str,
    settings: Training,
    shape: Shape,
    outputs: dict[str, Any] | None = None,
    encoder: Network | None = None,
    front_end: FrontEnd | None = None,
) -> Start:
    """The network that a step trains, with the weights that it starts from.

    That is the `part` of the packed model in `start_from`, with a new output layer unless its frames.json has
    these `outputs`. Otherwise it is the config's network: with its published weights if it has any, and with
    the weights of the speaker model `encoder` in a SOND's speech encoder.
    """
    _keep_freed_memory()
    torch.set_num_threads(job.jobs)
    torch.manual_seed(job.config.seed)
    source = job.config.start_from
    if source and ((packed := source / part) / "network.json").is_file():
        say(f"  starting from {packed}")
        network = load_network(packed, torch.device("cpu"), job.config.runtime.trust_code)
        _speech_encoder(network, encoder)
        if has_others := outputs and not outputs.items() <= read_json(packed / "frames.json").items():
            say("  the classes are not the packed model's, so the output layer starts afresh")
            network = with_new_head(network, shape)
        return Start(network, not has_others, packed, job.config.start_from_lr_share)
    if source and part != "sond":
        raise UserError(
            f"start_from: {source} has no {part} network. Give a model from a recipe of this kind."
        )
    if source:
        say(f"  {source} has no SOND, so this one starts afresh")
    network = new_network(settings, shape, front_end)
    if own := _speech_encoder(network, encoder):
        own.load_state_dict(cast(Network, encoder).state_dict())
    return Start(network, network.load_pretrained(getattr(settings, "pretrained_from", None)))


def _encoded_once(job: Job, settings: Training, task: Task, begun: Start) -> AbstractContextManager[None]:
    """Each of a speaker's excerpts has its own speed, room and noise, so it is batches that are stored for it."""
    network, schedule = begun.network, settings.train
    if isinstance(network, SslNetwork) and isinstance(task, SpeakerTask) and not begun.packed:
        samples = sum(voice.total_samples for voice in task.voices) * len(task.speeds)
        count = math.ceil(samples / task.chunk_samples / schedule.batch_size)
        if network.ssl.is_precomputed and 2 * count < schedule.steps * (schedule.accumulation or 1):
            return stored_batches(
                task, network.ssl, count, job.out / "batches", job.config.seed, job.config.runtime
            )
    return nullcontext()


def train(job: Job, settings: Training, task: Task, begun: Start) -> Summary:
    task.starts_trained = begun.is_trained
    trainer = Trainer(task, settings, job.config.runtime, job.config.seed, job.out, begun.lr_share)
    with _encoded_once(job, settings, task, begun):
        summary = trainer.run(job.jobs)
    if isinstance(network := begun.network, SslNetwork):
        shares = zip(network.ssl.layers, network.mix.softmax(dim=0).tolist(), strict=True)
        say(f"  the mix: {', '.join(f'layer {layer} {share:.0%}' for layer, share in shares)}")
    return summary
