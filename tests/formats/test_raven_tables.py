import crowsetta
import pytest

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.timeline import Turn

HEADER = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)"
CALLS = [Turn(0.5, 1.25, "Möwe, juv."), Turn(1, 2, '"tick" call'), Turn(1, 2, "=wren")]


@pytest.fixture
def read(tmp_path):
    def read(columns, *rows, name="pond.Table.1.selections.txt"):
        """Each row is its number, its times and its further cells."""
        lines = [
            f"{HEADER}|{columns}",
            *(f"{n}|View|1|{times}|300.0|900.0|{rest}" for n, times, rest in rows),
        ]
        (tmp_path / name).write_text("\n".join(lines).replace("|", "\t"))
        return read_annotations(tmp_path, "events")

    return read


def test_a_selection_counts_once_whatever_its_views(read):
    found = read("Annotation", (1, "1|2", "wren"), (1, "1|2", "wren"), (2, "1|2", "wren"))
    assert found == {"pond": [(1, 2, "wren")] * 2}


def test_selections_are_placed_in_their_own_files(read):
    rows = (1, "2|3", "dawn.wav|2|wren"), (2, "64|65.5", "dusk.wav|4|robin")
    found = read("Begin File|File Offset (s)|Annotation", *rows)
    assert found == {"dawn": [(2, 3, "wren")], "dusk": [(4, 5.5, "robin")]}


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("Begin File|Annotation", ("a.wav|x", "b.wav|x"), "add the measurement 'File Offset'"),
        ("File Offset (s)|Annotation", ("2|x", "4|x"), "line 3.*add the measurement 'Begin File'"),
        ("Bird|Call", ("wren|song", "wren|alarm"), "which of Bird, Call.*--tier"),
        ("Annotation", ("wren", ""), "line 3.*no label"),
    ],
)
def test_what_a_table_leaves_open_is_refused(read, columns, cells, message):
    with pytest.raises(UserError, match=message):
        read(columns, (1, "2|3", cells[0]), (2, "64|65", cells[1]))


@pytest.mark.parametrize(
    ("columns", "cells", "label"),
    [
        ("Delta Time (s)|Avg Power Density (dB FS/Hz)|Begin Date|Bird", "1|-60|2020/1/2|wren", "wren"),
        ("Annotation|Species", "|wren", "wren"),
        ("Annotation", "", "event"),
    ],
)
def test_the_label_among_measurements(read, columns, cells, label):
    assert read(columns, (1, "2|3", cells)) == {"pond": [(2, 3, label)]}


def test_birdnets_tables(read, tmp_path):
    (tmp_path / "reed.BirdNET.results.csv").write_text(
        "Start (s),End (s),Scientific name,Common name,Confidence\n0.0,3.0,Pica pica,Eurasian Magpie,0.7\n"
    )
    found = read(
        "Common Name|Species Code|Confidence|Begin Path|File Offset (s)",
        (1, "3|6", r"Eurasian Wren|winwre4|0.8|D:\field\marsh.wav|3"),
        (2, "60|63", r"nocall|nocall|1.0|D:\field\quiet.wav|0"),
        name="BirdNET_SelectionTable.txt",
    )
    assert found == {"marsh": [(3, 6, "Eurasian Wren")], "quiet": [], "reed": [(0, 3, "Eurasian Magpie")]}


def boxes(path, **options):
    return crowsetta.formats.bbox.Raven.from_file(path, **options).to_bbox()


def test_crowsetta_reads_what_is_written(tmp_path):
    found = boxes(write_annotation(tmp_path, "pond", CALLS, 3, "raven", "events"))
    assert [(box.onset, box.offset, box.label) for box in found] == CALLS
    assert read_annotations(tmp_path, "events") == {"pond": CALLS}


def test_a_real_table_is_read_as_crowsetta_does():
    path = crowsetta.example("Recording1", return_path=True)
    (found,) = read_annotations(path, "events").values()
    assert len(found) == 6
    assert found == [(box.onset, box.offset, box.label) for box in boxes(path, annot_col="Species")]


def test_crowsettas_own_table_of_several_recordings(tmp_path):
    def annotation(name, label):
        sequence = crowsetta.Sequence.from_keyword(labels=[label], onsets_s=[0.5], offsets_s=[0.75])
        return crowsetta.Annotation(annot_path=f"{name}.not.mat", notated_path=name, seq=sequence)

    table = crowsetta.formats.seq.GenericSeq([annotation("one.cbin", "a"), annotation("two.cbin", "b")])
    table.to_file(tmp_path / "all.csv")
    assert read_annotations(tmp_path, "events") == {"one": [(0.5, 0.75, "a")], "two": [(0.5, 0.75, "b")]}
