"""Known people, each with a profile: the mean embedding of their speech."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from frametk.data.speaker_folders import read_speaker_folder
from frametk.errors import UserError
from frametk.files import damaged


def files_by_person(folder: Path) -> dict[str, list[Path]]:
    """From a folder that has, for each person, a folder or a file named after them."""
    files: dict[str, list[Path]] = {}
    for utterance in read_speaker_folder(folder, loose_files=True):
        files.setdefault(utterance.speaker, []).append(utterance.audio)
    return files


class Profile(NamedTuple):
    full: np.ndarray  # (size,) unit vector of the speech as it is
    telephone: np.ndarray  # of the same speech within the telephone band
    is_narrowband: bool  # it had nothing above that band


@dataclass(frozen=True)
class Gallery:
    names: list[str]
    profiles: np.ndarray  # (names, size) unit vectors
    telephone: np.ndarray  # likewise
    narrowband: np.ndarray  # (names,) booleans

    @classmethod
    def of(cls, people: Mapping[str, Profile | np.ndarray], size: int) -> "Gallery":
        """A bare vector stands for both bands."""
        rows = [own if isinstance(own, Profile) else Profile(own, own, False) for own in people.values()]
        bands = (np.array([row[band] for row in rows], np.float32).reshape(-1, size) for band in (0, 1))
        return cls(
            list(people), next(bands), next(bands), np.array([row.is_narrowband for row in rows], bool)
        )

    def _people(self) -> dict[str, Profile]:
        return dict(
            zip(self.names, map(Profile, self.profiles, self.telephone, self.narrowband), strict=True)
        )

    def __or__(self, other: "Gallery") -> "Gallery":
        """A name in both takes the other's profile."""
        other.require_size(size := self.profiles.shape[1])
        return Gallery.of(self._people() | other._people(), size)

    def require_size(self, size: int) -> None:
        if self.profiles.shape[1] != size:
            raise UserError("These people were enrolled with another model. Enrol them again with this one.")

    def closest(self, embeddings: np.ndarray) -> tuple[list[str], np.ndarray]:
        """For (rows, size) unit vectors, the likeliest person and the cosine to their profile."""
        cosines = embeddings @ self.profiles.T
        return [self.names[index] for index in cosines.argmax(axis=1)], cosines.max(axis=1)

    def save_profiles(self, path: Path) -> None:
        arrays = {"profiles": self.profiles, "telephone": self.telephone, "narrowband": self.narrowband}
        path.write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, names: list[str], path: Path, size: int) -> "Gallery":
        try:
            arrays = safetensors.numpy.load_file(path)
            full = arrays["profiles"]  # format 3 has no more
            telephone = arrays.get("telephone", full)
            narrowband = arrays.get("narrowband", np.zeros(len(full), bool))
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise damaged(path, error) from error
        if not (full.shape == telephone.shape == (*narrowband.shape, size) == (len(names), size)):
            raise damaged(path, "it has not one profile for each of the names in model.json")
        with np.errstate(over="ignore", invalid="ignore"):
            if not (np.linalg.norm([full, telephone], axis=2) < 1.01).all():
                raise damaged(path, "its profiles are not unit vectors")
        return cls(names, full, telephone, narrowband.astype(bool))
