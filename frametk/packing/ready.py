"""The two models that need no training: `pretrained`, from the Hugging Face hub, and `builtin`, in the package.

Finding their files needs no torch, so that a recipe plans quickly.
"""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from frametk.detection.settings import Frames
from frametk.errors import UserError
from frametk.files import file_digest, replacing
from frametk.parts import canonical
from frametk.speaker.settings import Speaker

if TYPE_CHECKING:
    import torch

    from frametk.packing.packed import PackedModel

BUILTIN = Path(__file__).with_name("builtin")
EMBEDDER_VARIABLE = "FRAMETK_EMBEDDER"
_SECOND_DETECTOR = Path(__file__).with_name("second_detector")
_RECIPE = Path(__file__).with_name("pretrained.py")


class PretrainedFiles(NamedTuple):
    detector: Path
    embedder: Path

    @classmethod
    def fetch(cls, embedder: str | os.PathLike[str] | None = None) -> "PretrainedFiles":
        from frametk.models import hub

        local = _local_embedder(embedder) or hub.fetch(
            hub.CAMPPLUS, f"it as --embedder FILE or in {EMBEDDER_VARIABLE}"
        )
        return cls(hub.fetch(hub.SEGMENTATION, "this machine a copy of that one's Hugging Face cache"), local)

    def assemble(self, device: "torch.device") -> "PackedModel":
        from frametk.packing.pretrained import assemble

        return assemble(self.detector, self.embedder, _SECOND_DETECTOR, device)


def _local_embedder(given: str | os.PathLike[str] | None = None) -> Path | None:
    if not (path := given or os.environ.get(EMBEDDER_VARIABLE)):
        return None
    if not Path(path).is_file():
        raise UserError(
            f"{'The embedder' if given else EMBEDDER_VARIABLE} is {path}, which is no file. Check the path."
        )
    return Path(path)


def pretrained_digest(embedder: str | os.PathLike[str] | None = None) -> str:
    """Of its weights and settings. The hub's files are pinned, so they need not be fetched or read."""
    from frametk.models import hub

    local = _local_embedder(embedder)
    own = map(file_digest, (_SECOND_DETECTOR / "frames/weights.safetensors", _RECIPE))
    digests = hub.SEGMENTATION.sha256, file_digest(local) if local else hub.CAMPPLUS.sha256, *own
    return hashlib.sha256(str(digests).encode()).hexdigest()


def folder_of(name: str) -> Path:
    """A ready model as a packed folder, for a recipe. That of `pretrained` is made once, in the hub's cache."""
    if name == "builtin":
        return BUILTIN
    from filelock import FileLock
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("frametk", "pretrained") / pretrained_digest()[:12]
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            import torch

            with replacing(folder) as draft:
                PretrainedFiles.fetch().assemble(torch.device("cpu")).save(draft)
    return folder


def hub_embedder(name: str) -> Path:
    """The file that `speaker.hub` names."""
    from frametk.models import hub

    file = hub.named(name)
    local = _local_embedder() if file == hub.CAMPPLUS else None
    return local or hub.fetch(file, "it in speaker.from, or use speaker.from=builtin")


def fetch_for(speaker: Speaker | None, frames: Frames | None) -> None:
    """What a recipe with these sections takes from the hub, so that a failure comes before any other work."""
    if speaker and speaker.hub and not speaker.from_:
        hub_embedder(speaker.hub)
    if frames and canonical(frames.model["_target_"]) == "segmentation":
        from frametk.detection.segmentation_weights import find_onnx_file

        find_onnx_file(frames.model["repository"], frames.pretrained_from)
