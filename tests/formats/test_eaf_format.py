import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pympi import Eaf

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.timeline import Turn, merge_turns


@pytest.fixture
def document():
    eaf = Eaf()
    eaf.add_linguistic_type("gloss", constraints="Symbolic_Association", timealignable=False)
    eaf.add_tier("Ana")
    eaf.add_tier("Bo")
    eaf.add_tier("English", ling="gloss", parent="Ana")
    eaf.add_annotation("Ana", 500, 2000, "hola")
    eaf.add_annotation("Bo", 3000, 4250, "")
    eaf.add_ref_annotation("English", "Ana", 1000, "hello")
    return eaf


@pytest.fixture
def read(tmp_path):
    def read(eaf, kind, tier=None, old="", new=""):
        eaf.to_file(str(path := tmp_path / "a.eaf"))
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        return read_annotations(path, kind, tier=tier)["a"]

    return read


def test_top_tiers_are_speakers_and_dependent_ones_take_their_times(document, read):
    assert read(document, "speakers") == [(0.5, 2, "Ana"), (3, 4.25, "Bo")]
    assert read(document, "events", "English") == [(0.5, 2, "hello")]
    assert read(document, "events", "Ana,Bo") == [(0.5, 2, "hola"), (3, 4.25, "Bo")]
    with pytest.raises(UserError, match=r"'Ana', 'Bo', 'English'.*--tier"):
        read(document, "events")


def test_times_are_those_of_the_audio(document, read):
    document.add_linked_file("a.wav", time_origin=10_000)
    assert read(document, "speakers") == [(10.5, 12, "Ana"), (13, 14.25, "Bo")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('TIME_VALUE="3000"', "", "tier 'Bo'.*no times of their own"),
        ('TIME_VALUE="3000"', 'TIME_VALUE="5000"', "tier 'Bo'.*before the start"),
        ('TIME_SLOT_ID="', 'TIME_SLOT_ID="x', "leads to no time"),
        ('<TIER TIER_ID="', '<TIER PARTICIPANT="Ana" TIER_ID="', "a speaker each"),
        ("</TIER>", "", "is not XML.*line"),
        ("<ANNOTATION_DOCUMENT", '<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT', "DOCTYPE"),
        ("<ANNOTATION_DOCUMENT", '<!DOCTYPE a [<!ENTITY b SYSTEM "b.txt">]><ANNOTATION_DOCUMENT', "DOCTYPE"),
    ],
)
def test_a_faulty_document_is_explained(document, read, old, new, message):
    with pytest.raises(UserError, match=message):
        read(document, "speakers", None, old, new)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.builds(
            lambda start, length, label: Turn(start / 1000, (start + length) / 1000, label),
            st.integers(0, 5000),
            st.integers(1, 2000),
            st.sampled_from(["dog", "dog+", '<b a="&amp;">', "<!DOCTYPE a>", "张伟"]),
        ),
        max_size=6,
    ),
    st.sampled_from(["speakers", "events"]),
)
def test_a_round_trip_through_pympi(tmp_path_factory, turns, kind):
    path = write_annotation(tmp_path_factory.mktemp("eaf"), "a", turns, 7, "eaf", kind)
    expected, eaf = merge_turns(turns) if kind == "speakers" else sorted(turns), Eaf(str(path))
    annotations = (each for tier in eaf.get_tier_names() for each in eaf.get_annotation_data_for_tier(tier))
    assert sorted((start / 1000, end / 1000, text) for start, end, text in annotations) == expected
    assert read_annotations(path, kind) == {"a": expected}
    eaf.to_file(str(path))
    assert read_annotations(path, kind) == {"a": expected}


def test_a_character_that_xml_cannot_hold(tmp_path):
    write_annotation(tmp_path, "a", [Turn(0, 1, "a\x07b")], 1, "eaf", "events")
    assert read_annotations(tmp_path, "events") == {"a": [(0, 1, "a b")]}
