import csv

import pytest

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.formats.label_table import is_label_table, read_label_table
from frametk.timeline import Turn

EVENTS = [Turn(0.5, 1.25, "dog"), Turn(62.0, 63.5, "door slam")]


@pytest.fixture
def table(tmp_path):
    def save(text):
        (tmp_path / "clip.csv").write_bytes(text.encode())
        return tmp_path / "clip.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.500000\t1.250000\tdog\n\\\t100.0\t900.0\n62.000000\t63.500000\tdoor slam\n",
        "0,500000\t1,250000\tdog\r\n62,000000\t63,500000\tdoor slam\r\n",
        "62, 63.5, door slam\n0.5, 1.25, dog",
        "0.5   1.25 dog\n62 63.5 door slam\n",
        '0.5 1.25 dog 0.9\n62 63.5 "door slam" 0.25\n',
        "0.5,1.25,dog,0.9\n62,63.5,door slam,0.2\n",
        'sep=;\nNight 1;;\n\n"Label";"END";"Start"\n"dog";1,25;0,5\n;;\n"door slam";63,5;62\n',
        "Start time (ms),End time (ms),Class\n500,1250,dog\n62000,63500,door slam\n",
        "onset,duration,trial_type\n0.5,0.75,dog\n62,1.5,door slam\n",
        "# start duration label\n0.5 0.75 dog\n# checked\n62 1.5 door slam\n",
        ",startTime,endTime,label,confidence\n0,0.5,1.25,dog,0.9\n1,62,63.5,door slam,0.2\n",
        "start,end,label\n0:00.5,0:01.25,dog\nstart,end,label\n00:01:02,00:01:03.5,door slam\n",
        "audio/clip.wav\tstreet\t0.5\t1.25\tdog\naudio/clip.wav\tstreet\t62\t63.5\tdoor slam\n",
        "name,start,end,label\nC:\\audio\\clip.WAV,0.5,1.25,dog\nC:\\audio\\clip.WAV,62,63.5,door slam\n",
    ],
)
def test_one_table_saved_in_many_ways(table, text):
    assert is_label_table(table(text))
    assert read_label_table(table(text)) == {"clip": EVENTS}


@pytest.mark.parametrize("header", ["", "filename\tonset\toffset\tevent_label\n"])
def test_a_file_name_alone_is_a_clip_without_events(table, header):
    text = header + "quiet one.wav\nf.a\t0.5\t1.25\tdog\nb.flac\t\t\t\n"
    assert read_label_table(table(text)) == {"quiet_one": [], "f.a": EVENTS[:1], "b": []}


def test_time_units(table):
    expected = {"clip": EVENTS[:1]}
    assert read_label_table(table("500,1250,dog"), time_unit="milliseconds") == expected
    assert read_label_table(table("4000,10000,dog"), time_unit="samples", sample_rate=8000) == expected
    assert read_label_table(table("start_sample,end_sample,label\n4,10,dog"), sample_rate=8) == expected
    assert read_label_table(table("start_s,end_s,label\n0.5,1.25,dog"), time_unit="milliseconds") == expected


@pytest.mark.parametrize("label", ["3", "NA", "=1+1", "[bold]", "dog, far; faint", '"so" he said', "狗叫"])
def test_a_label_is_only_text(table, label):
    assert read_label_table(table(f"1\t1\t{label}\n")) == {"clip": [Turn(1, 1, label)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\t1\tdog\n2\t3\t\n", "line 2.*no label"),
        ("0,1,dog\n2,x,dog\n", "line 2.*'x' is not a time"),
        ("0,1,dog\n3,2,dog\n", "line 2.*before the start"),
        ("0,1,dog\n2,3,dog,far\n", "line 2.*quotation marks"),
        ("7,0.5,1.5,3\n", "line 1.*Add a header"),
        ("900;1,250;dog\n", "line 1.*1.250 or 1250"),
        ("start_ms;end_ms;label\n1.250;2.500;dog\n", "line 2.*1.250 or 1250"),
        ("a.wav,0,1,dog\nchecked twice\n", "line 2.*Remove the row"),
        ("0\t1\tdoor slam\nabout 2\t3\tdog\n", "line 2.*'about 2' is not a time"),
        ("von;bis;was\n0;1;dog\n", "line 1.*neither a header nor a label"),
        ("start,end,confidence\n0,1,0.5\n", "line 1.*Call that column 'label'"),
        ("start_ms,end_s,label\n0,1,dog\n", "line 1.*one unit"),
        ("start_sample,end_sample,label\n0,1,dog\n", "sample rate"),
        ("a/x.wav,0,1,dog\nb/x.wav,0,1,dog\n", "line 2.*both 'x'"),
        ("file,start,end,label\na.wav,0,1,dog\n,2,3,dog\n", "line 3.*names no file"),
        ("start,end,species,type\n0,1,wren,song\n", "line 1.*which of species, type"),
        ("session,start,end,label\nx,0,1,dog\ny,0,1,dog\n", "line 1.*'session' may name several"),
        ("A,0.5,1.5,1.0\n", "line 1.*which numbers"),
        ("A\t0.5\t1.5\t1.0\tyes\n", "line 1.*which numbers"),
        ("file,start,end,label\na.wav,,,dog\n", "line 2.*not a time"),
    ],
)
def test_a_faulty_or_ambiguous_table_is_explained(table, text, message):
    with pytest.raises(UserError, match=message):
        read_annotations(table(text).parent, "events")  # in a folder too, it is not passed over


@pytest.mark.parametrize("time", ["1,203.5", "1.203,5", "1\u00a0203.5"])
def test_a_pasted_table_with_clear_thousands_marks_and_padding(tmp_path, time):
    (tmp_path / "a.csv").write_text(f"```csv\nrecording;start;end;label\na;1;{time};dog\0\n```\n", "utf-8")
    assert read_label_table(tmp_path / "a.csv") == {"a": [(1, 1203.5, "dog")]}


def test_a_label_over_two_lines_is_not_cut(tmp_path):
    (tmp_path / "a.csv").write_text('recording,start,end,label\na,1,2,"dog\nbarks"\n')
    with pytest.raises(UserError, match=r"line 2.*not closed"):
        read_label_table(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["1\t2.5\t\n4\t5\t\n", "1\t2.5\n4\t5\n", "start,end,label\n1,2.5,\n4,5,\n"])
def test_regions_without_names_are_one_class(table, text):
    assert read_annotations(table(text).parent, "events") == {"clip": [(1, 2.5, "event"), (4, 5, "event")]}


def test_speakers_and_classes_come_from_their_own_columns(table):
    path = table("start,end,label,speaker,mood\n0,1,question,Ana,calm\n")
    assert read_annotations(path, "speakers") == {"clip": [(0, 1, "Ana")]}
    assert read_annotations(path, "events") == {"clip": [(0, 1, "question")]}
    assert read_annotations(path, "events", tier="Mood") == {"clip": [(0, 1, "calm")]}


@pytest.mark.parametrize(
    "times",
    [
        "{0}\t{1}\t{3}\t{4}\t{6}\t{7}",
        "{0}\t{1}\t{2}\t{3}\t{4}\t{5}\t{6}\t{7}\t{8}",
        "{0}\t{1}\t{3}\t{4}",
        "{0}\t{3}\t{6}",
        "{1}\t{4}\t{7}",
        "{2}\t{5}\t{8}",
    ],
)
@pytest.mark.parametrize("participant", ["", "Ana"])
def test_elans_export_with_any_notation_of_time(table, times, participant):
    def row(tier, start, end, text):
        cells = [n for t in (start, end, end - start) for n in (f"00:00:{t:06.3f}", t, round(t * 1000))]
        return f"{tier}\t{participant * ('A' in tier)}\t{times.format(*cells)}\t{text}\n"

    folder = table(
        row("A", 1.5, 2.5, "7") + row("gloss@A", 1.5, 2.5, "seven") + row("B", 3.0, 4.25, "")
    ).parent
    assert read_annotations(folder, "speakers") == {"clip": [(1.5, 2.5, "A"), (3, 4.25, "B")]}
    assert read_annotations(folder, "events", tier="gloss") == {"clip": [(1.5, 2.5, "seven")]}


@pytest.mark.parametrize("label", ["=1+1", "+a", "-", "@SUM(A1)", "'=1", "a;=1+1", 'a;"=1', "it's"])
def test_a_csv_holds_no_formula_and_reads_back(tmp_path, label):
    path = write_annotation(tmp_path, "=a", [Turn(0, 1, label)], 1, "csv", "events")
    for separator in ",;":
        rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert read_annotations(path, "events") == {"=a": [(0, 1, label)]}


@pytest.mark.parametrize(("written", "label"), [("dog\xa0bark", "dog bark"), ("bark.wav", "bark.wav")])
def test_a_label_is_read_as_it_looks(tmp_path, written, label):
    (tmp_path / "a.csv").write_text(f"start,end,label\n-0,1,{written}\n")
    assert repr(read_label_table(tmp_path / "a.csv")) == repr({"a": [Turn(0.0, 1.0, label)]})
