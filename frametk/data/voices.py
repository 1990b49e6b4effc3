"""Each speaker's pause-trimmed speech as an endless stream, from which meetings and batches are cut."""

import math
import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from frametk.audio import INT16_SCALE, change_speed
from frametk.data.corpus import Utterance
from frametk.data.lists import read_utterances
from frametk.files import damaged


def _read(path: Path, first: int, count: int, sample_rate: int) -> np.ndarray:
    """Of a 16-bit WAV file that stage 2 wrote. `read_audio`'s checks would take a third of a batch's time."""
    try:
        with path.open("rb") as file, wave.open(file) as reader:
            scale = reader.getframerate() / sample_rate
            reader.setpos(round(first * scale))
            wanted = min(math.ceil(count * scale), reader.getnframes() - reader.tell())
            samples = np.frombuffer(reader.readframes(wanted), np.int16, wanted)
    except (wave.Error, EOFError, ValueError, RuntimeError, FileNotFoundError) as error:
        raise damaged(path, "it is not a whole WAV file") from error
    return change_speed(samples / np.float32(INT16_SCALE), scale)[:count]


class Voice:
    def __init__(
        self, speaker: str, utterances: Sequence[Utterance], sample_rate: int, pauses: "Voice | None" = None
    ) -> None:
        """`pauses` is what was trimmed away: the person's room tone, breaths and clicks."""
        self.speaker, self.pauses = speaker, pauses
        self.utterances = utterances
        self.sample_rate = sample_rate
        self._starts = np.cumsum([0, *(round(utterance.seconds * sample_rate) for utterance in utterances)])
        self.total_samples = int(self._starts[-1])

    def read(self, position: int, samples: int) -> np.ndarray:
        """Samples of the utterances laid end to end, going round again after the last."""
        pieces = []
        while samples > 0:
            position %= self.total_samples
            index = int(np.searchsorted(self._starts, position, side="right")) - 1
            first = position - self._starts[index]
            count = int(min(samples, self._starts[index + 1] - position))
            pieces.append(_read(self.utterances[index].audio, int(first), count, self.sample_rate))
            position, samples = position + count, samples - len(pieces[-1])
        return np.concatenate(pieces)

    def excerpt(self, rng: np.random.Generator, samples: int, speed: float = 1.0) -> np.ndarray:
        """That many samples from a random place, played at the given speed."""
        source = self.read(int(rng.integers(self.total_samples)), math.ceil(samples * speed) + 2)
        return change_speed(source, speed)[:samples]


def load_voices(folder: Path, sample_rate: int) -> list[Voice]:
    """The voices of a list that stage 2 wrote, or none if the folder is absent."""
    by_speaker: dict[str, list[Utterance]] = {}
    for utterance in read_utterances(folder) if folder.is_dir() else []:
        by_speaker.setdefault(utterance.speaker, []).append(utterance)
    pauses = {own.speaker: own for own in load_voices(folder / "pauses", sample_rate)} if by_speaker else {}
    return [Voice(name, own, sample_rate, pauses.get(name)) for name, own in sorted(by_speaker.items())]


def draw_weights(voices: Sequence[Voice]) -> np.ndarray:
    """Between equal turns, which repeat short voices, and turns by length, which favour a few people."""
    weights = np.sqrt([voice.total_samples for voice in voices])
    return weights / weights.sum()
