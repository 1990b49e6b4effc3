"""How many strangers get a name, and how many enrolled people are found, by `--enroll`, `--link` and `identify`.

python tests/benchmarks/enrolment.py [dev|test] [MODEL...]

Meetings: the first minute of each. Half of the speakers are enrolled, in 20 draws, each from their last utterance,
which a meeting may also hold in part.
`telephone` is the same audio at 8 kHz, from 300 to 3,400 Hz, in mu-law. Calls: each party is
enrolled alone from the first half of their call, and sought in the second half of every call. Nothing is oracle. A
speaker that diarization found counts as the person with whom they share most time.
"""

import collections
import io
import os
import sys
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

import frametk
from frametk.audio import find_audio, read_audio
from frametk.diarization.naming import with_enrolled_names
from frametk.formats.annotations import read_annotations
from frametk.speaker.gallery import Gallery
from frametk.timeline import FrameGrid, Turn, labels_of

DATA = Path(os.environ.get("FRAMETK_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
RATE, GRID = 16000, FrameGrid(0.01, 0.005)


def telephone(samples):
    band = scipy.signal.butter(4, [300, 3400], "band", fs=8000, output="sos")
    narrow = scipy.signal.sosfilt(band, soxr.resample(samples, RATE, 8000))
    soundfile.write(coded := io.BytesIO(), narrow / abs(narrow).max(), 8000, "ULAW", format="WAV")
    return soxr.resample(soundfile.read(io.BytesIO(coded.getvalue()), dtype="float32")[0], 8000, RATE)


def recordings(folder):
    turns = read_annotations(DATA / folder, "speakers")
    return {file.stem: (read_audio(file, RATE), turns[file.stem]) for file in find_audio(DATA / folder)}


def activity(turns, samples):
    return GRID.activity(turns, labels_of(turns), len(samples) // 160)


def diarized(model, samples, turns):
    """The result, and who each of its speakers is."""
    found = model.diarize(samples, RATE, linkable=True)
    shared = activity(found.turns, samples).T.astype(int) @ activity(turns, samples)
    people = dict(zip(labels_of(found.turns), np.array(labels_of(turns))[shared.argmax(axis=1)], strict=True))
    return found, [people[name] for name in found.speakers]


def trials(model, results, galleries):
    counts = collections.Counter()
    for gallery in galleries:
        for found, people in results:
            given = with_enrolled_names(found, gallery, model.speaker_model().strangers).speakers
            counts["enrolled"] += len(set(people) & set(gallery.names))
            for name, person in zip(given, people, strict=True):
                is_stranger = person not in gallery.names
                counts["strangers"] += is_stranger
                counts["found"] += name == person
                if name in gallery.names and name != person:
                    counts["strangers named" if is_stranger else "mixed up"] += 1
    return (
        f"strangers named {counts['strangers named']} of {counts['strangers']}; "
        f"enrolled found {counts['found']} of {counts['enrolled']}, mixed up {counts['mixed up']}"
    )


def links(model, results):
    """Over the pairs of speakers from different recordings."""
    linked = model.link([found for found, _ in results])
    rows = [
        (number, *pair)
        for number, (_, people) in enumerate(results)
        for pair in zip(people, linked[number].speakers, strict=True)
    ]
    file, person, name = (np.equal.outer(column, column) for column in map(np.array, zip(*rows, strict=True)))
    return (
        f"speakers linked to somebody else {(name & ~person).any(axis=1).sum()} of {len(rows)}; "
        f"pairs of one person linked {(name & person & ~file).sum() // 2} of {(person & ~file).sum() // 2}"
    )


def meetings(model, split):
    folders = sorted((DATA / "LibriSpeech" / split).iterdir())
    voices = {folder.name: read_audio(find_audio(folder)[-1], RATE) for folder in folders}
    everybody, rng = model.enroll(voices, RATE), np.random.default_rng(0)
    draws = (rng.permutation(len(voices))[::2] for _ in range(20))
    arrays = everybody.profiles, everybody.telephone, everybody.narrowband
    halves = [
        Gallery([everybody.names[at] for at in own], *(array[own] for array in arrays)) for own in draws
    ]
    heard = recordings(f"meetings/{split}").values()
    for title, change in (("meetings", np.asarray), ("meetings, telephone", telephone)):
        results = [diarized(model, change(samples[: 60 * RATE]), turns) for samples, turns in heard]
        print(f"  {title}: {trials(model, results, halves)}\n    --link: {links(model, results)}", flush=True)
    times = np.arange(3 * RATE) / RATE
    sounds = [
        0.1 * rng.normal(size=len(times)),
        *(0.3 * np.sin(2 * np.pi * hertz * times) for hertz in (120, 1000)),
    ]
    sounds += [read_audio(file, RATE) for file in find_audio(DATA / "noise")[::16]]
    named = [model.identify(sound, RATE, among=halves[0]).name for sound in sounds]
    print(f"  noise and tones: named {sum(map(bool, named))} of {len(named)}")


def readers(model, split):
    """`identify` among all readers, each enrolled from their last utterance, on up to four of their others."""
    files = {folder.name: find_audio(folder) for folder in sorted((DATA / "LibriSpeech" / split).iterdir())}
    everybody = model.enroll({who: own[-1] for who, own in files.items()})
    named = [
        (who, model.identify(file, among=everybody).name)
        for who, own in files.items()
        for file in own[:-1][:4]
    ]
    unknown, wrong = sum(not name for _, name in named), sum(name not in (who, None) for who, name in named)
    print(
        f"  identify: of {len(named)} utterances of enrolled people, {unknown} unknown and {wrong} mixed up"
    )


def solo(samples, turns):
    active = activity(turns, samples)
    for who, own in zip(labels_of(turns), active.T, strict=True):
        yield who, samples[: len(own) * 160].reshape(-1, 160)[own & (active.sum(axis=1) == 1)].ravel()


def calls(model, split):
    results, galleries, sides = [], [], []
    for name, (samples, turns) in recordings(f"conversations/{split}").items():
        if name.startswith("call"):
            first, half = samples[: len(samples) // 320 * 160], len(samples) // 320 / 100
            later = [Turn(max(start - half, 0), end - half, who) for start, end, who in turns if end > half]
            results.append(diarized(model, samples[len(first) :], later))
            galleries += [model.enroll({who: own}, RATE) for who, own in solo(first, turns)]
            sides += solo(samples[len(first) :], later)
    print(f"  calls: {trials(model, results, galleries)}\n    --link: {links(model, results)}")
    named = [
        (who in own.names, model.identify(side, RATE, among=own).name)
        for own in galleries
        for who, side in sides
    ]
    for title, is_enrolled in (("strangers named", False), ("enrolled found", True)):
        own = [bool(name) for kind, name in named if kind == is_enrolled]
        print(f"    identify, on each party's reference turns: {title} {sum(own)} of {len(own)}")


def main(split="test", *names):
    for name in names or ("builtin", "pretrained"):
        print(f"{name}, {split}")
        calls(model := frametk.load(name, jobs=1), split)
        meetings(model, split)
        readers(model, split)


if __name__ == "__main__":
    main(*sys.argv[1:])
