"""Label files as other tools save them, on their way through stage 1."""

import json
import unicodedata

import numpy as np
import pytest
import soundfile
from corpus_support import prepare, write_short_textgrid, write_sound

from frametk.data.corpus import Reading
from frametk.data.folders import read_kaldi_speech, read_labelled_folder
from frametk.errors import UserError
from frametk.formats.label_table import raven_text
from frametk.timeline import Turn

LEVELS = [0.25, -0.5]  # of a stereo file's channels


def labels_in(folder, **settings):
    recordings = read_labelled_folder(folder, reading := Reading(**settings))
    assert not reading.findings.problems
    return {recording.id: recording.turns for recording in recordings}


@pytest.mark.parametrize(
    "ending", ["Table.1.selections.txt", "selections.txt", "BirdNET.selection.table.txt"]
)
@pytest.mark.parametrize(("of_audio", "of_labels"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_selection_table_pairs_with_its_audio(tmp_path, ending, of_audio, of_labels):
    write_sound(tmp_path / unicodedata.normalize(of_audio, "étang.wav"), [])
    table = raven_text([Turn(1, 2, unicodedata.normalize(of_labels, "Möwe"))], 16000)
    (tmp_path / unicodedata.normalize(of_labels, f"étang.{ending}")).write_text(table, "utf-8")
    assert labels_in(tmp_path, kind="events") == {"étang": [(1, 2, "Möwe")]}


def test_a_transcript_counts_only_where_there_are_no_labels(tmp_path):
    for name in "ab":
        write_sound(tmp_path / f"{name}.wav", [])
        (tmp_path / f"{name}.json").write_text(
            json.dumps({"segments": [{"start": 0, "end": 1, "speaker": "Bob"}]})
        )
    (tmp_path / "b.txt").write_text("2\t3\tAna\n")
    assert labels_in(tmp_path) == {"a": [(0, 1, "Bob")], "b": [(2, 3, "Ana")]}


def test_a_recipe_lists_the_tiers_until_one_is_chosen(frametk, tmp_path):
    phones = [(1, 1.5, "N"), (1.5, 2, "OW")]
    for number, split in enumerate(("train", "dev", "test")):
        write_sound(tmp_path / f"corpus/{split}/{split}1.wav", [Turn(1, 2 + number, "N")])
        write_short_textgrid(
            tmp_path / f"corpus/{split}/{split}1.TextGrid", {"words": [(1, 2, "no")], "phones": phones}
        )
    corpus = f"corpus.dir={tmp_path / 'corpus'}"
    refusal = " ".join(prepare(frametk, tmp_path, corpus, recipe="events").log.split())
    assert "'words', 'phones'" in refusal and "corpus.tier" in refusal
    prepared = prepare(frametk, tmp_path, corpus, "corpus.tier=phones", recipe="events")
    assert prepared.recordings("test")["test1"].turns == phones


@pytest.fixture
def kaldi(tmp_path):
    def write(*channels):
        soundfile.write(tmp_path / "call.wav", np.tile(LEVELS, (16000, 1)), 8000)
        (tmp_path / "wav.scp").write_text(unicodedata.normalize("NFD", "café call.wav\n"), "utf-8")
        (tmp_path / "utt2spk").write_text("u0 Ana\nu1 Bob\n")
        lines = (f"u{n} café {n} {n + 1} {channel}\n" for n, channel in enumerate(channels))
        (tmp_path / "segments").write_text("".join(lines), "utf-8")
        return tmp_path, Reading(out=tmp_path / "out")

    return write


def level(audio):
    return soundfile.read(audio)[0].mean()


@pytest.mark.parametrize(
    ("channels", "levels"), [("01", LEVELS), ("BA", LEVELS[::-1]), (("1", ""), [-0.5, -0.125])]
)
def test_a_segment_is_read_from_its_channel(kaldi, channels, levels):
    assert [level(u.audio) for u in read_kaldi_speech(*kaldi(*channels))] == pytest.approx(levels, abs=1e-4)


@pytest.mark.parametrize(("channel", "message"), [("2", "counts channels from 0"), ("left", "not a channel")])
def test_a_channel_that_is_not_there(kaldi, channel, message):
    with pytest.raises(UserError, match=message):
        read_kaldi_speech(*kaldi("0", channel))


@pytest.mark.parametrize(("channels", "expected", "is_noted"), [("11", -0.5, False), ("01", -0.125, True)])
def test_a_meeting_is_read_from_the_channels_of_its_segments(kaldi, channels, expected, is_noted):
    folder, reading = kaldi(*channels)
    (recording,) = read_labelled_folder(folder, reading)
    assert (recording.id, recording.turns) == ("café", [(0, 1, "Ana"), (1, 2, "Bob")])
    assert level(recording.audio) == pytest.approx(expected, abs=1e-4)
    assert any("several channels" in note for note in reading.findings.notes) == is_noted
