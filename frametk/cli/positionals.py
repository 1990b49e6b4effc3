"""Telling MODEL from AUDIO. In doubt a command stops, since the wrong model would give plausible results."""

import argparse
import os
from contextlib import suppress
from pathlib import Path

from frametk.audio import audio_info, is_audio
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.packing.names import READY_MODELS, is_packed

_MODELS = f"MODEL is a packed folder such as exp/default/model, or {' or '.join(READY_MODELS)}"
_ONNX_START = b"\x08"  # the tag of its first field, ir_version
_WEIGHTS = (
    "frames/weights.safetensors",
    "profiles.safetensors",
)  # of a packed folder that lost its model.json


def _file_is_model(path: Path) -> bool:
    if is_audio(path) or not path.is_file():  # looking into a pipe would use it up
        return False
    with path.open("rb") as file:
        if path.suffix.lower() == ".onnx" or file.read(1) == _ONNX_START:
            return True
    with suppress(UserError):
        audio_info(path)
        return False
    raise UserError(f"{path} is neither audio nor a model. {_MODELS}.")


def _has_weights(folder: Path) -> bool:
    return any((folder / weights).exists() for weights in _WEIGHTS)


def as_model(text: str) -> str:
    """A damaged model in a folder called `builtin` is reported, not replaced by the ready one."""
    return f"./{text}" if text in READY_MODELS and _has_weights(Path(text)) else text


def _folder_is_model(path: Path, may_be_onnx: bool) -> bool:
    if _has_weights(path):
        return True
    if (path / "experiment.json").exists():
        raise UserError(f"{path} is an experiment. Its model, which stage 10 packs, is {path / 'model'}.")
    if may_be_onnx and any(path.rglob("*.onnx")):  # as published, perhaps with examples of speech
        return True
    if any(map(is_audio, walk_files(path))):
        return False
    raise UserError(f"{path} holds no audio, and no model.json. {_MODELS}.")


def _is_model(text: str, may_be_onnx: bool) -> bool:
    path = Path(text)
    if text in READY_MODELS or is_packed(path):
        return True
    if path.is_dir():
        return _folder_is_model(path, may_be_onnx)
    if not (os.path.lexists(path) or is_audio(path) or text == "-"):
        raise UserError(f"{path} does not exist. Check the path. {_MODELS}.")
    return _file_is_model(path)


def split_positionals(args: argparse.Namespace, takes_onnx: bool = False) -> None:
    """Sets `model`, as typed or else None, and `audio`."""
    words, args.model = args.paths, None
    if words and _is_model(words[0], takes_onnx and len(words) > 1):
        args.model, words = as_model(words[0]), words[1:]
    for word in words:
        if is_packed(Path(word)) or (word in READY_MODELS and not Path(word).exists()):
            args.refuse(f"{word} is a model. Give one, and before the audio")
    args.audio = list(map(Path, words))
    if not (words or getattr(args, "stream", False)):
        is_folder_too = args.model in READY_MODELS and Path(args.model).is_dir()
        args.refuse(
            f"{args.model} names a model, so give AUDIO too"
            + f"; the folder is ./{args.model}" * is_folder_too
            if args.model
            else "give AUDIO: files or folders"
        )
