"""Stage 1: checked Kaldi-style lists in speech/<split>, recordings/<split>, noise/ and rooms/.

Beside the splits, recordings/held_out has the training recordings that only SOND learns from. Audio that had to be
decoded is in audio/, and corpus.json holds what test sets are checked against.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from frametk.data.augmentation import find_noises, find_room_responses
from frametk.data.checks import NAMES_ADVICE, Checker, describe_balance, describe_recordings, describe_speech
from frametk.data.corpus import SPLITS, Contents, Reading, Recording, Utterance
from frametk.data.download import unpacked
from frametk.data.findings import some_of
from frametk.data.folders import read_kaldi_speech, read_labelled_folder
from frametk.data.lists import write_listed_audio, write_recordings, write_utterances
from frametk.data.solo import solo_speech
from frametk.data.splits import draw_groups, draw_splits, linked_groups
from frametk.errors import UserError
from frametk.experiment.corpus_script import load_corpus_script
from frametk.experiment.experiment import Job
from frametk.files import write_json, write_text
from frametk.formats.annotations import Kind
from frametk.formats.text import as_field, name_key
from frametk.progress import say

_FEWEST_HELD_OUT = 4  # SOND would learn their few voices by heart


def reading_of(job: Job, kind: Kind) -> Reading:
    corpus = job.config.corpus
    frontend = (
        job.config.frontend if kind == "events" else None
    )  # whose labels may come as arrays on its frames
    return Reading(
        kind,
        corpus.encoding,
        corpus.time_unit,
        dict.fromkeys(map(as_field, corpus.exclude)),  # in order, and quick to search
        frontend=frontend,
        tier=corpus.tier,
        channel=corpus.channel,
        speaker_names=corpus.speaker_names,
        allow_commands=bool(corpus.allow_commands),
        allow_shared_speakers=bool(corpus.allow_shared_speakers),
        allow_model_labels=bool(corpus.allow_model_labels),
        downloads=job.recipe / "downloads",
        out=job.out,
        jobs=job.jobs,
    )


def _included(utterances: Sequence[Utterance], reading: Reading) -> list[Utterance]:
    return [u for u in utterances if u.id not in reading.exclude and u.speaker not in reading.exclude]


def _extra_speech(folders: Sequence[Path], reading: Reading) -> list[Utterance]:
    """IDs get a prefix, since the same name in two corpora is not the same person."""
    utterances = []
    for number, folder in enumerate(folders, start=1):
        with reading.findings.collecting():
            utterances += [
                replace(u, id=f"extra{number}-{u.id}", speaker=f"extra{number}-{u.speaker}")
                for u in _included(read_kaldi_speech(folder, reading), reading)
            ]
    return _included(utterances, reading)


def _groups(recordings: Sequence[Recording], checker: Checker, by_person: bool) -> list[list[Recording]]:
    """Those that share a sound or, `by_person`, a speaker must stay on one side of a split."""
    return linked_groups(recordings, lambda r: [*checker.sounds([r]), *checker.people([r] * by_person)])


def _draw_missing_splits(
    recordings: Mapping[str, list[Recording]], checker: Checker, reading: Reading
) -> dict[str, list[Recording]]:
    wanted = [split for split in ("dev", "test") if not recordings[split]]
    # A meeting in which nobody speaks can be learned from, but gives nothing to tune or score.
    eligible = [r for r in recordings["train"] if r.labelled_turns or reading.kind == "events"]
    groups = _groups(recordings["train"], checker, by_person=True)
    if len(groups) <= len(wanted) < len(eligible) and checker.people(eligible):
        if not reading.allow_shared_speakers:
            raise UserError(
                f"The same speakers ({some_of(checker.people(eligible).values())}) link the recordings into "
                f"{len(groups)} group(s), so no split keeps each person on one side. {NAMES_ADVICE}"
            )
        groups = _groups(recordings["train"], checker, by_person=False)
    names = {recording.id for recording in eligible}
    silent = [r for group in groups if not any(each.id in names for each in group) for r in group]
    drawn = draw_splits([g for g in groups if any(r.id in names for r in g)], wanted, reading.split_seed)
    reading.findings.notes += [
        f"{split} was drawn by corpus.split_seed: {some_of(r.id for r in drawn[split])}" for split in wanted
    ]
    return {**recordings, **drawn, "train": drawn["train"] + silent}


def _hold_out(
    train: Sequence[Recording], share: float, checker: Checker, reading: Reading
) -> dict[str, list[Recording]]:
    """Train, and the recordings for SOND. The detector and the embedder are too sure of those that they train on."""
    spoken, notes = [recording for recording in train if recording.labelled_turns], reading.findings.notes
    wanted = round(share * len(spoken))
    for by_person in (True, False):
        drawn = draw_groups(_groups(spoken, checker, by_person), wanted, reading.split_seed)
        if len(drawn) >= max(_FEWEST_HELD_OUT, wanted / 2):
            if not by_person:
                notes.append("held_out shares people with train, since the same ones link most recordings")
            names = {recording.id for recording in drawn}
            return {"train": [r for r in train if r.id not in names], "held_out": drawn}
    notes.append("too few recordings to hold any out, so SOND trains on those that the detector has heard")
    return {"train": list(train)}


def _absent_classes(recordings: Mapping[str, list[Recording]]) -> list[str]:
    classes = {split: {turn.label for r in recordings[split] for turn in r.turns} for split in SPLITS}
    return [
        f"not in {split}, so they cannot be {effect}: {', '.join(absent)}"
        for split, effect in (("train", "learned"), ("dev", "tuned"))
        if (absent := sorted(set().union(*classes.values()) - classes[split]))
    ]


def _write_lists(
    job: Job, speech: Mapping[str, list[Utterance]], recordings: Mapping[str, list[Recording]], kind: str
) -> list[str]:
    """Returns a line about each."""
    summary = []
    for split in dict.fromkeys([*speech, *recordings]):
        if speech.get(split):
            write_utterances(job.out / "speech" / split, speech[split], job.out)
            summary.append(f"{split} speech: {describe_speech(speech[split])}")
        if own := recordings.get(split):
            write_recordings(job.out / "recordings" / split, own, job.out)
            summary.append(f"{split}: {describe_recordings(own, kind)}{describe_balance(own, kind)}")
    return summary + (_absent_classes(recordings) if kind == "events" else [])


def _augmentation(job: Job, checker: Checker, reading: Reading) -> dict[str, list[Path]]:
    corpus = job.config.corpus
    noises, rooms = (
        folder or (unpacked(url, reading.downloads) if url else None)
        for folder, url in ((corpus.noise_dir, corpus.noise_url), (corpus.rir_dir, corpus.rir_url))
    )
    return {
        "noise": checker.noises(find_noises(noises)) if noises else [],
        "rooms": checker.room_responses(find_room_responses(rooms)) if rooms else [],
    }


def run(job: Job, kind: Kind = "speakers") -> None:
    corpus = job.config.corpus
    reading = replace(
        reading_of(job, kind),
        split_seed=corpus.split_seed,
        references=corpus.references,
        options=corpus.options,
    )
    findings, checker = reading.findings, Checker(reading)
    folder = corpus.dir or job.inputs["download"]
    if not folder.is_dir():
        raise UserError(f"corpus.dir names the file {folder}. Give the corpus's folder, unpacked.")
    contents: Contents = load_corpus_script(job.recipe, corpus.script).prepare(folder, reading)
    if corpus.dev_meetings:
        contents.recordings["dev"] = read_labelled_folder(corpus.dev_meetings, reading)

    speech, recordings = {}, {}
    for split in SPLITS:
        speech[split] = checker.utterances(_included(contents.speech.get(split, []), reading), corpus.channel)
        listed = [r for r in contents.recordings.get(split, []) if r.id not in reading.exclude]
        recordings[split] = checker.recordings(listed)
    checker.look_for_copies([recording for split in SPLITS for recording in recordings[split]])
    speech["train"] += checker.utterances(_extra_speech(corpus.extra_speech, reading), channel=None)
    known_speech = {
        f"known_{split}": checker.utterances(_included(utterances, reading), corpus.channel)
        for split, utterances in contents.known_speech.items()
    }
    augmentation = _augmentation(job, checker, reading)
    if reading.kind == "events":
        checker.event_labels([recording for listed in contents.recordings.values() for recording in listed])
    if not findings.problems:  # or these would be mere effects of a file that was left out
        for split in ("train", "dev") if reading.kind == "speakers" else ("train",):
            if recordings[split] and not any(recording.labelled_turns for recording in recordings[split]):
                findings.problem(f"No {split} recording has a label. Check the label files and any UEM.")
    if not (findings.problems or contents.speech or (recordings["dev"] and recordings["test"])):
        recordings = _draw_missing_splits(recordings, checker, reading)

    speakers = {
        split: {name_key(name): name for name in {u.speaker for u in speech[split]}}
        | checker.people(recordings[split])
        for split in SPLITS
    }
    checker.separate_speakers(speakers)
    speech |= known_speech
    checker.separate_audio(
        {name: checker.sounds([*own, *recordings.get(name, [])]) for name, own in speech.items()}
    )
    checker.finish()

    sounds = {split: checker.sounds(recordings[split]) for split in SPLITS}
    if corpus.held_out_share and recordings["train"]:
        recordings |= _hold_out(recordings["train"], corpus.held_out_share, checker, reading)
    if reading.kind == "speakers" and not contents.speech:
        for split in ("train", "dev"):
            speech[split] += solo_speech(recordings[split])
    summary = _write_lists(job, speech, recordings, reading.kind)
    for name, files in augmentation.items():
        if files:
            write_listed_audio(job.out / name, files, job.out)
            summary.append(f"{name}: {len(files)} files")
    summary += findings.notes
    summary.append(f"{checker.clipped} turns or segments ran a little past their audio and were clipped")
    known = {
        "speakers": {split: sorted(speakers[split].values()) for split in SPLITS},
        "audio": sounds,
        "caveats": findings.caveats,
    }
    write_json(job.out / "corpus.json", known)
    write_text(job.out / "summary.txt", "\n".join(summary) + "\n")
    say("\n".join(f"  {line}" for line in summary))
