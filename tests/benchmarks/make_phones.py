"""Writes a phone corpus whose boundaries are known: espeak-ng reports the sample at which each phone starts.

    python tests/benchmarks/make_phones.py FOLDER

The sentences and the voices are the demo's, and no voice is in two splits. Pauses have no label.
"""

import contextlib
import ctypes
import runpy
import sys
from pathlib import Path

import numpy as np

from frametk.audio import write_audio
from frametk.data.corpus import split_names
from frametk.formats.annotations import write_annotation
from frametk.timeline import Turn

DEMO = runpy.run_path(str(Path(__file__).parents[2] / "local" / "demo.py"))
SENTENCES_PER_VOICE = 5
_SYNCHRONOUS, _PHONEME_EVENTS_AND_DO_NOT_EXIT, _PHONEME = 2, 0x8001, 7


class _Event(ctypes.Structure):
    """espeak_EVENT. A list of them ends with type 0."""

    _fields_ = [
        *(
            (name, ctypes.c_int)
            for name in ("type", "id", "text_position", "length", "milliseconds", "sample")
        ),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    ]


class Phonetic(DEMO["Espeak"]):
    def __init__(self):
        super().__init__()
        self.starts = []
        with contextlib.chdir(self.data):
            self.library.espeak_Initialize(_SYNCHRONOUS, 0, b".", _PHONEME_EVENTS_AND_DO_NOT_EXIT)
        self.library.espeak_SetSynthCallback(self._callback)
        self.library.espeak_ng_SetRandSeed(ctypes.c_long(1))

    def _receive(self, samples, count, events):
        for event in ctypes.cast(events, ctypes.POINTER(_Event)):
            if not event.type:
                break
            if event.type == _PHONEME:
                self.starts.append((event.sample / self.sample_rate, event.name.decode()))
        return super()._receive(samples, count, events)


def main(folder):
    espeak, rng = Phonetic(), np.random.default_rng(0)
    for variant, split in split_names(espeak.variants(), "voices", seed=0, at_least=10).items():
        pitch = int(rng.integers(30, 71))
        for number in range(SENTENCES_PER_VOICE):
            espeak.starts.clear()
            text = " ".join(rng.choice(row.split("|")) for row in DEMO["PHRASES"]) + "."
            samples = espeak.speak(text, variant, int(rng.integers(150, 200)), pitch)
            seconds = len(samples) / espeak.sample_rate
            ends = [start for start, _ in espeak.starts[1:]] + [seconds]
            phones = [
                Turn(start, end, name.lstrip("',"))  # without its stress
                for (start, name), end in zip(espeak.starts, ends, strict=True)
                if end > start and not name.startswith("_")
            ]
            write_audio(folder / split / f"{variant}-{number}.wav", samples, espeak.sample_rate)
            write_annotation(folder / split, f"{variant}-{number}", phones, seconds, "audacity", "events")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
