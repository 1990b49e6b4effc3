from pathlib import Path

import pytest

from frametk.errors import UserError
from frametk.formats.kaldi import Segment, read_segments, read_table, read_wav_scp, write_table


def test_tables_are_written_in_byte_order(tmp_path):
    table = {"1_4": "1", "é": "two words", "a": "x", "13_1": "13", "Z": "x", "1_2": "1"}
    write_table(tmp_path / "utt2spk", table)
    assert list(read_table(tmp_path / "utt2spk", "utf-8")) == ["13_1", "1_2", "1_4", "Z", "a", "é"]
    assert read_table(tmp_path / "utt2spk") == table


@pytest.mark.parametrize("table", [{"a b": "x"}, {"a": "x\ny"}, {"a": ""}])
def test_an_entry_that_would_not_read_back_is_refused(tmp_path, table):
    with pytest.raises(UserError, match="on one line"):
        write_table(tmp_path / "list", table)


def test_relative_audio_is_found_from_the_nearest_directory(tmp_path, monkeypatch):
    folder = tmp_path / "data" / "train"
    folder.mkdir(parents=True)
    for file in (folder / "my call.wav", tmp_path / "my call.wav", tmp_path / "b.wav"):
        file.touch()
    (folder / "wav.scp").write_text("a my call.wav \nb\tb.wav\nc lost.wav\nd /corpus/d.wav\n")
    monkeypatch.chdir(folder)
    assert read_wav_scp(Path("wav.scp")) == {
        "a": folder / "my call.wav",
        "b": tmp_path / "b.wav",
        "c": folder / "lost.wav",
        "d": Path("/corpus/d.wav"),
    }


def test_segments_may_run_to_the_end_and_name_a_channel(tmp_path):
    (tmp_path / "segments").write_text("u r 1.0 -1\nv r 0 2.5 1\nw r 2 -1.00\n")
    assert read_segments(tmp_path / "segments") == {
        "u": Segment("r", 1, None),
        "v": Segment("r", 0, 2.5),
        "w": Segment("r", 2, None),
    }


@pytest.mark.parametrize(
    ("read", "line", "message"),
    [
        (read_table, "u other", "listed twice"),
        (read_table, "v", "no value"),
        (read_wav_scp, "v flac -cd v.flac | ", "shell command"),
        (read_segments, "u r 2 3", "listed twice"),
        (read_segments, "v r 2", "not a segment"),
        (read_segments, "v r 2 1", "before the start"),
        (read_segments, "v r 2 -10", "not a time"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, read, line, message):
    (tmp_path / "list").write_text(f"u r 0 1\n{line}\n")
    with pytest.raises(UserError, match=f"list, line 2.*{message}"):
        read(tmp_path / "list")
