"""The share of whisper-tiny's words that `diarize --transcript` gives to the right speaker.

python tests/benchmarks/transcripts.py FOLDER [dev|test] [MODEL...]

FOLDER keeps the transcripts of conversations/, which need transformers and torchaudio once. The references have turns
but no words, and Whisper's own times would favour a rule that trusts them. So wav2vec2 aligns each word anew, and
its true speakers are those who talk most during it. Words in silence, and digits, are not scored. Nothing is oracle.
"""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import frametk
from frametk.audio import find_audio, read_audio
from frametk.diarization.attribution import attributed
from frametk.formats.annotations import read_annotations
from frametk.formats.transcripts import read_transcript
from frametk.timeline import labels_of

DATA = Path(os.environ.get("FRAMETK_DATA", Path(__file__).resolve().parents[3] / "shared/data"))


def transcribe(audio, file):
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", "openai/whisper-tiny")
    options = {"language": "en", "num_beams": 1}
    heard = whisper(read_audio(audio, 16000), return_timestamps="word", generate_kwargs=options)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(heard))


def align(audio, file):
    """Each word's start and end by CTC forced alignment, or None."""
    import torch
    from torchaudio.functional import forced_align, merge_tokens
    from transformers import AutoModelForCTC, AutoTokenizer

    name, samples = "facebook/wav2vec2-base-960h", torch.from_numpy(read_audio(audio, 16000))
    network, letters = AutoModelForCTC.from_pretrained(name), AutoTokenizer.from_pretrained(name).get_vocab()
    with torch.inference_mode():  # 80 more samples make a whole number of frames of 20 ms
        pieces = (samples[at : at + 160_080] / samples.std() for at in range(0, len(samples) - 400, 160_000))
        scores = torch.cat([network(piece[None]).logits for piece in pieces], dim=1).log_softmax(dim=2)
    words = [re.sub("[^A-Z']", "", word.text.upper()) for cue in read_transcript(file) for word in cue.words]
    path, _ = forced_align(scores, torch.tensor([[letters[own] for word in words for own in word + "|"]]))
    tokens = iter(merge_tokens(path[0], torch.ones(path.shape[1])))
    spelled = ([next(tokens) for _ in word + "|"][:-1] for word in words)
    spans = [(own[0].start / 50, own[-1].end / 50) if own else None for own in spelled]
    file.with_suffix(".aligned").write_text(json.dumps(spans))


def shared_seconds(spans, turns):
    """(spans, speakers), for the speakers in the order of their names."""
    starts, ends, names = map(np.array, zip(*turns, strict=True))
    spans = np.array([(span[0], max(span[1], span[0] + 0.01)) for span in spans])
    shared = (np.minimum(spans[:, 1:], ends) - np.maximum(spans[:, :1], starts)).clip(0)
    return shared @ np.equal.outer(names, labels_of(turns))


def outcomes(found, reference, file):
    """(words, 2) booleans: whether frametk, and the largest overlap, have each word right."""
    cues = attributed(read_transcript(file), found.turns, found.seconds, file.stem)
    words = [(word, cue.speaker) for cue in cues for word in cue.words]
    spans, labels = [word.span for word, _ in words], labels_of(found.turns)
    pairs = np.equal.outer(labels, [turn.label for turn in found.turns]) @ shared_seconds(
        found.turns, reference
    )
    person = dict(zip(*linear_sum_assignment(pairs, maximize=True), strict=True))
    aligned = [span or (-2, -1) for span in json.loads(file.with_suffix(".aligned").read_text())]
    true, heard = shared_seconds(aligned, reference), shared_seconds(spans, found.turns)
    ours, usual = (
        [labels.index(who) for _, who in words],
        np.where(heard.any(axis=1), heard.argmax(axis=1), -1),
    )
    return [
        [column in person and row[person[column]] >= row.max() - 1e-9 for column in columns]
        for row, *columns in zip(true, ours, usual, strict=True)
        if row.any()
    ]


def main(folder, split="test", *names):
    files = {own: Path(folder) / f"{own.stem}.json" for own in find_audio(DATA / "conversations" / split)}
    for audio, file in files.items():
        if not file.exists():
            transcribe(audio, file)
        if not file.with_suffix(".aligned").exists():
            align(audio, file)
    references = read_annotations(DATA / "conversations" / split, "speakers")
    for name in names or ("builtin", "pretrained"):
        model = frametk.load(name, jobs=1)
        rows = [
            row
            for own, file in files.items()
            for row in outcomes(model.diarize(own), references[own.stem], file)
        ]
        ours, usual = 100 * np.mean(rows, axis=0)
        print(f"{name}, {split}: {len(rows)} words; frametk {ours:.1f}%, largest overlap {usual:.1f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
