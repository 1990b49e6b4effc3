"""Stage 1: checked lists of the fixed test sets, one folder each."""

from collections import Counter

from frametk.data.checks import Checker, describe_balance, describe_recordings
from frametk.data.folders import read_labelled_folder
from frametk.data.lists import read_recordings, write_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json
from frametk.formats.annotations import Kind
from frametk.formats.text import name_key
from frametk.progress import say
from frametk.workflows.steps.prepare import reading_of


def run(job: Job, kind: Kind = "speakers") -> None:
    folders, reading = job.config.corpus.test_meetings, reading_of(job, kind)
    known = read_json(job.inputs["prepare"] / "corpus.json")
    speakers = {
        split: {name_key(name): name for name in known["speakers"][split]} for split in ("train", "dev")
    }
    # A set is named after its folder, and after the one above too where that is needed to tell it apart.
    taken = Counter(["dev", *(folder.name for folder in folders)])
    checker, sets = Checker(reading), {}
    for folder in folders:
        name = folder.name if taken[folder.name] == 1 else f"{folder.parent.name}-{folder.name}"
        if name in sets:
            reading.findings.problem(f"Two test sets would both be called '{name}'. Rename {folder}.")
        sets[name] = checker.recordings(read_labelled_folder(folder, reading))
        for split in speakers:
            earlier = read_recordings(job.inputs["prepare"] / "recordings" / split)
            checker.look_for_copies([*earlier, *sets[name]])
            sounds = checker.sounds(earlier) | known["audio"].get(split, {})
            checker.separate_audio({split: sounds, name: checker.sounds(sets[name])})
            checker.separate_speakers({split: speakers[split], name: checker.people(sets[name])})
    checker.finish()
    for name, recordings in sets.items():
        write_recordings(job.out / name, recordings, job.out)
        say(
            f"  {name}: {describe_recordings(recordings, reading.kind)}{describe_balance(recordings, reading.kind)}"
        )
    for note in reading.findings.notes:
        say(f"  {note}")
    write_json(job.out / "corpus.json", {"caveats": reading.findings.caveats})
