import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from strategies import turns_on_a_grid

from frametk.formats.rttm import write_rttm
from frametk.scoring import sequences
from frametk.scoring.detection import DetectionCounts
from frametk.scoring.events import event_counts, score_events
from frametk.timeline import FrameGrid, Turn

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
event_lists = st.lists(turns_on_a_grid(100, (0, 30), (1, 12), "abc"), max_size=10)


def train(seconds, label="a", late=0.0, count=20):
    return [Turn(5 * n + late, 5 * n + late + seconds, label) for n in range(count)]


def score(reference, hypothesis, **options):
    return score_events({"x": reference}, {"x": hypothesis}, **options)


def test_each_event_has_the_tolerance_of_its_own_length():
    for labels in ("ab", "aa"):
        reference = train(0.086, labels[0]) + train(3, labels[1], late=1, count=5)
        late = [Turn(start + 0.15, end + 0.15, label) for start, end, label in reference]
        result = score(reference, late)
        assert result["overall"]["event_f1"] == 5 / 25 == event_counts(reference, late, None).f1
        assert [result["protocol"][key] for key in ("least_collar_seconds", "collar_seconds")] == [0.043, 0.2]
        assert score(reference, late, tolerance_seconds=0.2)["overall"]["event_f1"] == 1
    assert score(train(0.086), train(0.086, late=0.04))["overall"]["event_f1"] == 1


def test_calls_of_milliseconds_get_finer_frames_and_boundaries():
    result = score(train(0.003), train(0.003, late=0.002))
    assert [result["overall"][f"{key}_f1"] for key in ("frame", "event")] == pytest.approx([1 / 3, 0])
    assert result["overall"]["boundary_f1"] == 0.5  # each detection starts near a true end
    assert result["protocol"]["frame_seconds"] == 0.0001
    assert result["protocol"]["boundary_tolerance_seconds"] == 0.0015
    assert score(train(0.02), [])["protocol"]["frame_seconds"] == 0.01


@seeded
@given(st.text("abc", max_size=40), st.text("abc", max_size=40), st.sampled_from([1, 2, 5, 512]))
def test_the_edit_distance_equals_the_full_table(first, second, block):
    costs = list(range(len(second) + 1))
    for row, one in enumerate(first, start=1):
        above, costs = costs, [row]
        for column, other in enumerate(second):
            costs.append(min(costs[-1] + 1, above[column + 1] + 1, above[column] + (one != other)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequences, "_BLOCK", block)
        assert sequences.edit_distance(first, second) == costs[-1]


@seeded
@given(event_lists, event_lists)
def test_boundaries_equal_the_best_assignment(reference, hypothesis):
    true, found = (
        np.unique([round(100 * time) for event in side for time in event[:2]])
        for side in (reference, hypothesis)
    )
    near = abs(true[:, None] - found) <= 2
    hits = near[linear_sum_assignment(near, maximize=True)].sum()
    expected = DetectionCounts(hits, len(found) - hits, len(true) - hits)
    assert sequences.boundary_counts(reference, hypothesis, 0.02) == expected


@seeded
@given(event_lists, event_lists)
def test_confusions_equal_counting_frames(reference, hypothesis):
    result = score(reference, hypothesis, durations={"x": 0.5})
    step, labels = result["protocol"]["frame_seconds"], result["confusion"]["labels"][1:]
    grid = FrameGrid(step, step / 2)
    true, found = (grid.activity(side, labels, round(0.5 / step)) for side in (reference, hypothesis))
    rows, columns = (np.c_[~own.any(axis=1), own].astype(int) for own in (true & ~found, found & ~true))
    expected = rows.T @ columns
    np.fill_diagonal(expected, np.c_[~(true | found).any(axis=1), true & found].sum(axis=0))
    assert result["confusion"]["frames"] == expected.tolist()


def test_sequences_and_boundaries_are_pooled_over_recordings():
    phones = [Turn(0.1 * n, 0.1 * n + 0.1, label) for n, label in enumerate("abbc")]
    merged = [Turn(0.32, 0.4, "d"), Turn(0, 0.13, "a"), Turn(0.13, 0.32, "b")]
    overall = score_events({"x": phones, "y": phones[:1]}, {"x": merged})["overall"]
    assert overall["sequence_error_rate"] == 3 / 5
    assert (overall["boundary_precision"], overall["boundary_recall"]) == (3 / 4, 3 / 7)
    assert overall["boundary_f1"] == 6 / 11
    assert score([], phones)["overall"]["sequence_error_rate"] is None


def test_memory_follows_the_events_and_not_the_classes():
    reference = [Turn(n, n + 0.5, f"class{n % 300}") for n in range(3000)]
    hypothesis = [Turn(start + 0.1, end + 0.1, label) for start, end, label in reference]
    tracemalloc.start()
    result = score(reference, hypothesis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["overall"]["frame_f1"] == 0.8
    assert peak < 10_000_000  # a number for each class at each boundary would take 29 MB


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seconds, late in (("ref", 0.086, 0), ("late", 0.086, 0.15), ("long", 2, 0)):
        write_rttm(tmp_path / f"{name}.rttm", {"x": train(seconds, late=late)})


def test_the_command_states_its_tolerance(files, frametk):
    printed = frametk("score", "events", "ref.rttm", "late.rttm").out
    assert "The tolerance is 0.043 s (half of each true event's length" in printed
    assert "Sequence error rate: 0.000\nBoundaries: precision 0.000, recall 0.000, F1 0.000" in printed
    result = json.loads(
        frametk("score", "events", "ref.rttm", "late.rttm", "--tolerance", "0.2", "--json").out
    )
    assert (result["overall"]["event_f1"], result["overall"]["boundary_f1"]) == (1, 1)
    for value in ("-1", "nan", "inf"):
        assert "Give seconds" in frametk("score", "events", "ref.rttm", "late.rttm", "--tolerance", value).err
    assert "only with --events" in frametk("report", "ref.rttm", "late.rttm", "--tolerance", "1").err


@pytest.mark.parametrize(("name", "reason"), [("ref", "collar_seconds is 0.2 and 0.043"), ("long", "")])
def test_scores_of_the_first_release_are_paired_where_the_tolerance_is_the_same(
    files, frametk, tmp_path, name, reason
):
    old = json.loads(
        frametk("score", "events", f"{name}.rttm", "late.rttm", "--tolerance", "0.2", "--json").out
    )
    del old["sequences"], old["protocol"]["boundary_tolerance_seconds"]
    (tmp_path / "old.json").write_text(json.dumps(old))
    printed = frametk("compare", "old.json", "late.rttm", "--reference", f"{name}.rttm", "--events").out
    assert reason in printed and ("B minus A" in printed) == (not reason)
