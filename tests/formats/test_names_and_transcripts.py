import json
import unicodedata

import pytest

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.formats.uem import read_uem
from frametk.timeline import Turn

SEGMENTS = [{"start": 0.5, "end": 2, "text": " Hi.", "speaker": "A"}, {"start": 3, "end": 4, "speaker": "B"}]


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    "file_format", ["rttm", "textgrid", "eaf", "raven", "audacity", "csv", "ctm", "json"]
)
@pytest.mark.parametrize("kind", ["speakers", "events"])
def test_decomposed_accents_are_composed(tmp_path, file_format, kind):
    path = write_annotation(tmp_path, "réunion", [Turn(0, 1, "Möwe")], 1, file_format, kind)
    path.write_text(decomposed(path.read_text("utf-8")), "utf-8")
    path.rename(path.with_name(decomposed(path.name)))
    assert read_annotations(tmp_path, kind) == {"réunion": [(0, 1, "Möwe")]}


def test_also_in_a_uem(tmp_path):
    (tmp_path / "uem").write_text(decomposed("réunion 1 0 1\n") + "réunion 1 1 2\n", "utf-8")
    assert read_uem(tmp_path) == {"réunion": [(0, 2)]}


def test_the_references_encoding_does_not_garble_an_output_in_utf_8(frametk, tmp_path):
    for encoding in ("cp1251", "utf-8"):
        (tmp_path / f"{encoding}.txt").write_text("0\t1\tсобака\n", encoding)
    for output in ("cp1251.txt", "utf-8.txt"):
        command = ("score", "events", tmp_path / "cp1251.txt", tmp_path / output, "--json")
        assert "--encoding" in frametk(*command).err
        assert json.loads(frametk(*command, "--encoding", "cp1251").out)["overall"]["event_f1"] == 1


def test_a_transcript_gives_turns_unless_there_are_labels(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps({"language": "en", "segments": SEGMENTS}))
    (tmp_path / "c.json").write_text(json.dumps({"segments": [{"start": 0, "end": 1, "text": "Hi."}]}))
    write_annotation(tmp_path, "b", [Turn(0, 1, "Ana")], 1, "rttm", "speakers")
    assert read_annotations(tmp_path, "speakers") == {"a": [(0.5, 2, "A"), (3, 4, "B")], "b": [(0, 1, "Ana")]}
    with pytest.raises(UserError, match="segment 1 has no speaker"):
        read_annotations(tmp_path / "c.json", "speakers")
