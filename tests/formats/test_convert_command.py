import csv
import struct

import numpy as np
import pytest
from corpus_support import write_short_textgrid, write_sound
from praatio import textgrid

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations
from frametk.formats.cmvn import mean_and_scale, read_cmvn
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn

MEETINGS = {
    "会议_[1]": [Turn(0.5, 3.25, "张伟"), Turn(3, 6, "=1+1"), Turn(6.5, 7.5, "张伟")],
    "f.a": [Turn(1, 2, 'a,"b"')],
}
KALDI_TEXT = " [\n  20 -40 10 \n  80 162.5 0 ]\n"  # means 2 and -4, deviations 2 and 0.5
AM_MVN = """<Nnet>
<Splice> 2 2
[ 0 ]
<AddShift> 2 2
<LearnRateCoef> 0 [ -2.0 4.0 ]
<Rescale> 2 2
<LearnRateCoef> 0 [ 0.5 2.0 ]
</Nnet>
"""


@pytest.fixture
def rttm(tmp_path):
    write_rttm(tmp_path / "all.rttm", MEETINGS)
    return tmp_path / "all.rttm"


@pytest.mark.parametrize(
    "file_format", ["rttm", "TextGrid", "eaf", "raven", "audacity", "csv", "ctm", "json"]
)
def test_there_and_back(frametk, rttm, tmp_path, file_format):
    assert frametk("convert", rttm, "-o", tmp_path / "out", "--format", file_format).status == 0
    assert frametk("convert", tmp_path / "out", "-o", tmp_path / "back.rttm").status == 0
    assert (tmp_path / "back.rttm").read_bytes() == rttm.read_bytes()


def test_praat_gets_a_tier_for_each_speaker_and_the_audios_length(frametk, rttm, tmp_path):
    for name in MEETINGS:
        write_sound(tmp_path / "audio" / f"{name}.wav", [])
    frametk("convert", rttm, "-o", tmp_path / "out", "--format", "textgrid", "--audio", tmp_path / "audio")
    grid = textgrid.openTextgrid(str(tmp_path / "out/会议_[1].TextGrid"), includeEmptyIntervals=False)
    assert (grid.tierNames, grid.maxTimestamp) == (("=1+1", "张伟"), 8)


def test_a_spreadsheet_gets_no_formula_and_keeps_empty_recordings(frametk, rttm, tmp_path):
    (tmp_path / "quiet.rttm").touch()
    frametk("convert", tmp_path, "-o", tmp_path / "out/all.csv")
    with (tmp_path / "out/all.csv").open(encoding="utf-8-sig") as file:
        assert "'=1+1" in [row["label"] for row in csv.DictReader(file)]
    assert read_annotations(tmp_path / "out", "speakers") == MEETINGS | {"quiet": []}


def test_a_textgrid_whose_labels_are_unclear_needs_the_kind(frametk, tmp_path):
    write_short_textgrid(tmp_path / "a.TextGrid", {"Ana": [(1, 2, "hello")]})
    command = ("convert", tmp_path / "a.TextGrid", "-o", tmp_path / "a.txt")
    assert "--kind" in frametk(*command).err
    frametk(*command, "--kind", "events")
    assert (tmp_path / "a.txt").read_text() == "1.000000\t2.000000\thello\n"


def test_a_speaker_who_overlaps_themselves_does_not_become_two(frametk, tmp_path):
    (tmp_path / "a.txt").write_text("0\t2\tAna\n1\t3\tAna\n")
    command = ("convert", tmp_path / "a.txt", "-o", tmp_path / "a.TextGrid")
    assert "--kind" in frametk(*command).err
    frametk(*command, "--kind", "speakers")
    assert read_annotations(tmp_path / "a.TextGrid", "speakers") == {"a": [(0, 3, "Ana")]}


def test_nothing_is_overwritten_or_written_outside_the_folder(frametk, rttm, tmp_path):
    before = rttm.read_bytes()
    assert "--overwrite" in frametk("convert", rttm, "-o", rttm).err
    assert rttm.read_bytes() == before
    assert "one recording, not 2" in frametk("convert", rttm, "-o", tmp_path / "a.TextGrid").err
    write_rttm(rttm, {"../a": [Turn(0, 1, "A")]})
    assert "cannot name a file" in frametk("convert", rttm, "-o", tmp_path / "out", "--format", "json").err


def test_cmvn_between_kaldi_and_funasr(frametk, tmp_path):
    (tmp_path / "cmvn.txt").write_text(KALDI_TEXT)
    frametk("convert", tmp_path / "cmvn.txt", "-o", tmp_path / "am.mvn")
    assert (tmp_path / "am.mvn").read_text() == AM_MVN
    frametk("convert", tmp_path / "am.mvn", "-o", tmp_path / "back.txt")
    assert np.array_equal(mean_and_scale(read_cmvn(tmp_path / "back.txt")), [[2, -4], [2**-1, 2]])


@pytest.mark.parametrize(("kind", "code"), [(b"DM", "d"), (b"FM", "f")])
def test_kaldis_binary_statistics(tmp_path, kind, code):
    data = b"\0B" + kind + b" \4\2\0\0\0\4\3\0\0\0" + struct.pack(f"<6{code}", 20, -40, 10, 80, 162.5, 0)
    (tmp_path / "cmvn").write_bytes(data)
    assert read_cmvn(tmp_path / "cmvn").tolist() == [[20, -40, 10], [80, 162.5, 0]]


@pytest.mark.parametrize(
    "text",
    [
        AM_MVN.replace("0.5 2.0", "0.5"),
        AM_MVN.replace("0.5", "0"),
        AM_MVN[: AM_MVN.index("2.0 ]")],
        f"a {KALDI_TEXT}b {KALDI_TEXT}",
        "\0BDM \4\2",
    ],
)
def test_faulty_cmvn_is_refused(tmp_path, text):
    (tmp_path / "cmvn").write_text(text)
    with pytest.raises(UserError, match="does not hold CMVN"):
        read_cmvn(tmp_path / "cmvn")
