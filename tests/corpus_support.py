"""Small made-up meetings, a local server, and running a recipe's stages in this process."""

import contextlib
import functools
import http.server
import threading
import zlib

import numpy as np
import soundfile
from support import RATE, copy_recipe, run_stages

from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn

SECONDS = 8
ALL_STAGES = (0, 1, 3, 4, 5, 6, 7, 8, 9, 10)
TINY_TRAINING = (
    "osd/model=small",
    *(f"{model}.train={{steps:2,batch_size:2,chunk_seconds:2,evaluations:1}}" for model in ("osd", "sond")),
    "sond.model.channels=8",
    "runtime.jobs=1",
)


def turns_of(first, second):
    return [Turn(0.5, 3.5, first), Turn(3.0, 6.0, second), Turn(6.5, 7.5, first)]


def samples_of(name, turns, rate=RATE, seconds=SECONDS):
    """A tone for each speaker, over noise that differs from one name to the next."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.002, len(time))
    for start, end, label in turns:
        hertz = 200 + zlib.crc32(label.encode()) % 1500
        samples += 0.1 * np.sin(2 * np.pi * hertz * time) * ((time >= start) & (time < end))
    return samples


def write_sound(path, turns, rate=RATE, channels=1, **options):
    """Only the first channel holds the meeting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = samples_of(f"{path.parent.name}/{path.name}", turns, rate)
    soundfile.write(path, np.pad(samples[:, None], ((0, 0), (0, channels - 1))), rate, **options)
    return path


def write_meeting(folder, name, first=None, second=None):
    turns = turns_of(first or f"{name}-ana", second or f"{name}-bo")
    write_rttm(folder / f"{name}.rttm", {name: turns})
    return write_sound(folder / f"{name}.wav", turns)


def write_short_textgrid(path, tiers, tier_xmax=SECONDS, encoding="utf-8"):
    """`tiers` holds each name's (start, end, text) intervals, which are written as they are."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, SECONDS, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, tier_xmax, len(intervals)]
        lines += [value for start, end, text in intervals for value in (start, end, f'"{text}"')]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(str, lines)) + "\n", encoding=encoding)


def prepare(frametk, folder, *overrides, recipe="meetings"):
    """Stages 0 and 1, in a copy of the recipe within `folder`."""
    copy = folder / recipe if (folder / recipe).exists() else copy_recipe(recipe, folder)
    return run_stages(frametk, copy, (0, 1), *overrides)


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder, handler=QuietFiles):
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(handler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
