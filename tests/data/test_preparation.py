"""Stages 0 and 1, through the command."""

import shutil
import tarfile

import numpy as np
import pytest
from corpus_support import serving
from support import RATE, copy_recipe

from frametk.audio import write_audio
from frametk.data.lists import read_recordings, read_utterances

NOISE = np.random.default_rng(0).normal(0, 0.05, 3 * RATE)


@pytest.fixture
def corpus(tmp_path):
    for part, speakers in {"train-clean-5": "1 13 20", "dev-clean": "30 31", "test-clean": "40 41"}.items():
        for speaker in speakers.split():
            for chapter in (7, 8):
                write_audio(
                    tmp_path / f"corpus/LibriSpeech/{part}/{speaker}/{chapter}/{speaker}-{chapter}-0000.flac",
                    NOISE,
                    RATE,
                )
    return tmp_path / "corpus"


@pytest.fixture
def prepare(tmp_path, frametk):
    recipe = copy_recipe("librispeech", tmp_path)

    def run(*overrides):
        done = frametk("stage", 0, *overrides, cwd=recipe)
        done = done if done.status else frametk("stage", 1, *overrides, cwd=recipe)
        done.lists = recipe / "exp/default/stages/prepare"
        return done

    return run


def meeting(folder, name, *turns):
    write_audio(folder / f"{name}.wav", NOISE, RATE)
    (folder / f"{name}.txt").write_text("".join(f"{start}\t{end}\t{label}\n" for start, end, label in turns))
    return folder


def test_lists_are_sorted_and_a_speaker_is_a_person_not_a_chapter(prepare, corpus):
    lists = prepare(f"corpus.dir={corpus}").lists / "speech/train"
    assert (
        lists / "spk2utt"
    ).read_text() == "1 1-7-0000 1-8-0000\n13 13-7-0000 13-8-0000\n20 20-7-0000 20-8-0000\n"


def test_extra_speech_keeps_its_speakers_apart_and_reads_open_segments(prepare, corpus, tmp_path):
    write_audio(tmp_path / "extra/my audio.wav", NOISE, RATE)
    for name, text in {"wav.scp": "r my audio.wav", "segments": "u r 1.0 -1", "utt2spk": "u 30"}.items():
        (tmp_path / "extra" / name).write_text(text)
    done = prepare(f"corpus.dir={corpus}", f"corpus.extra_speech={tmp_path / 'extra'}")
    extra = read_utterances(done.lists / "speech/train")[-1]
    assert (extra.speaker, extra.seconds) == ("extra1-30", 2.0)


def test_ids_that_sort_oddly_and_a_rounded_reco2dur_change_nothing(prepare, corpus, tmp_path):
    write_audio(tmp_path / "extra/a.wav", NOISE[:-9], RATE)
    speakers = {"13_1": "13", "1_4": "1", "1_2": "1"}
    for name, rows in {"wav.scp": "a.wav", "reco2dur": "3.000", "utt2spk": None}.items():
        (tmp_path / "extra" / name).write_text(
            "".join(f"{key} {rows or speakers[key]}\n" for key in speakers)
        )
    done = prepare(f"corpus.dir={corpus}", f"corpus.extra_speech={tmp_path / 'extra'}")
    assert [
        (u.id, u.speaker, round(u.seconds * RATE)) for u in read_utterances(done.lists / "speech/train")[-3:]
    ] == [(f"extra1-{key}", f"extra1-{speakers[key]}", 3 * RATE - 9) for key in ("13_1", "1_2", "1_4")]


def test_all_problems_come_in_one_message(prepare, corpus, tmp_path):
    (corpus / "LibriSpeech/train-clean-5/1/7/1-7-0000.flac").write_text("not audio")
    dev = meeting(meeting(tmp_path / "dev", "slow", (0, 2000, "30")), "leak", (0, 1, "13"))
    done = prepare(f"corpus.dir={corpus}", f"corpus.dev_meetings={dev}")
    assert done.status == 1
    for part in (
        "3 problem",
        "1-7-0000.flac",
        "milliseconds",
        "corpus.exclude=[1-7-0000,slow]",
        "share 1 speakers (13)",
    ):
        assert part in done.err


def test_a_slight_overrun_is_clipped_and_counted(prepare, corpus, tmp_path):
    done = prepare(
        f"corpus.dir={corpus}", f"corpus.dev_meetings={meeting(tmp_path / 'dev', 'my call', (1, 3.02, '30'))}"
    )
    assert read_recordings(done.lists / "recordings/dev")[0].turns == [(1, 3, "30")]
    assert "1 turns or segments ran a little past" in done.err


def test_a_training_speaker_in_a_test_meeting_is_refused(prepare, corpus, tmp_path):
    done = prepare(
        f"corpus.dir={corpus}", f"corpus.test_meetings={meeting(tmp_path / 'mine', 'a', (0, 1, '20'))}"
    )
    assert done.status == 1
    assert "train and mine share 1 speakers (20)" in done.err


def test_audio_without_labels_is_named(prepare, corpus, tmp_path):
    write_audio(meeting(tmp_path / "dev", "a", (0, 1, "30")) / "forgotten.wav", NOISE, RATE)
    assert "forgotten" in prepare(f"corpus.dir={corpus}", f"corpus.dev_meetings={tmp_path / 'dev'}").err


@pytest.fixture
def server(tmp_path, corpus):
    (tmp_path / "site").mkdir()
    with tarfile.open(tmp_path / "site/whole.tar.gz", "w:gz") as archive:
        archive.add(corpus / "LibriSpeech", "LibriSpeech")
    (tmp_path / "site/short.tar.gz").write_bytes((tmp_path / "site/whole.tar.gz").read_bytes()[:50_000])
    shutil.rmtree(corpus)
    with serving(tmp_path / "site") as url:
        yield f"corpus.options.url={url}"


def test_the_corpus_is_downloaded(prepare, server):
    assert len(read_utterances(prepare(server, "corpus.options.parts=[whole]").lists / "speech/test")) == 4


@pytest.mark.parametrize("part", ["absent", "short"])
def test_a_failed_download_is_not_done_and_says_how_to_fetch_by_hand(
    prepare, server, part, frametk, tmp_path
):
    done = prepare(server, f"corpus.options.parts=[{part}]")
    assert done.status == 1
    assert f"{part}.tar.gz by hand" in done.err
    assert "download   missing" in frametk("status", cwd=tmp_path / "librispeech").out
