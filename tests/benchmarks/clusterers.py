"""The table of clusterers in docs/diarization.md: each is tuned on dev, in both ready models.

python tests/benchmarks/clusterers.py DATA CACHE [--embedder campplus.onnx] [--models builtin]
python tests/benchmarks/clusterers.py --hours      # time and memory on 15,000 made-up segments

CACHE is a folder of your own for the networks' outputs, which are computed again when `builtin` changes.
"""

import argparse
import hashlib
import itertools
import pickle
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

import frametk
from frametk.audio import find_audio
from frametk.diarization.clustering.base import Segments, build_clusterer
from frametk.diarization.clustering.switching import with_clusterer
from frametk.diarization.first_pass import SoloSpeech
from frametk.formats.annotations import read_annotations
from frametk.packing.ready import BUILTIN
from frametk.scoring.der import diarization_errors
from frametk.speaker.embedder import unit
from frametk.timeline import labels_of

DEV = [["conversations/dev"], ["meetings/dev"], ["ami_excerpts/train", "ami_excerpts/dev"]]
TEST = [["conversations/test"], ["meetings/test"], ["ami_excerpts/test"]]
# Each combination is tried with each threshold. The arguments of `centroid` were chosen on dev already.
GRIDS = {
    "centroid": {},
    "ahc": {
        "method": ["average", "complete"],
        "unit_distance": [None, 0.5],
        "least_speaker_seconds": [6, 3, 9],
    },
    "spectral": {"least_neighbours": [6, 3, 4, 9]},
    "vbx": {"fa": [0.3, 0.08, 0.15], "loop_probability": [0.4, 0.8]},
}


class Set:
    """Without SOND, which would hide part of what a clusterer does."""

    def __init__(self, model, folders, cache):
        decisions = replace(model.diarizer.decisions, method="clustering_osd")
        self.diarizer = replace(model.diarizer, sond=None, decisions=decisions)
        if not cache.exists():
            references = {key: own for f in folders for key, own in read_annotations(f, "speakers").items()}
            files = [file for folder in folders for file in find_audio(folder)]
            heard = [(references[file.stem], self.diarizer.analyse(model.read(file))[0]) for file in files]
            cache.write_bytes(pickle.dumps(heard))
        self.heard, self.known = pickle.loads(cache.read_bytes()), {}
        self.solo = [SoloSpeech(evidence, self.diarizer.first_pass) for _, evidence in self.heard]

    def scores(self, clusterer, threshold):
        """The DER, and how many recordings have the right number of speakers."""
        counts = []
        for index, (reference, evidence) in enumerate(self.heard):
            profiles = self.solo[index].profiles(clusterer, threshold)
            if (key := (index, frozenset(map(bytes, profiles)))) not in self.known:
                turns = self.diarizer.scores(evidence, profiles).turns(evidence, self.diarizer.decisions)
                errors = diarization_errors(reference, turns)
                right = len(labels_of(turns)) == len(labels_of(reference))
                self.known[key] = errors.wrong_seconds, errors.scored_seconds, right
            counts.append(self.known[key])
        wrong, scored, right = np.sum(counts, axis=0)
        return 100 * wrong / scored, int(right)


def cells(sets, clusterer, threshold):
    ders, right = zip(*(own.scores(clusterer, threshold) for own in sets), strict=True)
    recordings = sum(len(own.heard) for own in sets)
    return [
        f"{np.mean(ders):.1f} ({', '.join(f'{der:.1f}' for der in ders)})",
        f"{sum(right)} of {recordings}",
    ]


def table(args):
    print(
        "| model | clusterer | tuned values | dev | right count | test | right count | untuned dev | test |"
    )
    builtin = b"".join(file.read_bytes() for file in sorted(BUILTIN.rglob("*.*")))
    args.cache.mkdir(parents=True, exist_ok=True)
    for name in args.models:
        embedder = args.embedder if name == "pretrained" else None
        model = frametk.load(name, embedder=embedder, device="cpu").frame_model()
        stem = f"{name}-{hashlib.sha256(builtin + bytes(embedder or Path())).hexdigest()[:8]}"
        sets = [
            Set(model, [args.data / own for own in folders], args.cache / f"{stem}-{number}.pickle")
            for number, folders in enumerate(DEV + TEST)
        ]
        dev, test = sets[: len(DEV)], sets[len(DEV) :]
        for kind, grid in GRIDS.items():
            usual = with_clusterer(model.diarizer, kind)
            untuned = usual.clusterer, usual.decisions.merge_threshold
            candidates = [
                (build_clusterer(usual.clusterer.spec | dict(zip(grid, values, strict=True))), threshold)
                for values in itertools.product(*grid.values())
                for threshold in usual.clusterer.thresholds
            ]
            best = min([untuned, *candidates], key=lambda pair: sum(own.scores(*pair)[0] for own in dev))
            values = ", ".join(map(str, [best[1], *(getattr(best[0], key) for key in grid)]))
            plain = [cells(own, *untuned)[0].split()[0] for own in (dev, test)]
            row = [name, kind, values, *cells(dev, *best), *cells(test, *best), *plain]
            print(f"| {' | '.join(row)} |", flush=True)


def hours(count=15_000, size=192, speakers=6):
    random = np.random.default_rng(0)
    embeddings = random.normal(size=(speakers, size))[np.arange(count) // 8 % speakers]
    embeddings = unit(embeddings + 0.8 * random.normal(size=(count, size))).astype(np.float32)
    segments = Segments(embeddings, np.arange(float(count)), np.ones(count), 0.1)
    for clusterer in (build_clusterer({"_target_": name}) for name in GRIDS):
        started = time.process_time()
        found = len(set(clusterer(segments, clusterer.threshold, 1, None)))
        seconds = time.process_time() - started
        tracemalloc.start()
        clusterer(segments, clusterer.threshold, 1, None)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"| {clusterer.spec['_target_']} | {seconds:.1f} s | {peak:.0f} MB | {found} of {speakers} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("cache", type=Path, nargs="?")
    parser.add_argument("--embedder", type=Path)
    parser.add_argument("--models", nargs="+", default=["pretrained", "builtin"])
    parser.add_argument("--hours", action="store_true")
    args = parser.parse_args()
    hours() if args.hours else table(args)
