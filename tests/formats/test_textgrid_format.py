import pytest
from corpus_support import write_short_textgrid
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid as praat

from frametk.errors import UserError
from frametk.formats.annotations import read_annotations, write_annotation
from frametk.timeline import Turn, merge_turns

# The first tier ends too early, and its intervals overlap, as in real corpora.
SHORT_FORM = """File type = "ooTextFile"
Object class = "TextGrid"

0
10
<exists>
2
"IntervalTier"
"张伟"
0
5
3
0 1 " "
6 8 "say ""hi"" [1]
xmin = 3!"
7 9 "yes" ! 1 comment
"TextTier"
"marks"
0
10
1
2.5 "click"
"""

turn_lists = st.lists(
    st.builds(
        lambda start, length, label: Turn(start / 100, (start + length) / 100, label),
        st.integers(0, 500),
        st.integers(1, 300),
        st.sampled_from(["dog", "dog+", "two words", 'a "quote"', "张伟"]),
    ),
    max_size=8,
)


def read_textgrid(path, kind):
    return read_annotations(path, kind)["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tiers_are_speakers_and_texts_are_events(tmp_path, encoding):
    path = tmp_path / "a.TextGrid"
    path.write_text(SHORT_FORM, encoding, newline="\r\n")
    assert read_textgrid(path, "speakers") == [Turn(6, 8, "张伟"), Turn(7, 9, "张伟")]
    assert read_textgrid(path, "events") == [
        Turn(2.5, 2.5, "click"),
        Turn(6, 8, 'say "hi" [1]\nxmin = 3!'),
        Turn(7, 9, "yes"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5\n3\n", "5\n2\n", "line 16.*'size'"),
        ("<exists>\n2", "<exists>\n1", "line 17.*'size'"),
        ('2.5 "click"\n', "", "line 21.*'size'"),
        ("7 9", "9 7", "line 16.*before the start"),
        ('"张伟"', '""', "line 9.*no name"),
        ('"TextGrid"', '"Pitch"', "Save as text file"),
    ],
)
def test_damage_is_located(tmp_path, old, new, message):
    (tmp_path / "a.TextGrid").write_text(SHORT_FORM.replace(old, new), "utf-8")
    with pytest.raises(UserError, match=message):
        read_textgrid(tmp_path / "a.TextGrid", "speakers")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    turn_lists, st.sampled_from(["speakers", "events"]), st.sampled_from(["long_textgrid", "short_textgrid"])
)
def test_a_round_trip_through_praatio(tmp_path_factory, turns, kind, form):
    expected = merge_turns(turns) if kind == "speakers" else sorted(turns)
    path = write_annotation(tmp_path_factory.mktemp("textgrid"), "a", turns, 6.0, "textgrid", kind)
    assert read_textgrid(path, kind) == expected

    grid = praat.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    assert sorted(Turn(*entry) for tier in grid.tiers for entry in tier.entries) == expected
    grid.save(str(path), form, includeBlankSpaces=True)
    assert read_textgrid(path, "events") == expected


@pytest.mark.parametrize(
    ("tiers", "speakers"),
    [
        ({"Speaker": ["Ana", "Bo"], "words": ["hello", "there"]}, ["Ana", "Bo"]),
        ({"Speaker": ["talk", "laugh"], "Listener": ["talk"]}, ["Listener", "Speaker"]),
        ({"speaker": ["Well, let us begin.", "Any questions?"]}, ["speaker"]),
    ],
)
def test_a_tier_of_speakers_names_is_told_from_a_speakers_tier(tmp_path, tiers, speakers):
    intervals = {name: [(i, i + 1, text) for i, text in enumerate(texts)] for name, texts in tiers.items()}
    write_short_textgrid(tmp_path / "a.TextGrid", intervals)
    assert sorted({turn.label for turn in read_textgrid(tmp_path / "a.TextGrid", "speakers")}) == speakers


def test_the_chronological_form(tmp_path):
    text = '"Praat chronological TextGrid text file"\n0 9 ! Time domain.\n2 ! Number of tiers.\n'
    text += (
        '"IntervalTier" "Ana" 0 9\n"TextTier" "marks" 0 9\n\n! Ana:\n1 0 2\n"yes"\n2 3\n"click"\n1 2 9\n""\n'
    )
    (path := tmp_path / "a.TextGrid").write_text(text)
    assert read_textgrid(path, "speakers") == [(0, 2, "Ana")]
    assert read_textgrid(path, "events") == [(0, 2, "yes"), (3, 3, "click")]
    path.write_text(text.replace("2 3", "3 3"))
    with pytest.raises(UserError, match="line 10: there is no tier 3"):
        read_textgrid(path, "events")


@pytest.mark.parametrize(("second_start", "names"), [(2, ("events",)), (1.5, ("a", "b"))])
def test_events_share_a_tier_unless_they_overlap(tmp_path, second_start, names):
    turns = [Turn(1, 2, "a"), Turn(second_start, 3, "b")]
    path = write_annotation(tmp_path, "a", turns, 4, "textgrid", "events")
    assert praat.openTextgrid(str(path), includeEmptyIntervals=False).tierNames == names
    assert read_textgrid(path, "events") == read_textgrid(path, "speakers") == turns
