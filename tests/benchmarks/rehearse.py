"""The ami or voxconverse recipe at full size: each stage's processor time, peak memory and disk.

python tests/benchmarks/rehearse.py ami FOLDER [--stop-stage 6] [KEY=VALUE...]

The references are the real ones. The audio has their lengths and the corpus's layout and format, but is a loop of
other speech, so the scores mean nothing. FOLDER keeps the corpus and the recipe for a further run; delete it after.
"""

import argparse
import os
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
from prepare_scale import cost

from frametk.audio import as_int16, find_audio, read_audio
from frametk.formats.rttm import read_rttm
from frametk.formats.uem import read_uem

sys.path.insert(0, str(Path(__file__).parents[1]))
from long_lists import copy_of_recipe

DATA = Path(os.environ.get("FRAMETK_DATA", Path(__file__).parents[3] / "shared/data"))
REFERENCES = {"ami": "AMI-diarization-setup", "voxconverse": "voxconverse"}
RATE = 16000
FEW_STEPS = [f"{model}.train.{key}" for model in ("osd", "sond") for key in ("steps=4", "evaluations=1")]


def ami(references):
    """Each file's path, seconds and channels. A few of AMI's are stereo."""
    for number, uem in enumerate(sorted(references.glob("uems/*/*.uem"))):
        path = f"amicorpus/{uem.stem}/audio/{uem.stem}.Mix-Headset.wav"
        yield path, read_uem(uem)[uem.stem][-1][1], 1 + (number % 50 == 0)


def voxconverse(references):
    for part, folder in (("dev", "audio"), ("test", "voxconverse_test_wav")):
        for rttm in sorted(references.glob(f"{part}/*.rttm")):
            yield f"{folder}/{rttm.stem}.wav", max(turn.end for turn in read_rttm(rttm)[rttm.stem]), 1


def write_corpus(folder, files):
    """Each file has another part of the loop at its middle, where stage 1 looks for copies."""
    loop = as_int16(np.concatenate([read_audio(own, RATE) for own in find_audio(DATA / "meetings/dev")[:4]]))
    for number, (path, seconds, channels) in enumerate(files):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        left = round(seconds * RATE)
        first = (number * len(loop) // len(files) - left // 2) % len(loop)
        with wave.open(str(folder / path), "wb") as file:
            file.setparams((channels, 2, RATE, left, "NONE", ""))
            while left:
                piece = loop[first : first + left]
                file.writeframesraw(piece.repeat(channels) if channels > 1 else piece)
                first, left = 0, left - len(piece)


def megabytes_in(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=REFERENCES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stop-stage", type=int, default=6)
    args, overrides = parser.parse_known_args()
    references, folder = (DATA / "annotations" / REFERENCES[args.recipe]).resolve(), args.folder.resolve()
    corpus, recipe = folder / "corpus", folder / args.recipe
    files = list({"ami": ami, "voxconverse": voxconverse}[args.recipe](references))
    if not recipe.exists():
        write_corpus(corpus, files)
        copy_of_recipe(args.recipe, folder)
    hours = sum(seconds for _, seconds, _ in files) / 3600
    print(f"{len(files)} files, {hours:.1f} h, {megabytes_in(corpus):,.0f} MB")
    print("stage  processor s  peak MB  disk MB", flush=True)
    settings = [f"corpus.dir={corpus}", f"corpus.references={references}", *FEW_STEPS, *overrides]
    for stage in range(args.stop_stage + 1):
        before = megabytes_in(recipe)
        seconds, peak = cost(recipe, "stage", str(stage), *settings, output=sys.stderr)
        print(f"{stage:>5} {seconds:>12.1f} {peak:>8.0f} {megabytes_in(recipe) - before:>8.0f}", flush=True)


if __name__ == "__main__":
    main()
