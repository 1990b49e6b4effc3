"""Known people, each with a profile: the mean embedding of their speech."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from frametk.data.speaker_folders import read_speaker_folder
from frametk.errors import UserError
from frametk.speaker.embedder import Embedder, embed_speech, unit


def files_by_person(folder: Path) -> dict[str, list[Path]]:
    """From a folder that has, for each person, a folder or a file named after them."""
    files: dict[str, list[Path]] = {}
    for utterance in read_speaker_folder(folder, loose_files=True):
        files.setdefault(utterance.speaker, []).append(utterance.audio)
    return files


def profile_of(embedder: Embedder, utterances: Iterable[np.ndarray]) -> np.ndarray:
    return unit(np.sum([len(speech) * embed_speech(embedder, speech) for speech in utterances], axis=0))


@dataclass(frozen=True)
class Gallery:
    names: list[str]
    profiles: np.ndarray  # (names, size) unit vectors

    @classmethod
    def of(cls, profiles: Mapping[str, np.ndarray], size: int) -> "Gallery":
        return cls(list(profiles), np.array(list(profiles.values()), np.float32).reshape(-1, size))

    def __or__(self, other: "Gallery") -> "Gallery":
        """A name in both takes the other's profile."""
        pairs = zip(self.names + other.names, [*self.profiles, *other.profiles], strict=True)
        return Gallery.of(dict(pairs), self.profiles.shape[1])

    def closest(self, embeddings: np.ndarray) -> tuple[list[str], np.ndarray]:
        """For (rows, size) unit vectors, the likeliest person and the cosine to their profile."""
        cosines = embeddings @ self.profiles.T
        return [self.names[index] for index in cosines.argmax(axis=1)], cosines.max(axis=1)

    def save_profiles(self, path: Path) -> None:
        path.write_bytes(safetensors.numpy.save({"profiles": self.profiles}))

    @classmethod
    def load(cls, names: list[str], path: Path, size: int) -> "Gallery":
        try:
            return cls(names, safetensors.numpy.load_file(path)["profiles"].reshape(len(names), size))
        except (safetensors.SafetensorError, ValueError) as error:
            raise UserError(f"{path} is damaged ({error}). Copy or pack it again.") from error
