"""Stage 1: checked lists of the fixed test sets, one folder each."""

import itertools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from frametk.data.checks import Checker, describe_balance, describe_recordings
from frametk.data.corpus import Recording
from frametk.data.folders import read_labelled_folder
from frametk.data.lists import read_recordings, write_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json
from frametk.formats.annotations import Kind
from frametk.formats.text import name_key
from frametk.progress import say
from frametk.workflows.steps.prepare import reading_of


def _require_unseen(sets: Mapping[str, list[Recording]], prepared: Path, checker: Checker) -> None:
    """Test sets may share audio and people with each other, but not with train or dev."""
    known = read_json(prepared / "corpus.json")
    train, held_out, dev = (
        read_recordings(prepared / "recordings" / name) for name in ("train", "held_out", "dev")
    )
    checker.look_for_copies([*train, *held_out, *dev, *itertools.chain(*sets.values())])
    for split, seen in (("train", train + held_out), ("dev", dev)):
        sounds = checker.sounds(seen) | known["audio"].get(split, {})
        speakers = {name_key(name): name for name in known["speakers"][split]}
        for name, recordings in sets.items():
            checker.separate_audio({split: sounds, name: checker.sounds(recordings)})
            checker.separate_speakers({split: speakers, name: checker.people(recordings)})


def run(job: Job, kind: Kind = "speakers") -> None:
    folders, reading = job.config.corpus.test_meetings, reading_of(job, kind)
    # A set is named after its folder, and after the one above too where that is needed to tell it apart.
    taken = Counter(["train", "dev", *(folder.name for folder in folders)])
    checker, sets = Checker(reading), {}
    for folder in folders:
        name = folder.name if taken[folder.name] == 1 else f"{folder.parent.name}-{folder.name}"
        if name in sets:
            reading.findings.problem(f"Two test sets would both be called '{name}'. Rename {folder}.")
        sets[name] = checker.recordings(read_labelled_folder(folder, reading))
    if sets:
        _require_unseen(sets, job.inputs["prepare"], checker)
    checker.finish()
    for name, recordings in sets.items():
        write_recordings(job.out / name, recordings, job.out)
        say(
            f"  {name}: {describe_recordings(recordings, reading.kind)}{describe_balance(recordings, reading.kind)}"
        )
    for note in reading.findings.notes:
        say(f"  {note}")
    write_json(job.out / "corpus.json", {"caveats": reading.findings.caveats})
