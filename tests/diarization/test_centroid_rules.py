"""Each rule of the default clusterer, with a recording that is miscounted without it."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frametk.diarization.clustering.base import Segments, build_clusterer
from frametk.diarization.clustering.turn_taking import TurnTaking
from frametk.speaker.embedder import unit


def segments(sounds, distance=2.0, pause=0.5, overlap_share=0.0, seconds=1.0, loops=1):
    """A segment for each of the numbered `sounds`. 0 and 1 are at that squared distance, and all others at 2."""
    centres = np.eye(64)
    centres[1, :2] = 1 - distance / 2, np.sqrt(1 - (1 - distance / 2) ** 2)
    noise = np.random.default_rng(0).normal(0, 0.002, (len(sounds), 64))
    embeddings = np.tile(unit(centres[sounds] + noise), (loops, 1)).astype(np.float32)
    lengths = np.broadcast_to(seconds, len(embeddings))
    return Segments(embeddings, np.cumsum(lengths + pause) - lengths, lengths, overlap_share)


def count(recording, **settings):
    clusterer = build_clusterer({"_target_": "centroid"} | settings)
    return clusterer(recording, clusterer.threshold, 1, None).max() + 1


def halves(length):
    return [0] * length + [1] * length


SHORT_TALK = segments(halves(10), 0.36, overlap_share=0.1)
CASES = {
    "a few seconds may stray from their speaker": (segments(halves(5), 0.4), 1, {"unsure_power": 0}, 2),
    "a minute is as sure as any length": (segments(halves(100), 0.187), 1, {"sure_seconds": 1000}, 2),
    "unbroken speech is one voice": (
        segments([0, 0, 0, 1, 1, 1] * 10, 0.28, pause=0),
        1,
        {"alternation_weight": 0},
        2,
    ),
    "a short conversation keeps like voices apart": (SHORT_TALK, 2, {"shortness_power": 0}, 1),
    "a short monologue does not": (segments(halves(10), 0.36), 1, {"conversation_overlap_share": 0}, 2),
    "a rare tone of voice is nobody new after an hour": (
        segments(([0] * 47 + [1] * 3) * 21, 0.34),
        1,
        {"largest_seconds": 36000},
        2,
    ),
    "blocks find more speakers than one start holds": (
        segments(np.arange(30).repeat(30)),
        30,
        {"block_seconds": 36000},
        25,
    ),
    "like voices in a crowd stay apart": (
        segments(np.tile(np.arange(8).repeat(19), 4), 0.26),
        8,
        {"crowd_threshold_share": 1},
        7,
    ),
    "a cough is no speaker": (
        segments([0] * 60 + [1], seconds=np.array([1.0] * 60 + [0.5])),
        1,
        {"least_speaker_seconds": 0.1},
        2,
    ),
    "a loop counts once": (segments(halves(5), 0.4, loops=10), 1, {"repeat_share": 0}, 2),
    "the count has a limit": (segments(np.arange(5).repeat(60)), 5, {"most_speakers": 3}, 3),
}


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_is_needed(rule):
    recording, right, without, wrong = CASES[rule]
    assert (count(recording), count(recording, **without)) == (right, wrong)


BY_ORDER = {"alternation_weight": 0, "conversation_weight": 0.7, "succession_weight": 0.8}
BREAK_BEFORE_EVERY_THIRD = np.tile([0.5, 0, 0], 30)


@pytest.mark.parametrize(
    ("sounds", "distance", "by_order", "by_distance"),
    [
        pytest.param([0, 0, 0, 1, 1, 1] * 15, 0.16, 2, 1, id="like voices take turns at breaks"),
        pytest.param([0, 1, 1, 1, 0, 0] * 15, 0.28, 1, 2, id="a voice changes its tone within phrases"),
        pytest.param(halves(45), 0.35, 1, 2, id="somebody changes microphone"),
        pytest.param(halves(45), 0.5, 2, 2, id="one talk follows another"),
        pytest.param(([0] * 9 + [1] * 9) * 5, 0.22, 2, 2, id="long turns are still turns"),
    ],
)
def test_the_order_of_turns_settles_close_cases(sounds, distance, by_order, by_distance):
    recording = segments(sounds, distance, pause=BREAK_BEFORE_EVERY_THIRD)
    assert (count(recording, **BY_ORDER), count(recording, alternation_weight=0)) == (by_order, by_distance)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=30))
def test_turn_taking_counts_each_pair_as_if_nobody_else_spoke(sequence):
    clusters, runs_on = map(np.array, zip(*sequence, strict=True))
    order = TurnTaking.of(clusters, runs_on, np.ones(4))
    for a, b in itertools.permutations(range(4), 2):
        places = [place for place, cluster in enumerate(clusters) if cluster in (a, b)]
        changes = [(i, j) for i, j in itertools.pairwise(places) if clusters[i] != clusters[j]]
        unbroken = sum(j == i + 1 and runs_on[i] for i, j in changes)
        assert (order.run_ons[a, b], order.exchanges[a, b]) == (unbroken, len(changes) - unbroken)


def test_the_spec_holds_every_setting_for_the_packed_model():
    spec = build_clusterer({"_target_": "centroid", "block_seconds": 300}).spec
    assert (spec["_target_"], spec["block_seconds"], spec["unsure_power"], len(spec)) == (
        "centroid",
        300,
        0.8,
        20,
    )
