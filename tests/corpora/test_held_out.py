"""The training recordings that are kept from the detector and the embedder, for SOND."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from corpus_support import ALL_STAGES, TINY_TRAINING, prepare, write_meeting
from support import RATE, config_of, copy_recipe, run_stages, tiny_onnx_embedder

from frametk.data.lists import read_recordings, read_utterances
from frametk.data.people import people_of


def write_corpus(folder, hosts):
    """A training meeting for each host, with a guest of its own."""
    for number, host in enumerate(hosts):
        file = write_meeting(folder / "train", f"m{number}", f"host called {host}")
        # These all have one rhythm, so the search for copies needs their lengths to tell them apart.
        soundfile.write(file, np.pad(soundfile.read(file)[0], (0, (number + 1) * RATE // 4)), RATE)
    for split in ("dev", "test"):
        write_meeting(folder / split, f"{split}0")
    return f"corpus.dir={folder}"


def people_in(recordings):
    return {name for recording in recordings.values() for name in people_of(recording).values()}


def test_sond_learns_from_other_meetings_and_people_than_the_detector(tmp_path, frametk):
    corpus = write_corpus(tmp_path / "corpus", [number // 2 for number in range(16)])
    embedder = f"speaker.from={tiny_onnx_embedder(tmp_path / 'embedder.onnx')}"
    done = run_stages(
        frametk, copy_recipe("meetings", tmp_path), ALL_STAGES[:7], corpus, embedder, *TINY_TRAINING
    )
    assert done.status == 0, done.log
    train, held_out, stages = done.recordings("train"), done.recordings("held_out"), done.lists.parent
    assert (len(train), len(held_out)) == (12, 4) and not people_in(train) & people_in(held_out)
    assert {recording.id for recording in read_recordings(stages / "features/train")} == train.keys()
    solo = read_utterances(done.lists / "speech/train")
    assert {utterance.audio for utterance in solo} == {recording.audio for recording in train.values()}
    embedded = json.loads((stages / "evidence/meetings.json").read_text())
    assert (embedded["train"], embedded["held_out"].keys()) == ({}, held_out.keys())


@pytest.mark.parametrize(
    ("hosts", "sizes", "note"),
    [
        (range(13), (13, 0), "too few recordings to hold any out"),
        (["Ana"] * 16, (12, 4), "held_out shares people with train"),
    ],
)
def test_a_small_corpus_or_one_host_gets_what_is_possible(tmp_path, frametk, hosts, sizes, note):
    done = prepare(frametk, tmp_path, write_corpus(tmp_path / "corpus", hosts))
    assert (len(done.recordings("train")), len(done.recordings("held_out"))) == sizes and note in done.log


def test_each_test_set_is_checked_against_held_out_recordings_too(tmp_path, frametk):
    corpus = write_corpus(tmp_path / "corpus", range(16))
    recording = min(prepare(frametk, tmp_path, corpus).recordings("held_out").values(), key=lambda r: r.id)
    write_meeting(tmp_path / "one", "copy").unlink()
    soundfile.write(tmp_path / "one/copy.mp3", soundfile.read(recording.audio)[0], RATE)
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    log = prepare(frametk, tmp_path, f"corpus.test_meetings=[{tmp_path / 'one'},{tmp_path / 'two'}]").log
    assert "train and one share 1 audio files" in log and "train and two share 1 audio files" in log


@pytest.mark.parametrize(
    ("overrides", "share"),
    [
        ((), 0.25),
        (("sond=null",), 0),
        (("sond/model=paper", "speaker.from=builtin"), 0),
        (("osd.train.steps=0",), 0),
        (("osd.train.steps=0", "speaker=default", "mix=simulated"), 0.25),
    ],
)
def test_nothing_is_held_out_where_sond_would_gain_nothing(overrides, share):
    assert config_of("meetings", *overrides).corpus.held_out_share == share
