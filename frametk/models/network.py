"""What every network declares, and how one is built from its config, saved and loaded."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from frametk import parts
from frametk.errors import UserError
from frametk.files import read_json, write_json
from frametk.frontend.extractor import FeatureExtractor
from frametk.parts import Spec

Module = TypeVar("Module", bound=nn.Module)


@dataclass(frozen=True)
class Shape:
    """What the data decides about a network. A frame of features is `planes` vectors of `bins` values."""

    sample_rate: int
    planes: int
    bins: int
    outputs: int = 0  # classes, for a network that does not choose its own size

    @classmethod
    def of(cls, extractor: FeatureExtractor, outputs: int = 0) -> "Shape":
        planes = extractor.front_end.planes
        return cls(extractor.sample_rate, planes, extractor.size // planes, outputs)


class Network(nn.Module):
    """Maps (batch, frames, features), or (batch, samples), to (batch, output frames, outputs).

    Output j is centred on input `j * stride + offset`. All label and event times derive from that.
    `forward` also takes each row's true length when a batch is padded, and padding must not change a result.
    """

    takes_waveform = False
    stride = 1
    offset = 0.0
    shortest_input = 1
    reach = math.inf  # the inputs on each side that an output mostly depends on
    lr_shares: Mapping[str, float] = {}  # of its pretrained parts, unless `optim.lr_shares` names them
    spec: Spec

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.outputs = shape.outputs

    def output_frames(self, inputs: int) -> int:
        return -(-inputs // self.stride)

    def load_pretrained(self, local: Path | None) -> bool:
        """Load the published weights, from `local` if it is given, and say whether the network has any."""
        if local:
            raise UserError(
                f"{type(self).__name__} has no published weights to load. Add osd/model=pretrained."
            )
        return False

    def forward(self, inputs: Tensor, lengths: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def pooled(self, inputs: Tensor) -> Tensor:
        """(batch, outputs): a speaker network's embedding of each whole row."""
        return self(inputs).float().mean(dim=1)


def build_network(spec: Spec, shape: Shape) -> Network:
    network = parts.build(spec, Network, shape)
    network.spec = parts.with_canonical_names(spec)
    return network


def with_new_head(network: Network, shape: Shape) -> Network:
    """The same network for other classes. Output layers are called `head`."""
    changed = build_network(network.spec, shape)
    kept = {name: value for name, value in network.state_dict().items() if "head" not in name}
    changed.load_state_dict(changed.state_dict() | kept)
    return changed


def place(module: Module, device: torch.device) -> Module:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def save_network(network: Network, folder: Path) -> None:
    write_json(folder / "network.json", {"spec": network.spec, "shape": dataclasses.asdict(network.shape)})
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    (folder / "weights.safetensors").write_bytes(safetensors.torch.save(weights))


def load_network(folder: Path, device: torch.device, trust_code: bool) -> Network:
    stored = read_json(folder / "network.json")
    parts.require_trust(stored["spec"], folder, trust_code)
    network = build_network(stored["spec"], Shape(**stored["shape"]))
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / "weights.safetensors"))
    except (safetensors.SafetensorError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"{folder / 'weights.safetensors'} is damaged ({reason}). Copy or pack it again."
        ) from error
    return place(network, device).eval()
