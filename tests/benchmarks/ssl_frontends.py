"""Pretrained encoders beside fbank, on little data and 300 steps: the table in docs/ssl.md.

python tests/benchmarks/ssl_frontends.py FOLDER overlap fbank whisper wav2vec2
python tests/benchmarks/ssl_frontends.py FOLDER events fbank whisper wav2vec2

FOLDER gets the recipes. FRAMETK_DATA names the benchmark data, and arguments with = go to the recipe.
The other SYSTEMS show what waveform augmentation and Whisper's padding are worth.
"""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

import torch

from frametk.cli.main import main
from frametk.models.ssl_encoder import SslEncoder

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("FRAMETK_DATA", ROOT.parent / "shared" / "data"))
WHISPER = ["frontend=ssl", "frontend.encoder=openai/whisper-tiny"]
SYSTEMS = {
    "fbank": ["frontend=fbank"],
    "fbank_clean": ["frontend=fbank", "events.waveform_augment=null"],
    "whisper": WHISPER,
    "whisper_fresh": [*WHISPER, "frontend.precompute=false"],
    "whisper_padded": [*WHISPER, "frontend.piece_seconds=5.001"],  # the same pieces, in a step of its own
    "wav2vec2": ["frontend=ssl", "frontend.encoder=facebook/wav2vec2-base-960h", "frontend.layers=[0,2,4]"],
}
UNPADDED = SslEncoder.encode_whole
STAGES = {"overlap": (0, 1, 2, 3, 4, 6, 8, 9), "events": (0, 1, 3, 4, 6, 8, 9)}


def padded(
    encoder,
    samples,
):
    """To 30 s, as Whisper was trained."""
    whole = torch.nn.functional.pad(samples, (0, 30 * 16000 + 80 - samples.shape[1]))
    return UNPADDED(encoder, whole)[:, : encoder.frames_in(samples.shape[1])]


def settings(task, folder):
    if task == "events":
        return [f"corpus.dir={DATA}/soundscapes", "fit=false", "events.train={steps:300,evaluations:3}"]
    for split, meetings in (("dev", 4), ("test", 6)):
        (folder / split).mkdir(exist_ok=True)
        for file in sorted((DATA / "meetings" / split).glob(f"{split}*"))[: 2 * meetings]:  # audio and RTTM
            if not (copy := folder / split / file.name).exists():
                shutil.copyfile(file, copy)
    return [
        "mix=from_speech",
        "osd/model=convnet",
        f"corpus.dir={DATA}/LibriSpeech",
        f"corpus.noise_dir={DATA}/noise",
        f"corpus.dev_meetings={folder}/dev",
        f"corpus.test_meetings=['{folder}/test','{DATA}/ami_excerpts']",
        "simulate={train_meetings:60,meeting_seconds:30}",
        "osd.train={steps:300,batch_size:8,evaluations:3}",
    ]


def run(folder, task, system, more):
    if not (recipe := folder / task).exists():
        shutil.copytree(ROOT / "recipes" / task, recipe, ignore=shutil.ignore_patterns("exp", "store"))
    overrides = [f"name={system}", "runtime.jobs=1", *SYSTEMS[system], *settings(task, folder), *more]
    SslEncoder.encode_whole = padded if system == "whisper_padded" else UNPADDED
    began = time.process_time()
    for stage in STAGES[task]:
        # Inference is in float32 otherwise, which takes over twice as long.
        is_reduced = stage == 8 and "frontend=ssl" in overrides
        with contextlib.chdir(recipe), torch.autocast("cpu") if is_reduced else contextlib.nullcontext():
            if main(["stage", str(stage), *overrides]):
                sys.exit(1)
    print(
        f"{task}, {system}: {time.process_time() - began:.0f} s of CPU; see {recipe}/exp/{system}/RESULTS.md"
    )


if __name__ == "__main__":
    folder, task, *systems = (argument for argument in sys.argv[1:] if "=" not in argument)
    for system in systems:
        run(Path(folder).resolve(), task, system, [argument for argument in sys.argv if "=" in argument])
