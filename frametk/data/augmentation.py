"""The files of a folder of noises or room responses, which may be MUSAN or RIRS_NOISES as they unpack."""

from pathlib import Path

from frametk.audio import find_audio


def _part(folder: Path, corpus: str, name: str) -> Path | None:
    return next(filter(Path.is_dir, (folder / name, folder / corpus / name)), None)


def find_noises(folder: Path) -> list[Path]:
    """MUSAN's speech, and the singing in its music, would teach that voices are silence."""
    noise = _part(folder, "musan", "noise")
    if noise and any((noise.parent / other).is_dir() for other in ("speech", "music")):
        return find_audio(noise)
    return find_audio(_part(folder, "RIRS_NOISES", "pointsource_noises") or folder)


def find_room_responses(folder: Path) -> list[Path]:
    """The other folders of RIRS_NOISES hold noises."""
    return find_audio(_part(folder, "RIRS_NOISES", "simulated_rirs") or folder)
