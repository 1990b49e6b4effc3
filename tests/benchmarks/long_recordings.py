"""The peak memory and the time of `frametk diarize` on hours of audio, and whether speakers keep their names.

python tests/benchmarks/long_recordings.py MODEL MEETING --hours 1 4 10

A long recording repeats the meeting, whose labels lie beside it as RTTM. Each copy starts at a random place
and has its own level. This script imports no torch, since a child's peak memory starts from its parent's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio import amplitude, as_int16, read_audio
from frametk.formats.rttm import read_rttm
from frametk.scoring.der import diarization_errors
from frametk.timeline import FrameGrid, Turn, labels_of

GRID = FrameGrid(0.1, 0.05)
PARTS = 8  # of a recording, in each of which a speaker should have the same name


def write_long_recording(path, meeting, hours, rate, channels):
    """Returns its turns."""
    samples, (turns,) = read_audio(meeting, rate), read_rttm(meeting.with_suffix(".rttm")).values()
    rng, written, total, reference = np.random.default_rng(0), 0, round(hours * 3600 * rate), []
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16", format="RF64") as file:
        while written < total:
            first = int(rng.integers(len(samples) // 4))
            copy = as_int16(samples[first:][: total - written] * np.float32(amplitude(rng.uniform(-6, 0))))
            file.write(np.stack([copy] * channels, axis=1))
            low, high, shift = written / rate, (written + len(copy)) / rate, (written - first) / rate
            reference += [Turn(max(a + shift, low), min(b + shift, high), label) for a, b, label in turns]
            written += len(copy)
    return [turn for turn in reference if turn.end > turn.start]


def steady_speakers(reference, found, seconds):
    """How many speakers have, in every part where they talk alone, one commonest name that no other has."""
    frames = GRID.frames_before(seconds)
    truth, named = (GRID.activity(turns, labels_of(turns), frames) for turns in (reference, found))
    alone = truth & (truth.sum(axis=1, keepdims=True) == 1)
    parts = zip(np.array_split(alone, PARTS), np.array_split(named, PARTS), strict=True)
    shared = np.array([own.T.astype(float) @ names for own, names in parts])  # (parts, speakers, names)
    commonest = [{part.argmax() for part in own if part.any()} for own in shared.swapaxes(0, 1)]
    return sum(len(own) == 1 and sum(own <= other for other in commonest) == 1 for own in commonest)


def measure(args, hours):
    with tempfile.TemporaryDirectory() as folder:
        audio = Path(folder, "long.wav")
        reference = write_long_recording(audio, args.meeting, hours, args.rate, args.channels)
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "frametk", "diarize", args.model, audio, "-o", folder]
        ) as run:
            _, status, usage = os.wait4(run.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit("frametk diarize failed.")
        found = read_rttm(audio.with_suffix(".rttm"))["long"]
    return {
        "hours": hours,
        "peak MiB": round(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
        "seconds": round(seconds, 1),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "DER": round(diarization_errors(reference, found, [(0, hours * 3600)]).percentages()["der"], 1),
        "speakers": len(labels_of(reference)),
        "found": len(labels_of(found)),
        "with one name": steady_speakers(reference, found, hours * 3600),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a packed folder, builtin or pretrained")
    parser.add_argument("meeting", type=Path)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 4])
    parser.add_argument("--rate", type=int, default=16000)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    rows = [measure(args, hours) for hours in args.hours]
    lines = [list(rows[0]), ["---:"] * len(rows[0]), *([f"{v:g}" for v in row.values()] for row in rows)]
    print(json.dumps(rows) if args.json else "\n".join(f"| {' | '.join(line)} |" for line in lines))


if __name__ == "__main__":
    main()
