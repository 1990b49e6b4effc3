"""Trains vak's TweetyNet on the birdsong benchmark, and scores it with frametk. Needs `pip install vak`.

    python tests/benchmarks/tweetynet.py CORPUS STEPS

The network, the spectrogram and the clean-up of its output are vak's. The loop is a plain one, so that only
training is timed. Dev picks the checkpoint.
"""

import copy
import sys
import time
from pathlib import Path

import numpy as np
import torch
from vak.nets import TweetyNet
from vak.prep.spectrogram_dataset.spect import spectrogram
from vak.transforms.frame_labels.functional import postprocess

from frametk.audio import INT16_SCALE, read_audio
from frametk.formats.annotations import read_annotations
from frametk.scoring.events import score_events
from frametk.timeline import FrameGrid, labels_of

RATE, FFT_SIZE, HOP, WINDOW, BATCH, EVALUATIONS = 32000, 512, 64, 176, 8, 5
GRID = FrameGrid(HOP / RATE, FFT_SIZE / 2 / RATE)


def read_split(folder):
    """Each recording's (bins, frames) spectrogram, and its events."""
    events = read_annotations(folder, "events")
    audio = {name: read_audio(folder / f"{name}.ogg", RATE) * INT16_SCALE for name in events}
    options = {"transform_type": "log_spect", "freq_cutoffs": (500, 10000)}
    return {name: spectrogram(own, RATE, FFT_SIZE, HOP, **options)[0] for name, own in audio.items()}, events


def main(corpus, steps):
    torch.manual_seed(0)
    rng, splits = (
        np.random.default_rng(0),
        {own: read_split(corpus / own) for own in ("train", "dev", "test")},
    )
    spectrograms, events = splits["train"]
    labels = labels_of(turn for own in events.values() for turn in own)
    inputs, numbers = np.concatenate(list(spectrograms.values()), axis=1), np.arange(1, len(labels) + 1)
    targets = np.concatenate(
        [GRID.activity(events[name], labels, own.shape[1]) @ numbers for name, own in spectrograms.items()]
    )
    mean, deviation = inputs.mean(axis=1, keepdims=True), inputs.std(axis=1, keepdims=True)
    network = TweetyNet(len(labels) + 1, num_freqbins=len(inputs), hidden_size=256)
    optimizer = torch.optim.Adam(network.parameters(), 0.001)

    def logits(windows):
        return network(torch.from_numpy((np.stack(windows) - mean) / deviation).float()[:, None])

    @torch.no_grad()
    def score(split):
        found = {}
        for name, own in splits[split][0].items():
            padded = np.pad(own, ((0, 0), (0, -own.shape[1] % WINDOW)), "edge")
            classes = logits(np.split(padded, padded.shape[1] // WINDOW, axis=1)).argmax(1).flatten().numpy()
            classes = postprocess(classes[: own.shape[1]], GRID.step_seconds, 0, 0.01, majority_vote=True)
            found[name] = GRID.turns(classes[:, None] == numbers, labels, len(classes) * GRID.step_seconds)
        overall = score_events(splits[split][1], found)["overall"]
        return {name: round(overall[name], 4) for name in ("sequence_error_rate", "macro_frame_f1")}

    seconds, kept = 0.0, []
    for step in range(1, steps + 1):
        began = time.process_time()
        rows = rng.integers(0, len(targets) - WINDOW, BATCH)[:, None] + np.arange(WINDOW)
        outputs = logits([inputs[:, own] for own in rows])
        torch.nn.functional.cross_entropy(outputs, torch.from_numpy(targets[rows])).backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds += time.process_time() - began
        if step % (steps // EVALUATIONS) == 0:
            print(f"step {step}, {seconds:.0f} s of CPU: dev", scores := score("dev"), flush=True)
            kept.append((scores["sequence_error_rate"], step, copy.deepcopy(network.state_dict())))
    network.load_state_dict(min(kept)[2])
    print(f"step {min(kept)[1]}: test", score("test"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
