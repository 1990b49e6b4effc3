from pathlib import Path

import pytest

from frametk.errors import UserError
from frametk.formats.ctm import read_ctm
from frametk.formats.rttm import read_rttm, recording_id, write_rttm
from frametk.formats.uem import read_uem, write_uem
from frametk.timeline import Turn


def saved(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    return tmp_path / "file"


def test_rttm_as_it_is_found_in_corpora(tmp_path):
    text = (
        ";; a comment\r\n# another\r\n\r\n"
        "SPKR-INFO f.a 1 <NA> <NA> <NA> unknown 张伟 <NA>\r\n"
        "SPEAKER\tf.a\t1\t5\t1.5\t<NA>\t<NA>\t张伟\t<NA>\r\n"
        "speaker   f.a 0   0.1 0.2 <NA> <NA> B 0.93 <NA>  \r\n"
    )
    assert read_rttm(saved(tmp_path, text)) == {"f.a": [Turn(0.1, 0.3, "B"), Turn(5, 6.5, "张伟")]}


@pytest.mark.parametrize(
    "line",
    [
        "SPEAKER a 1 0 1",
        "SPEAKER my call 1 0 1 <NA> <NA> A",
        "SPEAKER a 1 0 1 <NA> <NA> first speaker",
        "SPEAKER a 1 0 1 <NA> <NA> A <NA> <NA>SPEAKER a 1 2 1 <NA> <NA> B <NA> <NA>",
        "SPEAKER a 1 0 -1 <NA> <NA> A <NA> <NA>",
        "SPEAKER a 1 nan 1 <NA> <NA> A <NA> <NA>",
        "SPEAKR a 1 0 1 <NA> <NA> A <NA> <NA>",
    ],
)
def test_a_faulty_rttm_line_is_named(tmp_path, line):
    with pytest.raises(UserError, match="file, line 2"):
        read_rttm(saved(tmp_path, f"SPEAKER a 1 0 1 <NA> <NA> A <NA> <NA>\n{line}\n"))


@pytest.mark.parametrize("ending", ["<NA> <NA>", "<NA>", "0.93 <NA>"])
@pytest.mark.parametrize(
    ("recording", "speaker"), [("my call (2)", "A"), ("a", "Ana de Sá"), ("会议 1", "张 伟")]
)
def test_names_may_hold_spaces(tmp_path, recording, speaker, ending):
    path = saved(tmp_path, f"SPEAKER {recording} 1 2 1 <NA> <NA> {speaker} {ending}\n")
    assert read_rttm(path) == {recording.replace(" ", "_"): [Turn(2, 3, speaker)]}
    assert read_uem(saved(tmp_path, f"{recording} 1 2 5\n")) == {recording.replace(" ", "_"): [(2, 5)]}


def test_a_speakers_number_is_not_taken_for_a_confidence(tmp_path):
    path = saved(tmp_path, "SPEAKER a 1 2 1 <NA> <NA> Speaker 1 <NA> <NA>\n")
    assert read_rttm(path) == {"a": [Turn(2, 3, "Speaker 1")]}


def test_written_rttm_has_ten_fields_and_stays_inside_its_turns(tmp_path):
    turns = [Turn(1.001, 27.84, "first speaker"), Turn(0.0006, 0.9996, "B"), Turn(3.0001, 3.0004, "B")]
    write_rttm(tmp_path / "a.rttm", {"my call": turns})
    assert (tmp_path / "a.rttm").read_text().splitlines() == [
        "SPEAKER my_call 1 0.000 0.999 <NA> <NA> B <NA> <NA>",
        "SPEAKER my_call 1 1.001 26.839 <NA> <NA> first_speaker <NA> <NA>",
    ]
    assert read_rttm(tmp_path / "a.rttm")["my_call"][-1].end == 27.84


def test_no_turns_make_an_empty_rttm(tmp_path):
    write_rttm(tmp_path / "a.rttm", {"a": []})
    assert (tmp_path / "a.rttm").read_bytes() == b""


def test_two_speakers_are_never_written_as_one(tmp_path):
    with pytest.raises(UserError, match="both be written a_b"):
        write_rttm(tmp_path / "a.rttm", {"a": [Turn(0, 1, "a b"), Turn(1, 2, "a_b")]})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x/my call.wav", "my_call"),
        ("ES2002a.Mix-Headset.wav", "ES2002a.Mix-Headset"),
        ("会议\u30001.flac", "会议_1"),
    ],
)
def test_recording_ids(name, expected):
    assert recording_id(Path(name)) == expected


def test_uem_regions_are_sorted_and_joined(tmp_path):
    text = "; comment\nf.a NA 20 30\nf.a 1 0 5\nf.a 1 4 10\n"
    assert read_uem(saved(tmp_path, text)) == {"f.a": [(0, 10), (20, 30)]}


def test_a_folder_of_written_uems(tmp_path):
    write_uem(tmp_path / "a.uem", {"a": [(0, 1.25), (2, 3)]})
    write_uem(tmp_path / "b.uem", {"b c": [(1, 2)]})
    assert read_uem(tmp_path) == {"a": [(0, 1.25), (2, 3)], "b_c": [(1, 2)]}


@pytest.mark.parametrize(("line", "message"), [("a 0 5", "4 fields"), ("a 1 5 2", "before the start")])
def test_a_faulty_uem_line_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=f"line 1.*{message}"):
        read_uem(saved(tmp_path, line))


def test_ctm_holds_durations_and_perhaps_confidences(tmp_path):
    path = saved(tmp_path, ";; phones\na 1 8000 4000 AH 0.9\na A 0 8000 sil\n")
    assert read_ctm(path, time_unit="samples", sample_rate=16000) == {
        "a": [Turn(0, 0.5, "sil"), Turn(0.5, 0.75, "AH")]
    }


def test_a_ctm_label_is_not_cut_at_a_space(tmp_path):
    with pytest.raises(UserError, match=r"line 1.*no spaces"):
        read_ctm(saved(tmp_path, "a 1 0 1 door slam\n"))
