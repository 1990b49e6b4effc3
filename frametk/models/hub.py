"""Pretrained weights from the Hugging Face hub. They are fetched once, and then need no network."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import logging

from frametk.errors import UserError
from frametk.files import file_digest

_PATIENCE_SECONDS = 5.0  # for a hub that has not answered yet
_PAUSES_SECONDS = (0.3, 1.0, 2.0)  # between attempts
_PASSING_CLIENT_ERRORS = (408, 429)


class HubFile(NamedTuple):
    repository: str
    name: str
    revision: str | None = None
    sha256: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}/{self.name}"


SEGMENTATION = HubFile(
    "onnx-community/pyannote-segmentation-3.0",
    "onnx/model.onnx",
    "733a93b6473d019a773298e08cefa686894b1854",
    "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
)
CAMPPLUS = HubFile(
    "csukuangfj/speaker-embedding-models",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)
# The weights of speech encoders, whose configs come from the same revision.
ENCODERS = (
    HubFile(
        "microsoft/wavlm-base-plus",
        "pytorch_model.bin",
        "4c66d4806a428f2e922ccfa1a962776e232d487b",
        "3bb273a6ace99408b50cfc81afdbb7ef2de02da2eab0234e18db608ce692fe51",
    ),
    HubFile(
        "facebook/wav2vec2-base-960h",
        "model.safetensors",
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        "8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a",
    ),
    HubFile(
        "openai/whisper-tiny",
        "model.safetensors",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
)


class NotFetched(UserError):
    def __init__(self, file: HubFile, reason: str, otherwise: str) -> None:
        url = huggingface_hub.hf_hub_url(file.repository, file.name, revision=file.revision)
        super().__init__(f"Cannot fetch {url} ({reason}). Download it elsewhere, and give {otherwise}.")
        self.reason = reason


def named(name: str) -> HubFile:
    """The file at owner/repository/path, pinned if it is one that frametk knows."""
    if name.count("/") < 2:
        raise UserError(f"'{name}' names no file on the Hugging Face hub. Write owner/repository/file.onnx.")
    owner, repository, path = name.split("/", 2)
    pinned = {str(file): file for file in (SEGMENTATION, CAMPPLUS)}
    return pinned.get(name, HubFile(f"{owner}/{repository}", path))


def _is_whole(file: HubFile, path: str) -> bool:
    return not file.sha256 or file_digest(path) == file.sha256


@contextmanager
def _quietly() -> Iterator[None]:
    """The library logs two lines for each dropped connection, and what comes of them is said once, here."""
    level = logging.get_verbosity()
    if level == logging.WARNING:  # any other is the user's choice
        logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(level)


@_quietly()
def fetch(file: HubFile, otherwise: str) -> Path:
    """The file in the hub's local cache. `otherwise` tells the user what to give in its place."""
    try:
        cached = huggingface_hub.try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    except HFValidationError as error:
        raise UserError(f"'{file.repository}' cannot name a repository on the hub. Correct it.") from error
    if isinstance(cached, str):
        if _is_whole(file, cached):
            return Path(cached)
        Path(cached).resolve().unlink()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for pause in (*_PAUSES_SECONDS, None):
        try:
            # The library's download would wait minutes for a hub that is not there.
            url = huggingface_hub.hf_hub_url(file.repository, file.name, revision=file.revision)
            huggingface_hub.get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS)
            deadline = float("inf")
            path = huggingface_hub.hf_hub_download(file.repository, file.name, revision=file.revision)
            break
        except Exception as error:  # its HTTP client's errors have no other class in common with its own
            status = getattr(getattr(error, "response", None), "status_code", 0)
            is_offline = huggingface_hub.is_offline_mode()
            is_final = is_offline or (status // 100 == 4 and status not in _PASSING_CLIENT_ERRORS)
            if is_final or pause is None or time.monotonic() + pause > deadline:
                reason = (
                    f"status {status}" if status else getattr(error, "strerror", None) or type(error).__name__
                )
                raise NotFetched(
                    file, "HF_HUB_OFFLINE is set" if is_offline else reason, otherwise
                ) from error
            time.sleep(pause)
    if not _is_whole(file, path):
        Path(path).resolve().unlink()
        raise NotFetched(file, "what came has the wrong checksum", otherwise)
    return Path(path)


def fetch_any(repository: str, names: Sequence[str], revision: str | None, otherwise: str) -> Path:
    """The first of these files that the repository has. Without a revision, one of `ENCODERS` is pinned."""
    files = [HubFile(repository, name, revision) for name in names]
    for pin in (pin for pin in ENCODERS if pin.repository == repository and not revision):
        files = [pin] if pin.name in names else [file._replace(revision=pin.revision) for file in files]
    try:
        return fetch(files[0], otherwise)
    except NotFetched:
        for file in files[1:]:
            with suppress(NotFetched):
                return fetch(file, otherwise)
        raise
