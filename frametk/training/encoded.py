"""Running a frozen encoder once, before training: over whole recordings, or over augmented batches."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from frametk.data.arrays import open_array, save_array, write_blocks
from frametk.errors import UserError
from frametk.frontend.signal import Rows
from frametk.models.device import choose_device
from frametk.models.ssl_encoder import SslEncoder
from frametk.progress import say, track
from frametk.runtime import Runtime
from frametk.training.loop import Batch, Task, compute_dtype

_MOST_DISK_SHARE = 0.8  # of what is free


def require_room(encoder: SslEncoder, seconds: float, folder: Path) -> None:
    needed, free = (
        2 * encoder.size * encoder.grid.frames_in(seconds) / 1e9,
        shutil.disk_usage(folder).free / 1e9,
    )
    cost = f"{needed:.1f} GB for layers {', '.join(map(str, encoder.layers))} of {seconds / 3600:.1f} h"
    if needed > _MOST_DISK_SHARE * free:
        raise UserError(
            f"The encoder's features need {cost}, and {folder} has {free:.1f} GB free. List fewer in "
            "frontend.layers, or store none with frontend.precompute=false."
        )
    say(f"  storing {cost}")


@torch.no_grad()
def _encoded(encoder: SslEncoder, samples: Tensor, runtime: Runtime) -> np.ndarray:
    device = choose_device(runtime.device)
    is_reduced = compute_dtype(device, runtime.precision) == torch.bfloat16
    with torch.autocast(device.type, torch.bfloat16, enabled=is_reduced):
        return encoder.to(device).extract_batch(samples.to(device)).half().cpu().numpy()


def store_recording(encoder: SslEncoder, samples: Rows, path: Path, runtime: Runtime) -> None:
    """(frames, size), a piece at a time."""
    pieces = encoder.pieces(len(samples))
    blocks = (_encoded(encoder, samples[heard][None], runtime)[0, kept] for heard, kept in pieces)
    write_blocks(path, (encoder.frames_in(len(samples)), encoder.size), np.float16, blocks)


@contextmanager
def stored_batches(
    task: Task, encoder: SslEncoder, count: int, folder: Path, seed: int, runtime: Runtime
) -> Iterator[None]:
    """Meanwhile the task draws from that many batches, each augmented and encoded once."""
    batches, fresh = list[Batch](), task.batch

    def stored(rng: np.random.Generator) -> Batch:
        number = rng.integers(count)
        return batches[number] | {"inputs": torch.tensor(open_array(folder / f"{number}.npy"))}

    try:
        for number in track(range(count), "Encoding batches", count):
            batches.append(fresh(np.random.default_rng([seed, number])))
            samples = batches[-1].pop("inputs")
            if not number:
                shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
                require_room(encoder, count * samples.numel() / encoder.sample_rate, folder.parent)
            save_array(folder / f"{number}.npy", _encoded(encoder, samples, runtime))
        task.batch = stored  # type: ignore[method-assign]
        yield
    finally:
        task.batch = fresh  # type: ignore[method-assign]
        shutil.rmtree(folder, ignore_errors=True)
