"""Whether turns of low confidence are more often wrong.

python tests/benchmarks/confidence.py [dev|test] [MODEL...]

On conversations/ and the first four of meetings/. A turn's time is wrong where its speaker, mapped as for DER, is
silent in the reference. No collar, and nothing is oracle.
"""

import os
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from transcripts import shared_seconds

import frametk
from frametk.audio import find_audio
from frametk.formats.annotations import read_annotations
from frametk.timeline import labels_of, merge_turns

DATA = Path(os.environ.get("FRAMETK_DATA", Path(__file__).resolve().parents[3] / "shared/data"))


def rows(model, audio):
    """Each turn's confidence, seconds and right seconds."""
    (reference,) = read_annotations(audio.with_suffix(".rttm"), "speakers").values()
    found = model.diarize(audio)
    labels, shared = labels_of(found.turns), shared_seconds(found.turns, merge_turns(reference))
    pairs = np.equal.outer(labels, [turn.label for turn in found.turns]) @ shared
    person = {labels[own]: who for own, who in zip(*linear_sum_assignment(pairs, maximize=True), strict=True)}
    for (start, end, label), confidence, own in zip(found.turns, found.confidences, shared, strict=True):
        yield confidence, end - start, own[person[label]] if label in person else 0.0


def main(split="dev", *names):
    files = find_audio(DATA / "conversations" / split) + find_audio(DATA / "meetings" / split)[:4]
    for model in (frametk.load(name, jobs=1) for name in names or ("builtin", "pretrained")):
        turns = np.array(sorted(row for audio in files for row in rows(model, audio)))
        print(f"{model.name}, {split}: {len(turns)} turns, in quarters by confidence")
        for confidence, seconds, right in (quarter.T for quarter in np.array_split(turns, 4)):
            wrong = 1 - right.sum() / seconds.sum()
            print(
                f"  {confidence[0]:.2f} to {confidence[-1]:.2f}: {wrong:.1%} of {seconds.sum():.0f} s is wrong"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
