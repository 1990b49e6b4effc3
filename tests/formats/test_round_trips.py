"""What each writer writes, its reader reads back, also for names that look like the format's own syntax."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from frametk.errors import UserError
from frametk.formats.annotations import SUFFIXES, read_annotations, recordings_text, write_annotation
from frametk.formats.cmvn import mean_and_scale, read_cmvn, write_cmvn
from frametk.formats.kaldi import read_table, write_table
from frametk.formats.text import as_field
from frametk.formats.uem import read_uem, write_uem
from frametk.timeline import Turn, merge_spans, merge_turns

pytestmark = pytest.mark.parametrize("examples", [40, pytest.param(600, marks=pytest.mark.slow)])

PIECES = [*"\"',;|#=+-@\\<>&!.%[]", "a", "é", "会", "1", "2.5", "0:01", "<NA>", "a.wav", " - words"]
PIECES += ["start", "end", "SPEAKER", "speaker", "events", "words", "comments", "sil", "nocall", "# ", "b c"]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map(
    lambda own: " ".join("".join(own).split())
)
SPANS = st.tuples(st.integers(0, 5000), st.integers(1, 2000)).map(lambda ms: (ms[0] / 1000, sum(ms) / 1000))
TURNS = st.lists(st.builds(lambda span, label: Turn(*span, label), SPANS, NAMES), max_size=4)
FIELDS = NAMES.map(lambda name: name.replace(" ", "_")).filter(lambda name: name[0] not in "#;")  # comments


@pytest.mark.parametrize("kind", ["speakers", "events"])
@pytest.mark.parametrize("file_format", SUFFIXES)
def test_labels(tmp_path, file_format, kind, examples):
    @settings(max_examples=examples)
    @given(TURNS)
    def check(turns):
        # Audacity cannot escape, and a spreadsheet's quotation marks are taken off.
        assume(file_format != "audacity" or not any(label[0] == label[-1] == '"' for *_, label in turns))
        write_annotation(tmp_path, "a", turns, 7, file_format, kind)
        if file_format in ("rttm", "ctm"):
            turns = [turn._replace(label=turn.label.replace(" ", "_")) for turn in turns]
        tidy = merge_turns if kind == "speakers" else sorted
        assert {name: tidy(own) for name, own in read_annotations(tmp_path, kind).items()} == {
            "a": tidy(turns)
        }

    check()


@pytest.mark.parametrize("file_format", ["rttm", "ctm", "csv"])
def test_recordings_that_share_a_file(tmp_path, file_format, examples):
    @settings(max_examples=examples)
    @given(st.lists(NAMES.map(as_field).filter(lambda name: name[0] != "."), min_size=1, max_size=3))
    @example(["SPEAKER"])
    @example(["#1"])
    def check(names):
        # In a table, a recording may be given as its file.
        turns = {name.replace("\\", "_").replace(".wav", ""): [Turn(1, 2, "x")] for name in names}
        path = tmp_path / f"all.{file_format}"
        try:
            path.write_text(recordings_text(path, turns, file_format))
        except UserError as error:
            assert file_format == "ctm" and "comment" in str(error)
        else:
            assert read_annotations(path, "events") == turns

    check()


def test_regions_and_kaldi_tables(tmp_path, examples):
    @settings(max_examples=examples)
    @given(st.dictionaries(FIELDS, st.tuples(st.lists(SPANS, min_size=1, max_size=3), NAMES), max_size=3))
    def check(entries):
        write_uem(tmp_path / "uem", {name: spans for name, (spans, _) in entries.items()})
        assert read_uem(tmp_path / "uem") == {
            name: merge_spans(spans) for name, (spans, _) in entries.items()
        }
        write_table(tmp_path / "text", table := {name: text for name, (_, text) in entries.items()})
        assert read_table(tmp_path / "text") == table

    check()


@pytest.mark.parametrize("file_format", ["kaldi", "funasr"])
def test_cmvn(tmp_path, file_format, examples):
    for seed in range(examples):
        random = np.random.default_rng(seed)
        frames = random.normal(random.uniform(-50, 50), random.uniform(0.1, 9), (20, random.integers(1, 9)))
        statistics = np.array([[*frames.sum(0), len(frames)], [*np.square(frames).sum(0), 0]])
        write_cmvn(tmp_path / "cmvn", statistics, file_format)
        mean, scale = mean_and_scale(read_cmvn(tmp_path / "cmvn"))
        assert mean == pytest.approx(frames.mean(0)) and scale == pytest.approx(1 / frames.std(0))
