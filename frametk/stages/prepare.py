"""Stage 1: checked Kaldi-style lists in speech/<split>, recordings/<split> and noise/."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from frametk.audio import find_audio
from frametk.data.checks import Checker, describe_recordings, describe_speech
from frametk.data.corpus import SPLITS, Contents, Reading, Recording, Utterance
from frametk.data.folders import read_labelled_folder
from frametk.data.lists import read_utterances, write_recordings, write_utterances
from frametk.errors import UserError
from frametk.experiment.corpus_script import load_corpus_script
from frametk.experiment.experiment import Job
from frametk.files import write_json, write_text
from frametk.formats.kaldi import write_table
from frametk.formats.rttm import recording_id
from frametk.progress import say
from frametk.timeline import Turn, labels_of, spans_with_voices

_SHORTEST_SOLO_SECONDS = 0.5


def reading_of(job: Job) -> Reading:
    corpus, frontend = job.config.corpus, getattr(job.config, "frontend", None)  # only events declare it here
    return Reading(
        "events" if frontend else "speakers",
        corpus.encoding,
        corpus.time_unit,
        corpus.exclude,
        frontend=frontend,
    )


def _extra_speech(folder: Path, number: int, reading: Reading) -> list[Utterance]:
    """IDs get a prefix, since the same name in two corpora is not the same person."""
    prefix = f"extra{number}"
    return [
        replace(utterance, id=f"{prefix}-{utterance.id}", speaker=f"{prefix}-{utterance.speaker}")
        for utterance in read_utterances(folder, reading.encoding)
        if utterance.id not in reading.exclude and utterance.speaker not in reading.exclude
    ]


def _solo_speech(recordings: Sequence[Recording]) -> list[Utterance]:
    """Where one person speaks alone. A name such as "A" may be local to its meeting, so it is kept apart."""
    utterances = []
    for recording in recordings:
        alone = spans_with_voices(recording.turns, 1, 1)
        for number, label in enumerate(labels_of(recording.turns)):
            own = spans_with_voices((turn for turn in recording.turns if turn.label == label), 1)
            marked = [(*span, kind) for kind, spans in (("own", own), ("alone", alone)) for span in spans]
            speaker = f"{recording.id}-{number}"
            utterances += [
                Utterance(f"{speaker}-{index:05}", speaker, recording.audio, start, end)
                for index, (start, end) in enumerate(spans_with_voices(map(Turn._make, marked), 2))
                if end - start >= _SHORTEST_SOLO_SECONDS
            ]
    return utterances


def run(job: Job) -> None:
    corpus = job.config.corpus
    reading = replace(reading_of(job), split_seed=corpus.split_seed)
    folder = corpus.dir or job.inputs["download"]
    if not folder.is_dir():
        raise UserError(f"corpus.dir names the file {folder}. Give the corpus's folder, unpacked.")
    contents: Contents = load_corpus_script(job.recipe, corpus.script).prepare(folder, reading)
    has_own_speech = bool(contents.speech)

    listed = {
        split: [u for u in contents.speech.get(split, []) if not {u.id, u.speaker} & set(corpus.exclude)]
        for split in SPLITS
    }
    for number, extra in enumerate(corpus.extra_speech, start=1):
        listed["train"] += _extra_speech(extra, number, reading)
    if corpus.dev_meetings:
        contents.recordings["dev"] = read_labelled_folder(corpus.dev_meetings, reading)

    checker = Checker()
    speech = {split: checker.utterances(listed[split]) for split in SPLITS}
    recordings = {split: checker.recordings(contents.recordings.get(split, [])) for split in SPLITS}
    noise = find_audio(corpus.noise_dir) if corpus.noise_dir else []
    checker.utterances([Utterance(f"noise{index}", "noise", path) for index, path in enumerate(noise)])
    speakers = {split: {utterance.speaker for utterance in speech[split]} for split in SPLITS}
    if reading.kind == "speakers" and corpus.dev_meetings:
        speakers["dev"] |= {turn.label for recording in recordings["dev"] for turn in recording.turns}
    checker.disjoint("speakers", speakers)
    files = {s: [u.audio for u in speech[s]] + [r.audio for r in recordings[s]] for s in SPLITS}
    checker.disjoint("audio files", {split: map(Path.resolve, files[split]) for split in SPLITS})
    if reading.kind == "events":
        checker.event_labels([recording for listed in contents.recordings.values() for recording in listed])
    if recordings["train"] and not any(recording.turns for recording in recordings["train"]):
        checker.problems.append(f"No training recording in {folder} has a label. Check the label files.")
    checker.finish()

    if reading.kind == "speakers" and not has_own_speech:
        for split in ("train", "dev"):
            speech[split] += _solo_speech(recordings[split])

    summary = []
    for split in SPLITS:
        if speech[split]:
            write_utterances(job.out / "speech" / split, speech[split])
            summary.append(f"{split} speech: {describe_speech(speech[split])}")
        if recordings[split]:
            write_recordings(job.out / "recordings" / split, recordings[split])
            summary.append(f"{split}: {describe_recordings(recordings[split], reading.kind)}")
    if reading.kind == "events":
        classes = {split: {turn.label for r in recordings[split] for turn in r.turns} for split in SPLITS}
        for split, effect in (("train", "learned"), ("dev", "tuned")):
            if absent := sorted(set().union(*classes.values()) - classes[split]):
                summary.append(f"not in {split}, so they cannot be {effect}: {', '.join(absent)}")
    if noise:
        write_table(
            job.out / "noise" / "wav.scp", {f"{i:06}-{recording_id(p)}": str(p) for i, p in enumerate(noise)}
        )
        summary.append(f"noise: {len(noise)} files")
    summary.append(f"{checker.clipped} turns or segments ran a little past their audio and were clipped")
    write_json(job.out / "corpus.json", {"speakers": {s: sorted(speakers[s]) for s in SPLITS}})
    write_text(job.out / "summary.txt", "\n".join(summary) + "\n")
    say("\n".join(f"  {line}" for line in summary))
