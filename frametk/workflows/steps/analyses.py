"""What the networks made of dev in stage 7, kept unrounded so that stage 8 need not run them on it again.

An analysis goes by the contents of its audio file. So it never stands in for a compressed original, of which stage 7
heard a 16-bit copy.
"""

from pathlib import Path

import numpy as np

from frametk.data.arrays import open_array, save_array
from frametk.diarization.evidence import Evidence
from frametk.diarization.pipeline import Diarizer
from frametk.experiment.fingerprint import content_digest
from frametk.frontend.signal import Signal

_ARRAYS = ("embeddings.npy", "voices.npy", "whitener.npy", "probabilities.npy")


def _folder(store: Path, audio: Path) -> Path:
    return store / "analyses" / content_digest(audio)


def keep_analysis(store: Path, audio: Path, evidence: Evidence, probabilities: np.ndarray) -> None:
    if not evidence.local_speakers:  # which are no plain array
        folder = _folder(store, audio)
        arrays = evidence.embeddings, evidence.voices, evidence.whitener, probabilities
        for name, array in zip(_ARRAYS, arrays, strict=True):
            save_array(folder / name, array)


def analysis(
    store: Path | None, audio: Path, signal: Signal, diarizer: Diarizer
) -> tuple[Evidence, np.ndarray]:
    """Just what `diarizer.analyse(signal)` gives."""
    if not (store and (folder := _folder(store, audio)).is_dir()):
        return diarizer.analyse(signal)
    embeddings, voices, whitener, probabilities = (np.array(open_array(folder / name)) for name in _ARRAYS)
    embedder, sond = diarizer.embedder, diarizer.sond
    evidence = Evidence(
        embeddings, voices, embedder.grid, signal.seconds, whitener, settings=diarizer.analysis
    )
    return sond.with_encoded(evidence, signal, embedder) if sond else evidence, probabilities
