"""Memory follows the chunk and the batch, not the longest recording."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
from corpus_support import samples_of
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, frontend_settings, run_through
from tiny_recipe import write_corpus, write_recipe

from frametk.data.arrays import ArrayFile, write_rows
from frametk.data.lists import read_recordings
from frametk.formats.rttm import write_rttm
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.timeline import Turn

# Prints the peak in MB of each stage of each recipe. A stage runs in a fork, so that torch is imported once.
PEAKS = """
import os, sys, torch._dynamo, frametk.workflows.steps.sond, frametk.workflows.steps.speaker
from frametk.cli.main import main
for recipe in sys.argv[2:]:
    os.chdir(recipe)
    for stage in range(1, int(sys.argv[1]) + 1):
        if not os.fork():
            os._exit(main(["stage", "0"]) + main(["stage", "1"]) if stage == 1 else main(["stage", str(stage)]))
        _, status, usage = os.wait4(-1, 0)
        assert status == 0
        print(usage.ru_maxrss // 1024, flush=True)
"""


def write_long_meeting(path, minutes):
    """One voice alone for the first half, then two. It is FLAC, so stage 3 also has to decode it."""
    alone, both = (
        [Turn(0, 60, f"{path.stem}-a")],
        [Turn(0, 35, f"{path.stem}-a"), Turn(30, 55, f"{path.stem}-b")],
    )
    sounds = [(samples_of(path.stem, turns, seconds=60) * 32767).astype(np.int16) for turns in (alone, both)]
    turns = []
    with soundfile.SoundFile(path, "w", RATE, 1, compression_level=0) as file:
        for minute in range(minutes):
            later = minute >= minutes // 2
            file.write(sounds[later])
            turns += [Turn(t.start + 60 * minute, t.end + 60 * minute, t.label) for t in (alone, both)[later]]
    write_rttm(path.with_suffix(".rttm"), {path.stem: turns})


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss")
@pytest.mark.parametrize(("splits", "last"), [(["train"], 6), (["train", "dev"], 7)])
@pytest.mark.slow
def test_an_hour_in_the_corpus_takes_little_more_than_minutes(tmp_path, splits, last):
    recipes = []
    for minutes in (4, 60):
        corpus = write_corpus(tmp_path / f"corpus{minutes}")
        for split in splits:
            write_long_meeting(corpus / split / f"long-{split}.flac", minutes)
        recipes.append(write_recipe(tmp_path / str(minutes), corpus))
    done = subprocess.run([sys.executable, "-c", PEAKS, str(last), *recipes], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    short, long = np.array(done.stdout.split(), int).reshape(2, last)
    assert max(long - short) < 180, (short, long)  # the hour's samples alone are 220 MB, and its features 110


def test_features_and_labels_in_blocks_are_those_of_the_whole(tmp_path, frametk):
    corpus = write_corpus(tmp_path / "corpus")
    write_long_meeting(corpus / "train/long.flac", 6)
    stages = write_recipe(tmp_path, corpus) / "exp/default/stages"
    run_through(frametk, stages.parents[2], range(5))
    extractor, recordings = FeatureExtractor(frontend_settings()), read_recordings(stages / "features/train")
    wholes = {r.id: extractor(soundfile.read(r.audio)[0]).numpy() for r in recordings}
    np.testing.assert_allclose(np.load(stages / "features/train/arrays/long.npy"), wholes["long"], atol=0.02)
    statistics = Cmvn.of(np.concatenate(list(wholes.values()))).statistics
    np.testing.assert_allclose(Cmvn.load(stages / "features/cmvn.txt").statistics, statistics, rtol=1e-5)
    (turns,) = (recording.turns for recording in recordings if recording.id == "long")
    activity = extractor.grid.activity(turns, ["long-a", "long-b"], len(wholes["long"]))
    np.testing.assert_array_equal(np.load(stages / "labels/train/arrays/long.npy"), activity)


@given(st.sampled_from([0, 1, 9]), st.sampled_from([0, 3]), st.integers(-12, 12), st.integers(-12, 12))
def test_slices_of_an_array_file_are_numpys(tmp_path_factory, rows, columns, first, stop):
    path, values = (
        tmp_path_factory.mktemp("array") / "a.npy",
        np.arange(rows * columns).reshape(rows, columns),
    )
    write_rows(path, values.shape, np.float16, values.__getitem__)
    np.testing.assert_array_equal(ArrayFile(path)[first:stop], np.load(path)[first:stop], strict=True)
    np.testing.assert_array_equal(np.load(path), values)
