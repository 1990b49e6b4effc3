from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config_of

from frametk.detection.decoding import EventDecoder, Rule
from frametk.detection.tuning import Scored, tune_events
from frametk.errors import UserError
from frametk.scoring.events import score_events
from frametk.timeline import FrameGrid, Turn

GRID = FrameGrid(0.02, 0.01)
OPEN = config_of("events").detect


def decode(rows, exclusive=False, **rules):
    probabilities = np.array(rows, np.float32).T
    events = EventDecoder(list(rules), rules, exclusive)(probabilities, GRID, 0.02 * len(probabilities))
    return [(round(event.start / 0.02), round(event.end / 0.02), event.label) for event in events]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule(), [(0, 2), (3, 4), (7, 10)]),
        (Rule(threshold=0.7), [(0, 2), (3, 4)]),
        (Rule(prior=0.5), [(0, 2), (3, 4)]),
        (Rule(merge_gap_seconds=0.02), [(0, 4), (7, 10)]),
        (Rule(min_duration_seconds=0.04), [(0, 2), (7, 10)]),
        (Rule(min_confidence=0.7), [(0, 2), (3, 4)]),
        (Rule(smoothing_seconds=0.06), [(0, 3), (8, 10)]),
    ],
)
def test_each_part_of_a_rule(rule, expected):
    assert decode([[0.9, 0.9, 0, 0.9, 0, 0, 0, 0.6, 0.6, 0.6]], a=rule) == [(*span, "a") for span in expected]


def test_overlapping_classes_are_all_kept_unless_they_exclude_each_other():
    rows, low = [[0.5, 0.5], [0.4, 0.4]], Rule(threshold=0.3)
    assert decode(rows, a=low, b=low) == [(0, 2, "a"), (0, 2, "b")]
    assert decode(rows, exclusive=True, a=low, b=low) == [(0, 2, "a")]
    assert decode(rows, exclusive=True, a=low, b=replace(low, prior=2)) == [(0, 2, "b")]


def test_a_softmax_merges_a_gap_across_a_flicker_but_not_across_an_event():
    a, b = [0.9, 0.9, 0, 0.9, 0, 0, 0.9], [0, 0, 0.9, 0, 0.9, 0.9, 0]
    rules = {"a": Rule(merge_gap_seconds=0.1), "b": Rule(min_duration_seconds=0.04)}
    assert decode([a, b], exclusive=True, **rules) == [(0, 4, "a"), (4, 6, "b"), (6, 7, "a")]


RULES = st.builds(
    Rule,
    merge_gap_seconds=st.sampled_from([0, 0.02, 0.06, 1]),
    min_duration_seconds=st.sampled_from([0, 0.04, 0.08]),
    min_confidence=st.sampled_from([0, 0.5, 0.7]),
)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0.6, 0.9])), min_size=1, max_size=30),
    st.tuples(RULES, RULES, RULES),
    st.integers(1, 5),
)
def test_a_softmax_never_gives_overlapping_events_offline_or_live(frames, rules, block):
    probabilities = np.array([np.eye(4)[winner, :3] * value for winner, value in frames], np.float32)
    decoder, seconds = EventDecoder("abc", dict(zip("abc", rules, strict=True)), True), 0.02 * len(frames)
    events = decoder(probabilities, GRID, seconds)
    assert all(first.end <= second.start for first, second in pairwise(events))

    trackers, live = decoder.trackers(GRID), []
    for first in range(0, len(frames), block):
        live += decoder.follow(trackers, probabilities[first : first + block], None)
    live += decoder.follow(trackers, probabilities[:0], seconds)
    assert [(pytest.approx(e.start), pytest.approx(e.end), e.label) for e in sorted(live)] == [
        event[:3] for event in events
    ]


def noisy_dev(seed=0):
    """Long hums and short ticks, under noise that invites heavy smoothing."""
    rng, recordings = np.random.default_rng(seed), []
    for _ in range(6):
        turns = [Turn(start, start + 2, "hum") for start in (1, 8, 15)] + [
            Turn(at, at + 0.06, "tick") for at in (5, 6, 12)
        ]
        truth = GRID.activity(turns, ["hum", "tick"], 1000)
        logits = 4 * truth - 3.5 + rng.normal(size=truth.shape) * [1.5, 0.4]
        recordings.append(Scored((1 / (1 + np.exp(-logits))).astype(np.float32), turns, 20.0))
    return recordings


def tuned(settings=OPEN):
    untuned = EventDecoder(["hum", "tick"], {"hum": Rule(), "tick": Rule()}, exclusive=False)
    return tune_events(untuned, True, noisy_dev(), GRID, settings, event_weight=0.25)


def scores_on_new_data(decoder):
    recordings = dict(enumerate(noisy_dev(seed=1)))
    detected = {
        str(n): [e.turn for e in decoder(r.probabilities, GRID, r.seconds)] for n, r in recordings.items()
    }
    return score_events({str(n): r.reference for n, r in recordings.items()}, detected)["classes"]


def test_tuning_mends_long_events_and_spares_short_ones():
    decoder = tuned()
    scores = scores_on_new_data(decoder)
    assert scores["hum"]["event"]["f1"] > 0.9
    assert scores["tick"]["event"]["recall"] == 1
    assert max(decoder.rules["tick"].smoothing_seconds, decoder.rules["tick"].min_duration_seconds) <= 0.06


def test_a_value_that_the_user_sets_is_not_tuned():
    rule = tuned(replace(OPEN, threshold=0.42, smoothing_seconds=0.0, priors={"hum": 3})).rules["hum"]
    assert (rule.threshold, rule.smoothing_seconds, rule.prior) == (0.42, 0.0, 3)


@pytest.mark.parametrize(("wanted", "other"), [("recall", "precision"), ("precision", "recall")])
def test_a_target_is_met_at_the_least_cost(wanted, other):
    plain = replace(OPEN, smoothing_seconds=0.0, merge_gap_seconds=0.0, min_duration_seconds=0.0)
    easy, hard = (
        scores_on_new_data(tuned(replace(plain, **{f"target_{wanted}": t})))["hum"]["frame"]
        for t in (0.8, 0.97)
    )
    assert 0.78 < easy[wanted] < 0.95 < hard[wanted]
    assert easy[other] > hard[other]


def test_a_target_needs_dev_curves():
    settings = replace(config_of("events").detect, target_recall=0.9)
    with pytest.raises(UserError, match="no dev curves"):
        EventDecoder(["a"], {"a": Rule()}, exclusive=False).overridden(settings)
