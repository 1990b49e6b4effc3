import json
import math
import re
import shutil
import subprocess
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.detection import DetectionPrecisionRecallFMeasure
from pyannote.metrics.diarization import DiarizationErrorRate
from scipy.optimize import linear_sum_assignment
from strategies import turns_on_a_grid
from support import DATA

from frametk.errors import UserError
from frametk.formats.rttm import read_rttm, write_rttm
from frametk.formats.uem import write_uem
from frametk.scoring.der import DiarizationErrors, diarization_errors
from frametk.scoring.detection import DetectionCounts, span_counts
from frametk.scoring.diarization import diarization_ratios, score_diarization
from frametk.timeline import Turn, labels_of, merge_turns

SCORING_DATA = DATA / "scoring"

turn_lists = st.lists(turns_on_a_grid(10, (0, 200), (1, 80), "ABCD"), max_size=10)


def speaker(label, *spans):
    return [Turn(*span, label) for span in spans]


@pytest.mark.parametrize(
    ("reference", "span", "options", "der", "scored_seconds"),
    [
        (speaker("A", (0, 10)), (0, 8), {"collar_seconds": 0.25}, 18.42, 9.5),
        (speaker("A", (2, 10)), (0, 12), {}, 50, 8),
        (speaker("A", (2, 10)), (0, 12), {"region": "reference"}, 0, 8),
        (speaker("A", (2, 10)), (0, 12), {"uem": {"f.a": [(0, 11)]}}, 37.5, 8),
        (speaker("A", (0, 7), (4, 10)), (0, 10), {}, 0, 10),
        (speaker("A", (0, 7), (4, 10)), (0, 10), {"skip_overlap": True}, 0, 7),
        (speaker("A", (0, 5), (5, 10)), (0, 10), {"collar_seconds": 0.25}, 0, 9),
        (speaker("A", (0, 6)) + speaker("B", (4, 10)), (0, 10), {}, 50, 12),
        (speaker("A", (0, 6)) + speaker("B", (4, 10)), (0, 10), {"skip_overlap": True}, 50, 8),
        (
            speaker("A", (0, 0.5), (1, 1.5), (2, 2.5), (3, 3.5)) + speaker("B", (5, 6.5)),
            (0, 6.5),
            {"collar_seconds": 0.25},
            200,
            1,
        ),
    ],
)
def test_small_cases(reference, span, options, der, scored_seconds):
    overall = score_diarization({"f.a": reference}, {"f.a": speaker("x", span)}, **options)["overall"]
    assert (overall["der"], overall["scored_seconds"]) == pytest.approx((der, scored_seconds), abs=0.005)


def test_recordings_are_pooled_by_time_and_one_sided_ones_are_named():
    reference = {"long": speaker("A", (0, 90)), "short": speaker("A", (0, 10))}
    result = score_diarization(reference, {"long": speaker("x", (0, 90)), "stray": speaker("x", (0, 5))})
    overall = result["overall"]
    assert [overall[key] for key in ("der", "miss", "false_alarm", "confusion", "jer")] == [10, 10, 0, 0, 50]
    assert (overall["right_speaker_count"], overall["recordings"]) == (1, 2)
    assert overall["speaker_count_error"] == 0.5
    assert result["only_in_reference"] == ["short"]
    assert result["only_in_hypothesis"] == result["not_scored"] == ["stray"]


def test_a_uem_chooses_the_recordings():
    reference = {"a": speaker("A", (0, 10)), "b": speaker("A", (0, 10))}
    hypothesis = {"a": speaker("x", (0, 10)), "silent": speaker("x", (0, 5))}
    result = score_diarization(reference, hypothesis, {"a": [(0, 10)], "silent": [(0, 10)]})
    assert (result["overall"]["false_alarm"], result["not_scored"]) == (50, ["b"])


def test_jer_speech_overlap_and_speaker_counts():
    reference = speaker("A", (0, 6)) + speaker("B", (4, 10))
    hypothesis = speaker("x", (0, 6)) + speaker("y", (5, 8)) + speaker("z", (10, 12))
    scores = score_diarization({"a": reference}, {"a": hypothesis})["files"]["a"]
    assert scores["jer"] == pytest.approx(25)
    assert scores["speech"] == pytest.approx({"precision": 0.8, "recall": 0.8, "f1": 0.8})
    assert scores["overlap"] == pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3})
    assert (scores["reference_speakers"], scores["system_speakers"]) == (2, 3)


@pytest.mark.parametrize("hypothesis", [[], speaker("x", (0, 1))])
def test_rates_without_reference_speech_are_not_perfect(hypothesis):
    result = json.loads(json.dumps(score_diarization({"a": []}, {"a": hypothesis}), allow_nan=False))
    assert (result["overall"]["der"], result["overall"]["jer"]) == (None, None)
    assert result["overall"]["speech"]["f1"] == 0
    assert math.isnan(diarization_errors([], hypothesis).percentages()["der"])


def test_turns_without_length_count_for_nothing():
    turns = speaker("A", (0, 4), (2, 2), (6, 6)) + speaker("B", (5, 5))
    assert diarization_errors(turns, turns) == DiarizationErrors(scored_seconds=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypothesis": {"b": []}}, r"\(a\) and the hypothesis \(b\)"),
        ({"uem": {"b": [(0, 1)]}}, r"the UEM \(b\)"),
        ({"uem": {"a": [(0, 1)]}, "region": "reference"}, "Give one of them"),
        ({"collar_seconds": -1}, "collar"),
        ({"collar_seconds": math.nan}, "collar"),
    ],
)
def test_what_cannot_be_scored_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        score_diarization(**{"reference": {"a": []}, "hypothesis": {"a": []}} | options)


def test_span_counts_keep_to_the_regions():
    assert span_counts([(0, 4), (2, 6)], [(5, 9)], regions=[(1, 8)]) == DetectionCounts(1, 2, 4)
    assert span_counts([(0, 4)], [(5, 9)], regions=[]) == span_counts([], []) == DetectionCounts()


def annotation(turns):
    result = Annotation()
    for track, (start, end, label) in enumerate(merge_turns(turns)):
        result[Segment(start, end), track] = label
    return result


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(turn_lists, turn_lists)
def test_without_a_collar_pyannote_agrees(reference, hypothesis):
    regions = [(1.0, 12.0), (15.0, 25.0)]
    sides, uem = (
        (annotation(reference), annotation(hypothesis)),
        Timeline([Segment(*span) for span in regions]),
    )
    der = DiarizationErrorRate().compute_components(*sides, uem=uem)
    expected = [der[key] for key in ("total", "missed detection", "false alarm", "confusion")]
    assert astuple(diarization_errors(reference, hypothesis, regions)) == pytest.approx(expected, abs=1e-5)

    speech = DetectionPrecisionRecallFMeasure().compute_components(*sides, uem=uem)
    counts = span_counts([turn[:2] for turn in reference], [turn[:2] for turn in hypothesis], regions)
    assert (counts.hits, counts.hits + counts.false_alarms, counts.hits + counts.misses) == pytest.approx(
        (speech["relevant retrieved"], speech["retrieved"], speech["relevant"])
    )


def random_turns(random):
    """Times are whole milliseconds, so that no two speaker mappings tie. Speakers overlap themselves."""
    starts, lengths = random.integers(0, 60_000, 30), random.integers(100, 6000, 30)
    labels = random.integers(0, random.integers(1, 7), 30)
    return [
        Turn(start / 1000, (start + length) / 1000, f"s{label}")
        for start, length, label in zip(starts, lengths, labels, strict=True)
    ]


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
@settings(max_examples=24, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 0.25]), st.booleans(), st.booleans())
def test_md_eval_agrees(tmp_path_factory, seed, collar_seconds, skip_overlap, with_uem):
    folder, random = tmp_path_factory.mktemp("md_eval"), np.random.default_rng(seed)
    reference, hypothesis = ({name: random_turns(random) for name in "abc"} for _ in range(2))
    uem = {name: [(0, 20.5), (30, 70)] for name in reference}
    write_rttm(folder / "ref", reference)
    write_rttm(folder / "hyp", hypothesis)
    write_uem(folder / "uem", uem)
    command = ["sctk", "md-eval", "-r", "ref", "-s", "hyp", "-c", str(collar_seconds)]
    command += ["-1"] * skip_overlap + ["-u", "uem"] * with_uem
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    names = ("SCORED SPEAKER", "MISSED SPEAKER", "FALARM SPEAKER", "SPEAKER ERROR")
    expected = [float(re.search(rf"{name} TIME = *([\d.]+)", report)[1]) for name in names]

    where = {"uem": uem} if with_uem else {"region": "reference"}
    result = score_diarization(
        reference, hypothesis, collar_seconds=collar_seconds, skip_overlap=skip_overlap, **where
    )
    assert seconds_of(result) == pytest.approx(expected, abs=0.006)
    assert result["overall"]["der"] == pytest.approx(
        float(re.search(r"ERROR = ([\d.]+) percent", report)[1]), abs=0.01
    )


def jers_on_frames(reference, hypothesis, regions):
    """JER as dscore defines it, on a matrix of speakers by hundredths of a second."""
    milliseconds = np.arange(0, 70_000, 10)

    def covered(spans):
        return np.any(
            [(round(1000 * s[0]) <= milliseconds) & (milliseconds < round(1000 * s[1])) for s in spans], 0
        )

    true, found = (
        np.array(
            [covered([t for t in turns if t.label == name]) & covered(regions) for name in labels_of(turns)]
        )
        for turns in (reference, hypothesis)
    )
    true = true[true.any(axis=1)]
    costs = 1 - (true[:, None] & found).sum(axis=2) / (true[:, None] | found).sum(axis=2)
    paired = costs[linear_sum_assignment(costs)]
    return [*paired, *[1] * (len(true) - len(paired))]


@given(st.integers(0, 2**32), st.sampled_from([[(0, 70)], [(3.005, 20.5), (30, 31)]]))
def test_jer_equals_its_definition_on_frames(seed, regions):
    random = np.random.default_rng(seed)
    reference, hypothesis = ({name: random_turns(random) for name in "ab"} for _ in range(2))
    expected = [jer for name in "ab" for jer in jers_on_frames(reference[name], hypothesis[name], regions)]
    result = score_diarization(reference, hypothesis, dict.fromkeys("ab", regions), collar_seconds=0.25)
    assert result["overall"]["jer"] == pytest.approx(100 * np.mean(expected))


def test_every_interval_resamples_the_figure_that_it_stands_beside():
    random = np.random.default_rng(0)
    reference, hypothesis = ({name: random_turns(random) for name in "abcdefgh"} for _ in range(2))
    result = score_diarization(reference, hypothesis, collar_seconds=0.25)
    overall = result["overall"] | {
        f"{name}_f1": result["overall"][name]["f1"] for name in ("speech", "overlap")
    }
    ratios = diarization_ratios(result["files"])
    assert len(result["intervals"]) == 8
    for key, (low, high) in result["intervals"].items():
        assert low < overall[key] < high
        assert ratios[key].value == pytest.approx(overall[key])


def seconds_of(result):
    return [result["overall"][f"{name}_seconds"] for name in ("scored", "miss", "false_alarm", "confusion")]


@pytest.mark.skipif(not SCORING_DATA.is_dir(), reason="needs the public scoring data")
@pytest.mark.parametrize(
    ("system", "collar_seconds", "skip_overlap", "region", "md_eval_seconds", "dscore_jer"),
    [
        ("vb", 0, False, None, (33952.95, 3341.52, 700.03, 3257.83), 29.16),
        ("vb", 0.25, False, None, (24795.75, 1593.65, 289.59, 1617.38), 29.16),
        ("vb", 0.25, True, None, (18852.91, 0.16, 289.59, 563.07), 29.16),
        ("vb", 0.25, False, (300, 900), (7707.14, 492.45, 88.54, 463.61), None),
        ("spectral", 0, False, None, (33952.95, 3896.73, 771.40, 3329.81), 30.63),
        ("spectral", 0.25, False, None, (24795.75, 1743.48, 324.71, 1741.24), 30.63),
    ],
)
def test_real_systems_on_ami(system, collar_seconds, skip_overlap, region, md_eval_seconds, dscore_jer):
    reference, hypothesis = (read_rttm(SCORING_DATA / f"ami_{name}.rttm") for name in ("reference", system))
    uem = {name: [region] for name in reference} if region else None
    result = score_diarization(reference, hypothesis, uem, collar_seconds, skip_overlap)
    assert seconds_of(result) == pytest.approx(md_eval_seconds, abs=0.006)
    assert dscore_jer in (None, round(result["overall"]["jer"], 2))
