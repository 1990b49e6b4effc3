"""Names in a stream, on made-up embeddings whose speakers are known."""

import pickle

import numpy as np
import pytest

from frametk.diarization.decoding import Decisions
from frametk.diarization.evidence import Evidence
from frametk.diarization.live_speakers import LiveSpeakers
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.settings import Analysis
from frametk.speaker.embedder import unit
from frametk.timeline import FrameGrid

GRID, STEP, SIZE = FrameGrid(0.25, 0.125), 16, 48  # a step is 4 s
VOICES = unit(np.random.default_rng(0).normal(size=(40, SIZE)))


def live_speakers(max_speakers=None):
    diarizer = Diarizer(None, None, decisions=Decisions("clustering_osd"), analysis=Analysis(wccn=False))
    return LiveSpeakers(diarizer, max_speakers)


def numbers(speakers, people, seed=0):
    """The number given to each step, in which one of the people talks; None is silence, and a tuple an overlap."""
    rng, found = np.random.default_rng(seed), []
    for step in people:
        talking = [] if step is None else np.atleast_1d(step).tolist()
        embeddings = VOICES[talking].sum(axis=0) + 0.1 * rng.normal(size=(STEP, SIZE))
        voices = np.tile(np.arange(3) < len(talking), (STEP, 1))
        voices[-1] = 0
        arrays = (np.float32(each) for each in (embeddings, voices))
        window = Evidence(*arrays, GRID, 4.0, np.eye(SIZE, dtype=np.float32))
        speaking = speakers.decide(window, 0, STEP)
        assert all((own == voices[:, 0]).all() for own in speaking.values())
        found.append(tuple(sorted(speaking)) if len(speaking) > 1 else next(iter(speaking), None))
    return found


def test_speakers_are_numbered_as_they_join_and_overlap_is_given_to_both():
    assert numbers(live_speakers(), [7, None, 3, 7, 5, (5, 7), 3]) == [0, None, 1, 0, 2, (0, 2), 1]


def test_a_crowd_keep_their_numbers_though_they_never_fit_one_clustering():
    people = [*np.repeat(range(30), 3).tolist(), *range(30)]
    assert numbers(live_speakers(), people) == people


def test_a_number_outlasts_a_long_monologue_and_hours_of_silence_in_constant_memory():
    speakers, sizes = live_speakers(), []
    assert numbers(speakers, [0, 1]) == [0, 1]
    for seed in (1, 2):
        people = [2] * 40 + [None] * 1000
        assert numbers(speakers, people, seed) == people
        sizes.append(len(pickle.dumps(speakers)))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)
    assert numbers(speakers, [1, 0, 3], seed=3) == [1, 0, 3]


@pytest.mark.parametrize("most", [1, 2, 3])
def test_no_more_numbers_than_max_speakers(most):
    found = numbers(live_speakers(most), [0, 1, 2, 3, 4, 0, 4, 5])
    assert found[:most] == list(range(most))
    assert set(found) == set(range(most))
