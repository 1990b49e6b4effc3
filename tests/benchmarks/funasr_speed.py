"""CPU time of the published SOND in frametk and in funasr 0.8.8: funasr_speed.py [SECONDS]

Both run on one thread with the same random weights and four profiles, from samples to turns, on chunks of 16 s
every 4 s.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from funasr_models import funasr_turns, oracle, our_turns, shapes_in_funasr, write_models
from untrained import bursts

from frametk import load
from frametk.packing.funasr import import_funasr

warnings.simplefilter("ignore")
torch.set_num_threads(1)
seconds = float(sys.argv[1]) if sys.argv[1:] else 60.0
samples = bursts(seconds).astype(np.float32) / 32768
profiles = np.random.default_rng(0).normal(size=(4, 256)).astype(np.float32)
with tempfile.TemporaryDirectory() as name:
    folder = write_models(Path(name), shapes_in_funasr())
    (folder / "model").mkdir()
    import_funasr(folder, folder / "model")
    systems = {
        "funasr": (funasr_turns, oracle().sond(folder)),
        "frametk": (our_turns, load(folder / "model", device="cpu").diarizer()),
    }
taken = {}
for system, (turns, model) in systems.items():
    turns(model, samples[:32000], profiles)  # warms up
    began = time.process_time()
    turns(model, samples, profiles)
    taken[system] = time.process_time() - began
    print(f"{system}: {taken[system]:.1f} s for {seconds:g} s of audio")
print(f"frametk is {taken['funasr'] / taken['frametk']:.2f} times as fast")
