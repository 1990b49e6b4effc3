import json
import sys
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import turns_on_a_grid
from support import DATA

from frametk.formats.annotations import read_annotations
from frametk.scoring.detection import DetectionCounts
from frametk.scoring.events import event_counts, event_ratios, score_events
from frametk.timeline import FrameGrid, Turn

SCORING_DATA = DATA / "scoring"

# Crowded, on a coarse grid, so that detections compete and errors often equal the collar exactly.
event_lists = st.lists(turns_on_a_grid(10, (5, 14), (1, 12), "ab"), min_size=1, max_size=12)


@pytest.fixture(scope="module")
def sed_eval():
    # Its dependency imports pkg_resources, which setuptools no longer has and the metrics never use.
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pkg_resources", ModuleType("pkg_resources"))
        return pytest.importorskip("sed_eval")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(event_lists, event_lists), min_size=1, max_size=2))
def test_sed_eval_agrees(sed_eval, recordings):
    reference, hypothesis = (
        {str(name): pair[side] for name, pair in enumerate(recordings)} for side in (0, 1)
    )
    result = score_events(reference, hypothesis, tolerance_seconds=0.2)
    oracles = {
        "segment": sed_eval.sound_event.SegmentBasedMetrics(list(result["classes"])),
        "event": sed_eval.sound_event.EventBasedMetrics(list(result["classes"])),
    }
    for measure, oracle in oracles.items():
        for pair in recordings:
            oracle.evaluate(
                *([{"onset": a, "offset": b, "event_label": c} for a, b, c in side] for side in pair)
            )
        assert result["overall"][f"{measure}_f1"] == pytest.approx(oracle.overall_f_measure()["f_measure"])
        for label, scores in result["classes"].items():
            expected = oracle.class_wise_f_measure(label)
            assert list(scores[measure].values()) == pytest.approx(
                np.nan_to_num([expected[rate] for rate in ("precision", "recall", "f_measure")])
            )
    pooled = sum((event_counts(*pair) for pair in recordings), DetectionCounts())
    assert pooled.f1 == result["overall"]["event_f1"]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(event_lists, event_lists)
def test_frame_f1_equals_counting_frames(reference, hypothesis):
    hypothesis = [Turn(start + 0.004, end + 0.006, label) for start, end, label in hypothesis]
    true, found = (FrameGrid(0.01, 0.005).activity(side, "ab", 300) for side in (reference, hypothesis))
    result = score_events({"x": reference}, {"x": hypothesis})
    assert result["overall"]["frame_f1"] == pytest.approx(
        2 * (true & found).sum() / (true.sum() + found.sum())
    )
    assert (
        np.trace(result["confusion"]["frames"]) - result["confusion"]["frames"][0][0] == (true & found).sum()
    )


def test_matching_is_one_to_one_and_as_large_as_possible():
    reference = [Turn(1.0, 3.0, "a"), Turn(1.05, 2.0, "a")]
    assert event_counts(reference, [Turn(1.0, 2.2, "a"), Turn(1.1, 3.0, "a")]) == DetectionCounts(2, 0, 0)
    assert event_counts(reference, [Turn(1.0, 2.2, "a"), Turn(1.0, 3.0, "b")]) == DetectionCounts(1, 1, 1)


def test_the_confusion_matrix():
    reference = [Turn(0, 2, "dog"), Turn(1, 2, "owl"), Turn(3, 4, "dog")]
    hypothesis = [Turn(0, 2, "dog"), Turn(3, 4.5, "cat")]
    assert score_events({"x": reference}, {"x": hypothesis}, {"x": 10})["confusion"] == {
        "labels": ["(background)", "cat", "dog", "owl"],
        "frames": [[650, 50, 0, 0], [0, 0, 0, 0], [0, 100, 200, 0], [100, 0, 0, 0]],
    }


def test_onset_errors_beyond_the_collar_count():
    reference = [Turn(start, start + 3, "dog") for start in (1, 11, 21, 31)]
    hypothesis = [Turn(1.1, 4, "dog"), Turn(10.5, 14, "dog"), Turn(22, 24, "dog"), Turn(31, 34, "cat")]
    assert score_events({"x": reference}, {"x": hypothesis})["overall"]["median_onset_error_seconds"] == 0.5


def test_a_recording_and_a_class_that_are_never_detected_lower_the_scores():
    dog, owl = [Turn(0, 3, "dog")], [Turn(0, 1, "owl")]
    result = score_events({"x": dog, "y": owl}, {"x": dog, "stray": owl})
    assert result["overall"]["frame_f1"] == pytest.approx(6 / 7)
    assert [result["overall"][f"macro_{measure}_f1"] for measure in ("frame", "segment", "event")] == [
        0.5
    ] * 3
    assert (result["only_in_reference"], result["only_in_hypothesis"]) == (["y"], ["stray"])


def test_no_events_at_all_are_not_a_perfect_score():
    result = json.loads(json.dumps(score_events({"x": []}, {"x": []}, {"x": 1}), allow_nan=False))
    assert (result["overall"]["event_f1"], result["overall"]["median_onset_error_seconds"]) == (0, None)
    assert result["confusion"]["frames"] == [[100]]


@pytest.mark.skipif(not SCORING_DATA.is_dir(), reason="needs the public scoring data")
def test_real_systems_score_as_in_sed_eval():
    def read(name):
        return read_annotations(SCORING_DATA / name, "events")

    (reference,), (detected,) = read("office_reference.txt").values(), read("office_detected.txt").values()
    assert event_counts(reference, detected) == DetectionCounts(8, 70, 60)
    office = score_events({"office": reference}, {"office": detected}, tolerance_seconds=0.2)["overall"]
    street = score_events(read("street_reference.tsv"), read("street_detected.tsv"))["overall"]
    scores = office["event_f1"], office["segment_f1"], street["segment_f1"]
    assert scores == pytest.approx((0.1096, 0.4338, 0.3101), abs=5e-5)


def test_a_uem_keeps_unlabelled_time_out_of_every_figure():
    reference = {"a": [Turn(1, 6, "dog")], "unlisted": [Turn(0, 1, "dog")]}
    hypothesis = {"a": [Turn(1, 4.5, "dog"), Turn(5, 7, "cat")]}
    result = score_events(reference, hypothesis, {"a": 20}, {"a": [(0, 4), (8, 10)]})
    assert [result["overall"][f"{measure}_f1"] for measure in ("frame", "segment", "event")] == [1, 1, 1]
    assert result["confusion"] == {"labels": ["(background)", "dog"], "frames": [[300, 0], [0, 300]]}
    assert (result["protocol"]["region"], result["not_scored"]) == ("uem", ["unlisted"])


def test_every_interval_resamples_the_figure_that_it_stands_beside():
    reference = {f"clip{n}": [Turn(n, n + 3, "dog"), Turn(0, 1, f"class{n % 3}")] for n in range(9)}
    hypothesis = {f"clip{n}": [Turn(n, 1.5 * n + 2, "dog"), Turn(0, 1, f"class{n % 4}")] for n in range(9)}
    result = score_events(reference | {"silent": []}, hypothesis)
    assert len(result["intervals"]) == 10
    for key, ratio in event_ratios(result).items():
        assert ratio.value == pytest.approx(result["overall"][key])
        assert result["intervals"][key][0] < ratio.value < result["intervals"][key][1]
