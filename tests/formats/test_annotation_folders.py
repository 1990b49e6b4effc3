import pytest

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.timeline import Turn

RTTM = "SPEAKER {} 1 1 1 <NA> <NA> A <NA> <NA>\n"
UNRELATED = {
    "a.wav": "RIFF",
    "a.npz": "PK\0\0",
    "a.uem": "a 1 0 10\n",
    "a.rttm.bak": RTTM.format("a"),
    "._a.rttm": "\0\5\26\7",
    "README.txt": "Labels look like this:\n0.5 1.0 dog\n",
    "README.md": "Turns look like this:\n" + RTTM.format("example"),
    "notes.txt": "",
    "session.txt": "Recorded from start to end on the second floor.\nRoom 12 30 people came.\nIt rained.\n",
    "metadata.csv": "file,seconds,rate\na.wav,10.0,16000\n",
    "results.json": '{"der": 1}',
    "segments": "u a 0 1\n",
}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.mark.parametrize("kind", ["speakers", "events"])
@pytest.mark.parametrize("file_format", ["rttm", "textgrid", "eaf", "raven", "audacity", "csv", "json"])
@pytest.mark.parametrize("turns", [[], [Turn(0, 2.5, "张伟"), Turn(1.25, 3, "B"), Turn(4, 5, "B")]])
def test_what_is_written_reads_back(tmp_path, kind, file_format, turns):
    path = write_annotation(tmp_path, "f.a", turns, 5.0, file_format, kind)
    assert read_annotations(path, kind) == read_annotations(tmp_path, kind) == {"f.a": turns}


def test_a_folder_of_mixed_formats_among_other_files(tmp_path):
    annotations = {
        "a.RTTM": RTTM.format("a"),
        "ref": "; no extension\n" + RTTM.format("b"),
        "c.Mix-Headset": RTTM.format("c"),
        "deeper/my call.txt": "1\t2\tA\n",
        "d.json": '[{"start": 1, "end": 2, "label": "A", "confidence": 0.5}]',
        "e.ctm": "e 1 1 1 A\n",
        "list.tsv": "f.wav\t1\t2\tA\n",
        "note.txt": "1\t2\tA\n",
    }
    fill(tmp_path, annotations | UNRELATED | {"note.wav": "RIFF"})
    expected = {name: [Turn(1, 2, "A")] for name in ("a", "b", "c", "my_call", "d", "e", "f", "note")}
    assert read_annotations(tmp_path, "events") == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/x.txt": "0\t1\tA\n", "b/x.txt": "0\t1\tB\n"}, "both describe the recording 'x'"),
        ({"all.rttm": RTTM.format("x"), "x.rttm": ""}, "both describe the recording 'x'"),
        ({"x.txt": "0\t1\tA\noops\n"}, r"x\.txt, line 2"),
        ({"x.json": '[{"start": 0,\n "end": '}, r"x\.json, line 2"),
        ({"x.json": '[{"start": 0, "end": 1}]'}, "event 1 has no label"),
        ({"x.json": '[{"start": NaN, "end": 1, "label": "A"}]'}, "event 1.*not a time"),
        (UNRELATED, "holds no annotations"),
    ],
)
def test_a_faulty_folder_is_explained(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read_annotations(fill(tmp_path, files), "events")


def test_a_missing_path(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        read_annotations(tmp_path / "lost", "speakers")
