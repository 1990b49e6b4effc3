"""Stage 1 on a user's own folder or Kaldi directory."""

import json
import os
import shlex
import shutil
import sys

import numpy as np
import pytest
import soundfile
from corpus_support import (
    ALL_STAGES,
    SECONDS,
    TINY_TRAINING,
    prepare,
    turns_of,
    write_meeting,
    write_short_textgrid,
    write_sound,
)
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, RATE, copy_recipe, needs_data, run_stages, tiny_onnx_embedder

from frametk.audio import read_audio
from frametk.data.corpus import SPLITS, Reading, Recording, split_names
from frametk.data.folders import read_labelled_folder, read_split_folder
from frametk.data.lists import read_recordings, read_utterances
from frametk.data.people import name_speakers, people_of
from frametk.data.splits import draw_splits, linked_groups
from frametk.errors import UserError
from frametk.formats.annotations import write_annotation
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn, labels_of

TURNS = turns_of("Ana", "Bo")


@pytest.fixture
def corpus(tmp_path):
    for split in SPLITS:
        write_meeting(tmp_path / "corpus" / split, f"{split}0")
    return tmp_path / "corpus"


@pytest.fixture
def stage_1(frametk, tmp_path):
    return lambda *overrides: prepare(frametk, tmp_path, f"corpus.dir={tmp_path / 'corpus'}", *overrides)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_problem_comes_in_one_message_whose_advice_works(stage_1, corpus):
    train = corpus / "train"
    write_meeting(train, "garbled").write_text("not audio")
    cut = write_meeting(train, "cut")
    cut.write_bytes(cut.read_bytes()[:-4000])
    write_sound(train / "no labels, yet.wav", TURNS)
    write_meeting(train, "deleted").unlink()
    write_meeting(train, "typo").with_suffix(".rttm").write_text(
        "SPEAKER typo 1 0.5 l.5 <NA> <NA> A <NA> <NA>"
    )
    for name, end in (("overrun", 9.5), ("slow", 7500)):
        write_rttm(write_meeting(train, name).with_suffix(".rttm"), {name: [Turn(0, end, "Cy")]})
    for folder in "ab":
        write_meeting(train / folder, "twice")
    before = snapshot(corpus)

    done = stage_1()
    assert done.status == 1
    for part in (
        "8 problem(s)",
        "garbled.wav cannot be read",
        "cut.wav is cut short",
        "audio without labels: no_labels,_yet.",
        "labels without audio: deleted",
        "typo.rttm, line 1",
        "'overrun' is labelled up to 9.50 s. The audio may be cut short",
        "'slow' is labelled up to 7500.00 s. The times may be in milliseconds",
        "both have the ID 'twice'",
    ):
        assert part in done.log
    advice = shlex.split(done.log.rpartition("by adding")[2])
    assert list(stage_1(*advice).recordings("train")) == ["train0"]
    assert snapshot(corpus) == before


def test_a_person_or_a_copy_in_two_splits_is_refused(stage_1, corpus):
    write_meeting(corpus / "dev", "visit", "TRAIN0-Ana")
    samples, _ = soundfile.read(corpus / "train/train0.wav", dtype="int16")
    write_meeting(corpus / "test", "copy").unlink()
    soundfile.write(corpus / "test/copy.flac", samples, RATE)
    log = stage_1().log
    assert "train and dev share 1 speakers" in log
    assert "train and test share 1 audio files" in log
    assert "2 problem(s)" in log


def test_recurring_people_can_be_allowed_and_that_is_recorded(stage_1, corpus):
    write_meeting(corpus / "test", "visit", "train0-ana")
    done = stage_1("corpus.allow_shared_speakers=true")
    assert (
        "train and test share 1 speakers"
        in json.loads((done.lists / "corpus.json").read_text())["caveats"][0]
    )


def test_a_test_set_is_checked_against_the_meetings_people_and_sounds(stage_1, corpus, tmp_path):
    write_meeting(tmp_path / "more", "visit", "dev0-bo")
    shutil.copy(corpus / "train/train0.wav", write_meeting(tmp_path / "more", "copy"))
    log = stage_1(f"corpus.test_meetings={tmp_path / 'more'}").log
    assert "dev and more share 1 speakers (dev0-bo)" in log
    assert "train and more share 1 audio files" in log


@pytest.mark.parametrize("place", ["corpus/test", "more"])
def test_an_mp3_of_a_training_recording_is_refused(stage_1, corpus, tmp_path, place):
    folder = corpus / "test" if place == "corpus/test" else tmp_path / place
    write_meeting(folder, "copy").unlink()
    soundfile.write(folder / "copy.mp3", soundfile.read(corpus / "train/train0.wav")[0], RATE)
    log = stage_1(*[f"corpus.test_meetings={folder}"] * (place == "more")).log
    assert f"train and {folder.name} share 1 audio files" in log and "copy.mp3" in log


def test_a_flat_folder_is_split_by_person(stage_1, tmp_path):
    for number in range(8):
        write_meeting(tmp_path / "corpus", f"m{number}", f"person number {number // 2}")
    done = stage_1()
    assert [len(done.recordings(split)) for split in SPLITS] == [4, 2, 2]
    assert len({u.speaker for u in read_utterances(done.lists / "speech/train")}) == 2 + 4
    assert "time with 0, 1, 2 and more voices: 19%, 75%, 6%, 0%" in done.log


def test_one_person_in_every_recording_needs_a_decision(stage_1, tmp_path):
    for number in range(4):
        write_meeting(tmp_path / "corpus", f"m{number}", "Ana")
    assert "no split keeps each person on one side" in stage_1().log
    assert (
        labels_of(*(r.turns for r in stage_1("corpus.speaker_names=local").recordings("dev").values()))[0][:4]
        == "Ana@"
    )


def named(*casts):
    return [Recording(f"r{i}", None, [Turn(0, 1, name) for name in cast]) for i, cast in enumerate(casts)]


@pytest.mark.parametrize(
    ("casts", "people"),
    [
        ([["A", "B"], ["A", "B", "C"]], set()),
        ([["spk00", "spk01"], ["spk00"], ["SPEAKER_00", "Ana"]], {"Ana"}),
        ([["Interviewer", "P01"], ["Interviewer", "P02"]], set()),
        ([["P01", "P02"], ["P03", "P04"], ["P05", "unknown"]], {"P01", "P02", "P03", "P04", "P05"}),
        ([["MEE009", "SPK0093"], ["MEE009", "1272"]], {"MEE009", "SPK0093", "1272"}),
        ([["Zoë Li", "Zoë Li"], ["ZOE\u0308_li"]], {"Zoë Li"}),
    ],
)
def test_which_names_are_people(casts, people):
    recordings = name_speakers(named(*casts), Reading())
    assert {name for recording in recordings for name in people_of(recording).values()} == people


@given(
    st.lists(st.sets(st.sampled_from("abcdefghijklmnopqrst"), max_size=2), min_size=3, max_size=30),
    st.integers(0, 9),
)
def test_drawn_splits_lose_nothing_and_share_nobody(casts, seed):
    recordings = named(*casts)
    groups = linked_groups(recordings, people_of)
    if len(groups) < 3:
        with pytest.raises(UserError, match="need 3"):
            draw_splits(groups, ["dev", "test"], seed)
        return
    splits = draw_splits(groups, ["dev", "test"], seed).values()
    assert all(splits)
    assert sorted(r.id for own in splits for r in own) == sorted(r.id for r in recordings)
    people = [{name for r in own for name in people_of(r)} for own in splits]
    assert sum(map(len, people)) == len(set().union(*people))


def test_unrelated_recordings_are_split_by_the_plain_seeded_rule():
    recordings = named(*[[]] * 37)
    splits = draw_splits(linked_groups(recordings, people_of), ["dev", "test"], 3)
    assert {r.id: split for split, own in splits.items() for r in own} == split_names(
        (r.id for r in recordings), "", 3
    )


def test_labels_as_people_name_and_save_them(tmp_path):
    for name in (
        "my call (1).WAV",
        "会议 [2].flac",
        "Caf\u00e9.wav",
        "renamed.wav",
        "suffixed.wav",
        "both.wav",
        "tier.wav",
    ):
        write_sound(tmp_path / "audio" / name, TURNS, format=name.rpartition(".")[2].upper())
    (tmp_path / "my call (1).txt").write_text(
        "".join(f"{s}\t{e}\t{label}\r\n" for s, e, label in TURNS), "utf-16"
    )
    write_annotation(tmp_path, "会议 [2]", TURNS, SECONDS, "textgrid", "speakers")
    write_rttm(tmp_path / "all.rttm", {"cafe\u0301": TURNS, "C:\\audio\\suffixed.wav": TURNS, "both": TURNS})
    write_rttm(tmp_path / "renamed.rttm", {"its_old_name": TURNS})
    write_annotation(tmp_path, "both", TURNS, SECONDS, "audacity", "speakers")
    write_short_textgrid(tmp_path / "tier.TextGrid", {"Speaker": TURNS, "words": [(1, 2, "hello")]})
    (tmp_path / "README.txt").write_text("Recorded in May.")
    reading = Reading()
    (tmp_path / "all.uem").write_text("its_old_name 1 0 5\n")
    recordings = read_labelled_folder(tmp_path, reading)
    assert [r.turns for r in recordings] == [TURNS] * 7
    assert {r.id: r.regions for r in recordings if r.regions} == {"renamed": [(0, 5)]}
    assert reading.findings.problems == []


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        ("Train Valid Test", "train dev test"),
        ("train dev eval", "train dev test"),
        ("train eval test", "train dev test"),
        ("training test", "train test"),
    ],
)
def test_split_folders_under_other_names_and_in_parallel_trees(tmp_path, folders, splits):
    for folder in folders.split():
        write_sound(tmp_path / "wav" / folder / "001.wav", TURNS)
        write_rttm(tmp_path / "rttm" / folder / "001.rttm", {"001": turns_of(folder, "Bo")})
    reading = Reading()
    found = read_split_folder(tmp_path, reading)
    assert [found[split][0].turns[0].label for split in splits.split()] == folders.split()
    assert reading.findings.problems == []


@pytest.mark.parametrize("labels", ["{split}.rttm", "rttm/{split}/labels.rttm"])
def test_audio_in_one_folder_takes_the_split_of_its_labels(tmp_path, labels):
    for split, name in zip(SPLITS, "cab", strict=True):
        write_sound(tmp_path / "wav" / f"{name}.wav", TURNS)
        write_rttm(tmp_path / labels.format(split=split), {name: TURNS})
    found = read_split_folder(tmp_path, reading := Reading())
    assert [[r.id for r in found[split]] for split in SPLITS] == [["c"], ["a"], ["b"]]
    assert reading.findings.problems == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_from_a_gbk_archive(stage_1, corpus):
    for file in list((corpus / "dev").iterdir()):
        file.rename(file.with_stem(os.fsdecode("会议".encode("gbk"))))
    (recording,) = stage_1().recordings("dev").values()
    assert (len(recording.turns), len(read_audio(recording.audio, RATE))) == (3, SECONDS * RATE)


def test_a_missing_dev_comes_out_of_train_and_never_out_of_test(stage_1, corpus):
    shutil.move(corpus / "dev", corpus / "train")
    done = stage_1()
    assert sorted(done.recordings("train") | done.recordings("dev")) == ["dev0", "train0"]
    assert list(done.recordings("test")) == ["test0"]


def test_seconds_read_as_milliseconds_are_noticed(stage_1, corpus):
    (corpus / "dev/dev0.rttm").unlink()
    (corpus / "dev/dev0.txt").write_text("0.5\t7.5\tAna\n")
    assert "seem to be in seconds" in stage_1("corpus.time_unit=milliseconds").log


def test_a_uem_keeps_unlabelled_speech_out_of_the_lists(stage_1, corpus):
    (corpus / "all.uem").write_text("train0 1 1 2.5\ntrain0 1 6.2 900\n")
    done = stage_1()
    assert done.recordings("train")["train0"].regions == [(1, 2.5), (6.2, SECONDS)]
    assert done.recordings("dev")["dev0"].regions is None
    assert [(u.start, u.end) for u in read_utterances(done.lists / "speech/train")] == [(1, 2.5), (6.5, 7.5)]


@pytest.mark.parametrize(
    ("text", "message"), [("trian0 1 1 2.5", "without audio: trian0"), ("", "no regions")]
)
def test_a_uem_that_would_mask_nothing_is_a_problem(corpus, text, message):
    (corpus / "all.uem").write_text(text)
    read_split_folder(corpus, reading := Reading())
    assert message in reading.findings.problems[0]


def write_lists(folder, **lists):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in lists.items():
        (folder / name.replace("_", ".")).write_text(text)


def test_kaldi_directories_with_commands_run_them_only_when_allowed(stage_1, tmp_path):
    corpus, trace = tmp_path / "corpus", tmp_path / "ran"
    for split in SPLITS:
        write_sound(corpus / "my audio" / f"{split}.wav", TURNS, channels=2)
        write_lists(corpus / split, wav_scp=f"r touch {trace}; cat 'my audio/{split}.wav' |\n")
        write_rttm(corpus / split / "rttm", {"r": turns_of("A", "B")})
    refused = stage_1()
    assert "wav.scp, line 1: 'r' is a shell command" in refused.log
    assert "3 problem(s)" in refused.log
    assert not trace.exists()

    audio = stage_1("corpus.allow_commands=true", "corpus.channel=1").recordings("dev")["r"].audio
    assert np.array_equal(read_audio(audio, RATE), read_audio(corpus / "my audio/dev.wav", RATE, channel=1))

    write_sound(corpus / "my audio/dev.wav", [])
    assert "Stage 1: prepare\n" in stage_1().log  # the files that a command names count as data


def test_a_failing_command_is_one_problem_with_its_line(tmp_path):
    write_lists(tmp_path, wav_scp="a cat gone.wav | cat |\nb echo hello |\n")
    write_rttm(tmp_path / "rttm", {"a": TURNS, "b": TURNS})
    read_labelled_folder(tmp_path, reading := Reading(allow_commands=True, out=tmp_path / "out"))
    first, second = reading.findings.problems
    assert "line 1: the command failed" in first
    assert "line 2: the command's output is not audio" in second


def test_segments_and_utt2spk_serve_as_labels(stage_1, corpus):
    lists = {"wav_scp": "r dev0.wav", "segments": "u r 0 2\nv r 1.0 -1", "utt2spk": "u Ana\nv Bo"}
    (corpus / "dev/dev0.rttm").unlink()
    write_lists(corpus / "dev", **lists)
    (corpus / "all.uem").write_text("r 1 0 5\n")
    recording = stage_1().recordings("dev")["r"]
    assert (recording.turns, recording.regions) == ([(0, 2, "Ana"), (1, SECONDS, "Bo")], [(0, 5)])
    write_lists(corpus / "dev", utt2spk="u r\nv r")
    assert "and no speakers" in stage_1().log


def test_musan_and_rirs_noises_give_only_noises_and_rooms(stage_1, corpus, tmp_path):
    for name in ("noise/free-sound/n.wav", "speech/librivox/s.wav", "music/fma/m.wav"):
        write_sound(tmp_path / "musan" / name, [])
    for name in (
        "simulated_rirs/smallroom/Room001",
        "simulated_rirs/largeroom/Room001",
        "pointsource_noises",
    ):
        write_sound(tmp_path / "RIRS_NOISES" / name / "Room001-00001.wav", [])
    done = stage_1(f"corpus.noise_dir={tmp_path}/musan", f"corpus.rir_dir={tmp_path}/RIRS_NOISES")
    assert (done.lists / "noise/wav.scp").read_text().split()[1:] == [
        f"{tmp_path}/musan/noise/free-sound/n.wav"
    ]
    assert (done.lists / "rooms/wav.scp").read_text().count("simulated_rirs") == 2
    assert "rooms: 2 files" in done.log


def test_simulated_meetings_are_mixed_in_from_training_speech_alone(frametk, corpus, tmp_path):
    settings = (
        f"corpus.dir={corpus}",
        "mix=simulated",
        "simulate.train_meetings=2",
        "simulate.meeting_seconds=10",
    )
    done = run_stages(frametk, copy_recipe("meetings", tmp_path), range(4), *settings)
    train, dev = (read_recordings(done.experiment / "stages/features" / split) for split in ("train", "dev"))
    assert (len(train), len(dev)) == (3, 1)
    assert {turn.label for recording in train for turn in recording.turns} == {"train0-ana", "train0-bo"}


@needs_data
@pytest.mark.slow
def test_the_ami_excerpts_reach_a_packed_model_and_a_score(frametk, tmp_path):
    settings = (
        f"corpus.dir={DATA / 'ami_excerpts'}",
        f"speaker.from={tiny_onnx_embedder(tmp_path / 'e.onnx')}",
    )
    done = run_stages(frametk, copy_recipe("meetings", tmp_path), ALL_STAGES, *settings, *TINY_TRAINING)
    assert done.status == 0, done.log
    assert "train: 10 recordings, 0.08 h, 21 speakers" in done.log
    assert sorted(done.results()["sets"]["test"]["systems"]["sond"]["files"]) == ["tst00", "tst01"]
    assert (
        frametk(
            "diarize", done.experiment / "model", DATA / "ami_excerpts/test", "-o", tmp_path / "out"
        ).status
        == 0
    )
