"""What a SincNet's filters have learned, and how much each of them hears."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frametk.models.sinc import SincConv1d
from frametk.speaker.embedder import Embedder, NetworkEmbedder, embed_excerpts, unit

_DEAD_BELOW_MEDIAN_DB = 35.0  # about where only the window's leakage is left
_DUPLICATE_COSINE = 0.995  # of two filters' taps; neighbours start below this
_RESPONSE_POINTS = 512


def _responses(taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the filters' magnitudes, each scaled to a peak of 1, and those peaks."""
    finer = -(-taps.shape[1] // _RESPONSE_POINTS)
    magnitudes = np.abs(np.fft.rfft(taps, 2 * _RESPONSE_POINTS * finer))
    peaks = magnitudes.max(axis=1)
    return (magnitudes / peaks[:, None]).sum(axis=0)[::finer], peaks


def _output_powers(embedder: Embedder, bank: SincConv1d, excerpts: Sequence[np.ndarray]) -> np.ndarray:
    powers: list[Tensor] = []
    with bank.register_forward_hook(
        lambda _, __, output: powers.append(output.float().square().mean(dim=(0, 1)))
    ):
        embed_excerpts(embedder, excerpts)
    return torch.stack(powers).mean(dim=0).cpu().numpy()


@torch.no_grad()
def inspect_filters(embedder: Embedder, excerpts: Sequence[np.ndarray]) -> dict[str, Any] | None:
    """None unless the embedder has sinc filters. `excerpts` are speech of one length."""
    layers = embedder.network.modules() if isinstance(embedder, NetworkEmbedder) else ()
    if not (bank := next((layer for layer in layers if isinstance(layer, SincConv1d)), None)):
        return None
    start, learned = bank.starting_cutoffs_hertz(), bank.cutoffs_hertz()
    taps = bank.taps().cpu().numpy()
    response, gains = _responses(taps)
    levels_db = 10 * np.log10(_output_powers(embedder, bank, excerpts) / gains**2 + 1e-30)
    activity_db = levels_db - np.median(levels_db)
    return {
        "nyquist_hertz": bank.tap_rate / 2,
        "start_hertz": torch.stack(start, dim=1).tolist(),
        "learned_hertz": torch.stack(learned, dim=1).tolist(),
        "start_response": _responses(bank.taps_of(*start).numpy())[0].tolist(),
        "learned_response": response.tolist(),
        "activity_db": activity_db.tolist(),
        "dead": np.flatnonzero(activity_db < -_DEAD_BELOW_MEDIAN_DB).tolist(),
        "duplicates": np.argwhere(np.triu(unit(taps) @ unit(taps).T, k=1) > _DUPLICATE_COSINE).tolist(),
    }
