"""Stage 1's work grows no faster than its lists. Work is counted in calls, which no other load can change."""

import hashlib
import json
import sys

import pytest
from long_lists import LAYOUTS, clips, copy_of_recipe

from frametk.errors import UserError
from frametk.experiment.experiment import Experiment
from frametk.experiment.fingerprint import fingerprint


def all_called_alike(folder, count):
    """A folder for each recording, with audio.wav in each. This is refused, but must not take for ever."""
    recipe = clips(folder, count)
    for file in list(folder.glob("*/*")):
        (folder / file.stem).mkdir(exist_ok=True)
        file.rename(folder / file.stem / f"audio{file.suffix}")
    return recipe


def tables_in_samples(folder, count):
    """Tables that are named after no recording, and whose times need the audio's rate."""
    recipe = clips(folder, count)
    for file in list(folder.glob("*/*.txt")):
        file.with_name(f"of-{file.stem}.csv").write_text(f"{file.stem}.wav,20,80,dog\n")
        file.unlink()
    return recipe


def calls(folder, write, count, *overrides):
    """Of Python and C functions, while the corpus is fingerprinted and prepared."""
    recipe = copy_of_recipe(write(folder / "corpus", count), folder)
    experiment, counted = Experiment(recipe, ["corpus.dir=corpus", *overrides], folder), 0
    experiment.run(experiment.plan(), "download", lambda job: None)

    def count_call(frame, event, argument):
        nonlocal counted
        counted += event in ("call", "c_call")

    sys.setprofile(count_call)
    try:
        experiment.run(steps := experiment.plan(), "prepare", steps["prepare"].step.work)
    except UserError as error:
        assert write is all_called_alike and "both have the ID" in str(error)
    finally:
        sys.setprofile(None)
    return counted


@pytest.mark.parametrize(
    ("write", "count", "overrides"),
    [
        (LAYOUTS["segments"], 2000, ()),
        (LAYOUTS["files"], 200, ()),
        (LAYOUTS["meetings"], 500, ()),
        (clips, 40, ()),
        (all_called_alike, 40, ()),
        (tables_in_samples, 80, ("corpus.time_unit=samples",)),
    ],
)
def test_four_times_the_lists_take_no_more_than_four_times_the_work(
    tmp_path, monkeypatch, write, count, overrides
):
    monkeypatch.setattr("frametk.data.checks.parallel_map", lambda work, items, *_: list(map(work, items)))
    calls(tmp_path / "imports", write, count, *overrides)
    few, many = (calls(tmp_path / str(size), write, size, *overrides) for size in (count, 4 * count))
    assert 2 * few < many < 4.1 * few


def test_a_fingerprint_is_the_digest_of_all_names_and_stamps(tmp_path):
    """Stores made by any version stay valid only while this holds."""
    audio, labels = tmp_path / 'a "会".wav', tmp_path / "b.rttm"
    audio.write_text("123")
    labels.write_text("4")
    stamps = [(str(audio), f"3 {audio.stat().st_mtime_ns}"), (str(labels), hashlib.sha256(b"4").hexdigest())]
    assert fingerprint(tmp_path, "") == hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:12]
