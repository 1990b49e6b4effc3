from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frametk.scoring.breakdown import break_down, worst_stretches
from frametk.scoring.der import diarization_errors
from frametk.scoring.error_map import ErrorMap, Outcome
from frametk.timeline import Turn


def turns(**speakers):
    return [Turn(*span, name) for name, spans in speakers.items() for span in spans]


def random_side(seed):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 30_000, random.integers(0, 15))
    ends = starts + random.integers(0, 8000, len(starts))
    return [Turn(a / 1000, b / 1000, f"s{random.integers(5)}") for a, b in zip(starts, ends, strict=True)]


def seconds_by_outcome(tracks):
    tracks = list(filter(None, tracks))
    return {
        kind: sum((own.ends - own.starts)[own.outcomes == kind].sum() for own in tracks) for kind in Outcome
    }


def rows(breakdown, key):
    return {name: tuple(own.values()) for name, own in breakdown[key].items() if any(own.values())}


@given(
    st.integers(0, 2**32),
    st.sampled_from([None, [(2, 9), (12, 25)]]),
    st.sampled_from([0, 0.25]),
    st.booleans(),
)
def test_every_view_adds_up_to_the_der(seed, regions, collar_seconds, skip_overlap):
    arguments = random_side(seed), random_side(seed + 1), regions, collar_seconds, skip_overlap
    scored, miss, false_alarm, confusion = expected = astuple(diarization_errors(*arguments))
    errors = ErrorMap(*arguments)
    breakdown = break_down([errors])

    def summed(key):
        return pytest.approx(
            np.sum([list(row.values()) for row in breakdown[key].values()], axis=0), abs=1e-4
        )

    assert expected == summed("by_voices")
    assert expected == summed("by_distance")
    assert (scored, miss, 0, confusion) == summed("by_turn_length")
    assert sum(breakdown["by_cause"].values()) == pytest.approx(miss + false_alarm + confusion, abs=1e-4)
    assert min(breakdown["by_cause"].values()) >= 0
    true, found = (seconds_by_outcome(row[side] for row in errors.rows) for side in (0, 1))
    drawn = true[Outcome.MISS], found[Outcome.FALSE_ALARM], true[Outcome.CONFUSION], found[Outcome.CONFUSION]
    assert drawn == pytest.approx((miss, false_alarm, confusion, confusion), abs=1e-4)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "causes"),
    [
        (turns(A=[(0, 10)]), turns(x=[(1, 12)]), {"missed_speech": 1, "false_speech": 2}),
        (turns(A=[(0, 10)], B=[(4, 7)]), turns(x=[(0, 10)]), {"missed_overlap": 3}),
        (turns(A=[(0, 10)], B=[(4, 7)]), [], {"missed_speech": 10, "missed_overlap": 3}),
        (turns(A=[(0, 10)]), turns(x=[(0, 10)], y=[(2, 4)]), {"false_overlap": 2}),
        (turns(A=[(0, 7)], B=[(7, 10)]), turns(x=[(0, 10)]), {"unpaired_speaker": 3}),
        (turns(A=[(0, 10)]), turns(x=[(0, 6)], y=[(6, 10)]), {"unpaired_speaker": 4}),
        (turns(A=[(0, 5)], B=[(5, 10)]), turns(x=[(0, 7)], y=[(7, 10)]), {"wrong_speaker": 2}),
        # B and y never meet, so neither is the other's partner.
        (
            turns(A=[(0, 7)], B=[(7, 10)]),
            turns(x=[(0, 10)], y=[(11, 12)]),
            {"unpaired_speaker": 3, "false_speech": 1},
        ),
    ],
)
def test_causes(reference, hypothesis, causes):
    by_cause = break_down([ErrorMap(reference, hypothesis)])["by_cause"]
    assert {cause: seconds for cause, seconds in by_cause.items() if seconds} == causes


def test_events_are_paired_by_name():
    errors = ErrorMap(turns(dog=[(0, 4)], cat=[(6, 9)]), turns(cat=[(0, 4), (7, 11)]), by_name=True)
    assert break_down([errors])["by_cause"] == {"missed_event": 1, "false_event": 2, "wrong_class": 4}


def test_errors_fall_in_the_right_rows():
    breakdown = break_down([ErrorMap(turns(A=[(0, 5), (5, 12)], B=[(8, 8.4)]), turns(x=[(0.2, 13.5)]))])
    assert rows(breakdown, "by_voices") == {
        "0": (0, 0, 1.5, 0),
        "1": (11.6, 0.2, 0, 0),
        "2": (0.8, 0.4, 0, 0),
    }
    assert rows(breakdown, "by_turn_length") == {
        "under 0.5 s": (0.4, 0.4, 0, 0),
        "10 s or more": (12, 0.2, 0, 0),
    }
    assert {name: row[1:3] for name, row in rows(breakdown, "by_distance").items()} == {
        "under 0.1 s": (0.3, 0.1),
        "0.1 to 0.25 s": (0.3, 0.15),
        "0.25 to 0.5 s": (0, 0.25),
        "0.5 to 1 s": (0, 0.5),
        "1 s or more": (0, 0.5),
    }


def test_the_worst_stretches_are_centred_apart_and_from_several_recordings():
    maps = {
        "bad": ErrorMap(turns(A=[(0, 1), (20, 24), (50, 53)]), []),
        "fair": ErrorMap(turns(A=[(30, 32)]), []),
        "perfect": ErrorMap(turns(A=[(0, 9)]), turns(x=[(0, 9)])),
    }
    worst = [("bad", 18, 26, 4), ("bad", 47.5, 55.5, 3), ("fair", 27, 35, 2), ("bad", 0, 8, 1)]
    assert list(map(astuple, worst_stretches(maps, "missed_speech", 9))) == worst
    assert list(map(astuple, worst_stretches(maps, "missed_speech", 2))) == [worst[0], worst[2]]
    assert worst_stretches(maps, "false_speech", 3) == []
