"""Stage 1: checked lists of the fixed test sets, one folder each."""

from collections import Counter

from frametk.data.checks import Checker, describe_recordings
from frametk.data.folders import read_labelled_folder
from frametk.data.lists import read_recordings, write_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json
from frametk.progress import say
from frametk.stages.prepare import reading_of


def run(job: Job) -> None:
    corpus, prepared = job.config.corpus, job.inputs["prepare"]
    known = read_json(prepared / "corpus.json")
    reading = reading_of(job)
    # A set is named after its folder, and after the one above too where that is needed to tell it apart.
    taken = Counter(["dev", *(folder.name for folder in corpus.test_meetings)])
    checker, sets = Checker(), {}
    for folder in corpus.test_meetings:
        name = folder.name if taken[folder.name] == 1 else f"{folder.parent.name}-{folder.name}"
        if name in sets:
            checker.problems.append(f"Two test sets would both be called '{name}'. Rename {folder}.")
        sets[name] = recordings = checker.recordings(read_labelled_folder(folder, reading))
        for split in ("train", "dev"):
            used = [
                recording.audio.resolve() for recording in read_recordings(prepared / "recordings" / split)
            ]
            checker.disjoint("audio files", {split: used, name: [r.audio.resolve() for r in recordings]})
            if reading.kind == "speakers":
                people = [turn.label for recording in recordings for turn in recording.turns]
                checker.disjoint("speakers", {split: known["speakers"][split], name: people})
    checker.finish()
    for name, recordings in sets.items():
        write_recordings(job.out / name, recordings)
        say(f"  {name}: {describe_recordings(recordings, reading.kind)}")
