"""Pretrained weights from the Hugging Face hub."""

from pathlib import Path

import huggingface_hub

from frametk.errors import UserError


def fetch(repository: str, file: str, otherwise: str) -> Path:
    """The file in the hub's local cache. `otherwise` says what to give in its place."""
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot fetch '{repository}' from the Hugging Face hub ({type(error).__name__}). Download its "
            f"{file} elsewhere, and give {otherwise}."
        ) from error
