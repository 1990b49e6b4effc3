"""Corpora of any number of utterances, in each layout. A writer returns the recipe that reads its corpus."""

import shutil
import struct
from pathlib import Path

_RATE = 1000  # the lowest, since only the lists matter
_EACH = 100  # utterances for each speaker, and for each recording that has several


def copy_of_recipe(name, folder):
    """As support.copy_recipe, whose import of torch would add to a benchmark's memory."""
    shutil.copytree(Path(__file__).parents[1] / "recipes" / name / "conf", folder / name / "conf")
    return folder / name


def _write_wav(path, seconds, number):
    """Silence after a few samples that tell it from the others."""
    size = 2 * round(seconds * _RATE)
    layout = struct.pack("<IHHIIHH", 16, 1, 1, _RATE, 2 * _RATE, 2, 16)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + layout)
        file.write(b"data" + struct.pack("<II", size, number + 1))
        file.truncate(44 + size)


def _write_lines(path, lines):
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def segments(folder, count):
    """A Kaldi directory that cuts a few recordings into many utterances."""
    for number in range(count // _EACH):
        _write_wav(folder / f"wav/r{number}.wav", _EACH, number)
    _write_lines(folder / "wav.scp", (f"r{n} wav/r{n}.wav" for n in range(count // _EACH)))
    _write_lines(folder / "segments", (f"u{n} r{n // _EACH} {n % _EACH} {n % _EACH}.9" for n in range(count)))
    _write_lines(folder / "utt2spk", (f"u{n} s{n // _EACH}" for n in range(count)))
    return "speaker"


def files(folder, count):
    """A folder for each speaker, and a file for each utterance."""
    for number in range(count):
        _write_wav(folder / f"s{number // _EACH}/u{number}.wav", 0.1, number)
    return "speaker"


def meetings(folder, count):
    """Recordings, with all their turns in one RTTM."""
    for number in range(count // _EACH):
        _write_wav(folder / f"m{number}.wav", _EACH + 1, number)
    turns = ((n // _EACH, n % _EACH, f"person{n // _EACH}x{n % 4}") for n in range(count))
    lines = (f"SPEAKER m{meeting} 1 {start} 1.2 <NA> <NA> {name} <NA> <NA>" for meeting, start, name in turns)
    _write_lines(folder / "all.rttm", lines)
    return "meetings"


def clips(folder, count):
    """Clips of one event, each with a label file."""
    for number in range(count):
        _write_wav(folder / f"{number // _EACH}/c{number}.wav", 0.1, number)
        _write_lines(folder / f"{number // _EACH}/c{number}.txt", [f"0.02\t0.08\tclass{number % 10}"])
    return "events"


LAYOUTS = {writer.__name__: writer for writer in (segments, files, meetings, clips)}
