import json

import pytest
from corpus_support import write_short_textgrid

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations

WORDS, PHONES = [(0.5, 1, "no"), (1, 1.5, "sp")], [(0.5, 0.75, "N"), (0.75, 1, "OW")]
ALIGNED = {"A - words": WORDS, "A - phones": PHONES, "B - words": [(2, 3, "o")], "B - phones": [(2, 3, "OW")]}
TWO = [(0.5, 1, "A"), (2, 3, "B")]


@pytest.fixture
def read(tmp_path):
    def read(tiers, kind, tier=None):
        write_short_textgrid(tmp_path / "a.TextGrid", tiers)
        return read_annotations(tmp_path, kind, tier=tier)["a"]

    return read


@pytest.mark.parametrize(
    "tiers",
    [
        ALIGNED,
        {"A": [(0.5, 1, "look")], "xds@A": [(0, 4, "C")], "B": [(2, 3, "0.")], "vcm@B": [(2, 3, "N")]},
        {"ref@A": [(0.5, 1, "001")], "tx@A": [(0.5, 1, "look")], "ref@B": [(2, 3, "002")]},
        {"A": [(0.5, 1, "sounding"), (1, 4, "silent")], "B": [(2, 3, "sounding")], "Notes": [(0, 4, "loud")]},
        {"speaker": [(0, 0.5, "<sil>"), *TWO], "words": WORDS},
    ],
)
def test_the_speakers_among_other_tiers(read, tiers):
    assert read(tiers, "speakers") == TWO


@pytest.mark.parametrize("names", [("A@monday", "B@monday"), ("sp", "words"), ("notes", "A - words")])
def test_a_tier_named_after_its_text_is_a_speaker_whatever_the_name(read, names):
    turns = [(n, n + 1, name) for n, name in enumerate(names)]
    assert read({turn[2]: [turn] for turn in turns}, "speakers") == turns


@pytest.mark.parametrize(
    ("kind", "names"),
    [("events", ("words", "phones")), ("speakers", ("words", "phones")), ("events", ("motifs", "elements"))],
)
def test_levels_of_the_same_sounds_are_not_pooled(read, kind, names):
    with pytest.raises(UserError, match="'{}', '{}'.*--tier".format(*names)):
        read(dict(zip(names, (WORDS, PHONES), strict=True)), kind)


def test_events_that_overlap_may_lie_on_several_tiers(read):
    assert read({"1": [(0, 2, "dog")], "2": [(1, 3, "car")]}, "events") == [(0, 2, "dog"), (1, 3, "car")]


def test_choosing_tiers(read):
    assert read(ALIGNED, "events", "A - phones") == PHONES
    assert read(ALIGNED, "events", "phones") == [*PHONES, (2, 3, "OW")]
    assert read(ALIGNED, "events", "B*") == [(2, 3, "OW"), (2, 3, "o")]
    assert read(ALIGNED, "speakers", "words") == TWO
    with pytest.raises(UserError, match=r"no tier 'phone'.*'A - words'"):
        read(ALIGNED, "events", "words, phone")


def test_the_commands_take_a_tier_that_the_output_lacks(frametk, tmp_path):
    write_short_textgrid(grid := tmp_path / "a.TextGrid", {"words": WORDS, "phones": PHONES})
    output = tmp_path / "out/a.eaf"
    for command in (("convert", grid, "-o", output), ("score", "events", grid, grid)):
        assert "'words', 'phones'" in " ".join(frametk(*command).err.split())
    assert frametk("convert", grid, "-o", output, "--tier", "phones").status == 0
    assert read_annotations(output, "events") == {"a": PHONES}
    scores = json.loads(frametk("score", "events", grid, output, "--tier", "phones", "--json").out)
    assert scores["overall"]["event_f1"] == 1
    assert frametk("report", grid, output, "--events", "--tier", "phones", "-o", tmp_path).status == 0
