"""Synthetic speakers, made offline from espeak-ng's voice variants."""

import contextlib
import ctypes
import re
from pathlib import Path

import numpy as np

from frametk.audio import INT16_SCALE, write_audio
from frametk.data.corpus import SPLITS, Contents, Reading, split_by_speaker, split_names
from frametk.data.speaker_folders import read_speaker_folder
from frametk.errors import UserError
from frametk.progress import track

# Each sentence takes one phrase from each row.
PHRASES = (
    "this morning|last winter|before lunch|on friday|after the storm|now and then|to our surprise|by midnight",
    "the gardener|my youngest cousin|a cheerful judge|our new neighbour|the whole orchestra|an old sailor|she",
    "measured|painted|forgot|borrowed|photographed|carried|discovered|repaired|described|exchanged",
    "seven yellow chairs|a huge wooden bridge|the village map|both telescopes|some fresh cheese|every third page",
    "behind the station|without a word|for the museum|near the harbour|with great pleasure|in the kitchen",
)
# Effects more than voices, copies under a new name, and voices whose echo is as loud as a second speaker.
_LEFT_OUT = re.compile(r"whisper|robo|demonic|fast|tweaky|anxious|ricishay|alicia|marco| ", re.IGNORECASE)
_SYNCHRONOUS, _DO_NOT_EXIT = 2, 0x8000
_RATE, _PITCH = 1, 3


class Espeak:
    """libespeak-ng from the espeakng-loader wheel. Its output repeats only in a fresh process."""

    def __init__(self) -> None:
        try:
            import espeakng_loader
        except ImportError as error:
            raise UserError(
                "The demo voices need espeak-ng. Install it: pip install espeakng-loader"
            ) from error
        self.data = Path(espeakng_loader.get_data_path())
        self.library = ctypes.CDLL(espeakng_loader.get_library_path())
        self._pieces: list[np.ndarray] = []
        signature = ctypes.CFUNCTYPE(
            ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
        )
        self._callback = signature(self._receive)
        with contextlib.chdir(self.data):  # the library keeps only 160 bytes of a path
            self.sample_rate = self.library.espeak_Initialize(_SYNCHRONOUS, 0, b".", _DO_NOT_EXIT)
        self.library.espeak_SetSynthCallback(self._callback)
        self.library.espeak_ng_SetRandSeed(ctypes.c_long(1))

    def _receive(self, samples: "ctypes._Pointer[ctypes.c_short]", count: int, _events: int) -> int:
        if count > 0:
            self._pieces.append(np.ctypeslib.as_array(samples, (count,)) / np.float32(INT16_SCALE))
        return 0

    def variants(self) -> list[str]:
        """One of each family, such as steph, steph2 and steph3, so that no voice is in two splits."""
        names = sorted((path.name for path in (self.data / "voices" / "!v").iterdir()), reverse=True)
        families = {
            re.sub(r"(?<=..)\d+$", "", name.lower()): name for name in names if not _LEFT_OUT.search(name)
        }
        return sorted(families.values())

    def speak(self, text: str, variant: str, words_per_minute: int, pitch: int) -> np.ndarray:
        self._pieces.clear()
        with contextlib.chdir(self.data):
            failed = self.library.espeak_SetVoiceByName(f"en-us+{variant}".encode())
            self.library.espeak_SetParameter(_RATE, words_per_minute, 0)
            self.library.espeak_SetParameter(_PITCH, pitch, 0)
            size = ctypes.c_size_t(len(text) + 1)
            if failed or self.library.espeak_Synth(text.encode(), size, 0, 1, 0, 1, None, None):
                raise UserError(f"espeak-ng cannot speak as '{variant}'. Reinstall espeakng-loader.")
        return np.concatenate(self._pieces)


def download(folder: Path, downloads: Path, sentences_per_voice: int) -> None:
    espeak, rng = Espeak(), np.random.default_rng(0)
    splits = split_names(espeak.variants(), "voices", seed=0, at_least=10)
    for variant, split in track(splits.items(), "Synthesising voices", len(splits)):
        pitch = int(rng.integers(30, 71))
        for number in range(sentences_per_voice):
            text = " ".join(rng.choice(row.split("|")) for row in PHRASES) + rng.choice([".", "?", "!"])
            samples = espeak.speak(
                text, variant, int(rng.integers(150, 200)), pitch + int(rng.integers(-3, 4))
            )
            write_audio(folder / split / variant / f"{number:03}.wav", samples, espeak.sample_rate)


def prepare(folder: Path, reading: Reading) -> Contents:
    """A folder for each speaker, within train, dev and test or directly."""
    if all((folder / split).is_dir() for split in SPLITS):
        return Contents(speech={split: read_speaker_folder(folder / split) for split in SPLITS})
    return Contents(speech=split_by_speaker(read_speaker_folder(folder), reading.split_seed))
