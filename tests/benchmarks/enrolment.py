"""How often `frametk diarize --enroll` is right, and how much level and format change the turns.

python tests/benchmarks/enrolment.py recipes/librispeech/exp/default [dev|test]

Every other speaker of the set is enrolled from their last utterance, which the meetings may also hold in part.
"""

import collections
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio import read_audio, write_audio
from frametk.cli.main import main as frametk
from frametk.data.lists import read_recordings, read_utterances
from frametk.formats.annotations import read_annotations
from frametk.scoring.diarization import score_diarization
from frametk.timeline import FrameGrid, labels_of

RATE = 16000


def diarized(model, audio, out, *options):
    frametk(["diarize", *map(str, (model, *audio, "-o", out, *options))])
    return read_annotations(out, "speakers")


def count_names(recordings, found, enrolled):
    grid, counts = FrameGrid(0.1, 0.05), collections.Counter()
    for recording in recordings:
        true, named = (
            grid.activity(t, labels_of(t), grid.frames_in(recording.seconds))
            for t in (recording.turns, found[recording.id])
        )
        for name, shared in zip(labels_of(found[recording.id]), named.T.astype(int) @ true, strict=True):
            person = labels_of(recording.turns)[shared.argmax()]
            outcome = "named right" if name == person else "named wrong" if name in enrolled else "unnamed"
            counts[f"{'enrolled' if person in enrolled else 'stranger'}, {outcome}"] += 1
    return dict(sorted(counts.items()))


def main(experiment, split="test"):
    stages, model = Path(experiment) / "stages", Path(experiment) / "model"
    recordings = read_recordings(stages / "decode/sets" / split)
    people = sorted({u.speaker: u for u in read_utterances(stages / "prepare/speech" / split)}.items())[::2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, utterance in people:
            write_audio(folder / "people" / f"{name}.wav", read_audio(utterance.audio, RATE), RATE)
        plain = diarized(
            model, [r.audio for r in recordings], folder / "plain", "--enroll", folder / "people"
        )
        print(count_names(recordings, plain, dict(people)))

        for change in ("quiet", "stereo"):
            (folder / change).mkdir()
        for recording in recordings:
            write_audio(
                folder / "quiet" / f"{recording.id}.wav", read_audio(recording.audio, RATE) / 20, RATE
            )
            soundfile.write(
                folder / "stereo" / f"{recording.id}.wav",
                np.stack([read_audio(recording.audio, 44100)] * 2, axis=1),
                44100,
            )
        for change, title in (("quiet", "26 dB quieter"), ("stereo", "stereo at 44.1 kHz")):
            changed = diarized(model, [folder / change], folder / f"{change}-out")
            print(
                f"{title}: DER {score_diarization(plain, changed)['overall']['der']:.2f} against the plain output"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
