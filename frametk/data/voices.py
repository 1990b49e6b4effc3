"""Each speaker's pause-trimmed speech as an endless stream, from which meetings and batches are cut."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from frametk.audio import change_speed, read_audio
from frametk.data.corpus import Utterance
from frametk.data.lists import read_utterances


class Voice:
    def __init__(self, speaker: str, utterances: Sequence[Utterance], sample_rate: int) -> None:
        self.speaker = speaker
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
            rate = self.sample_rate
            pieces.append(
                read_audio(self.utterances[index].audio, rate, first / rate, (first + count) / rate)
            )
            position, samples = position + count, samples - count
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
    return [Voice(speaker, own, sample_rate) for speaker, own in sorted(by_speaker.items())]


def draw_weights(voices: Sequence[Voice]) -> np.ndarray:
    """Between equal turns, which repeat short voices, and turns by length, which favour a few people."""
    weights = np.sqrt([voice.total_samples for voice in voices])
    return weights / weights.sum()
