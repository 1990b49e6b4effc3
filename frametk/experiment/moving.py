"""Keeping a stored step's lists pointed at their audio, after the corpus or the recipe has moved."""

from collections.abc import Sequence
from pathlib import Path

from frametk.data.lists import OWN_ENCODING, read_listed_audio
from frametk.experiment.fingerprint import lists_in
from frametk.formats.kaldi import read_table, write_table

Places = dict[str, list[str]]  # folders, by the setting that names them


def _outside(listed: Path) -> dict[str, str]:
    """The entries whose audio the step does not hold itself."""
    table = read_table(listed / "wav.scp", OWN_ENCODING)
    return {name: path for name, path in table.items() if path.startswith("/")}


def _repoint(listed: Path, paths: dict[str, str]) -> None:
    table = read_table(listed / "wav.scp", OWN_ENCODING)
    if table | paths != table:
        write_table(listed / "wav.scp", table | paths)


def follow_places(folder: Path, before: Places, now: Places) -> None:
    """For a step that lists the user's files. The innermost folder that holds a file says where it went."""
    pairs = [pair for key in now for pair in zip(before.get(key, ()), now[key], strict=False)]
    pairs.sort(key=lambda pair: -len(pair[0]))

    def moved(path: str) -> str:
        found = next((new + path.removeprefix(old) for old, new in pairs if path.startswith(f"{old}/")), path)
        return found if found == path or Path(found).exists() else path

    for listed in lists_in(folder):
        _repoint(listed, {name: moved(path) for name, path in _outside(listed).items()})


def follow_sources(folder: Path, sources: Sequence[Path]) -> None:
    """For a step that passes on earlier steps' recordings: each is where the first of them now lists it."""
    earlier = [own for source in sources for own in lists_in(source) if (own / "turns.json").exists()]
    for listed in (own for own in lists_in(folder) if (own / "turns.json").exists()):
        audio: dict[str, Path] = {}
        for own in (own for own in earlier if own.name == listed.name):
            audio = read_listed_audio(own) | audio
        _repoint(listed, {name: str(audio[name]) for name in _outside(listed) if name in audio})
