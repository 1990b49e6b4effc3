from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from frametk.data.corpus import Recording
from frametk.detection.smoothing import smooth
from frametk.diarization.decoding import Decisions, SpeakerScores
from frametk.diarization.evidence import Evidence
from frametk.diarization.naming import stranger_threshold
from frametk.diarization.pipeline import Diarizer, Given
from frametk.diarization.profiles import profiles_from
from frametk.diarization.settings import Analysis, Score
from frametk.diarization.sond.model import SondModel
from frametk.diarization.sond.task import frame_errors
from frametk.diarization.tuning import DiarizationTuner
from frametk.diarization.wccn import whitener
from frametk.models.powerset import power_set
from frametk.scoring.der import diarization_errors
from frametk.simulation.turn_taking import draw_turns
from frametk.speaker.embedder import unit
from frametk.timeline import FrameGrid, Turn, labels_of, spans_with_voices

GRID = FrameGrid(0.04, 0.0125)


def evidence_of(turns, seconds, room=0.0):
    """What perfect networks would give, with noise. `room` is added to every voice alike."""
    rng = np.random.default_rng(0)
    activity = GRID.activity(turns, labels_of(turns), round(seconds / 0.04))
    voices, counts = unit(rng.normal(size=(activity.shape[1] + 1, 64))), activity.sum(axis=1, keepdims=True)
    embeddings = activity @ voices[1:] + room * voices[0] + rng.normal(0, 0.3, (len(activity), 64))
    return Evidence(
        embeddings.astype(np.float32), (counts > np.arange(3)).astype(np.float32), GRID, seconds, np.eye(64)
    )


def turns_of(evidence, sond, decisions, given=None):
    return Diarizer(None, None, sond=sond, decisions=decisions).turns(evidence, given or Given())


def cluster_speakers(evidence, merge_threshold, **given):
    diarizer = Diarizer(None, None, decisions=Decisions(merge_threshold=merge_threshold))
    return diarizer.profiles(evidence, Given(**given))


def taking_turns(speakers, rounds):
    return [
        Turn(5 * i, 5 * i + 4.5, str(i % speakers)) for i in range(speakers * rounds)
    ], 5 * speakers * rounds


@pytest.mark.parametrize("room", [0, 1])
@pytest.mark.parametrize(("speakers", "rounds"), [(1, 1), (1, 40), (2, 2), (5, 6), (21, 4), (4, 150)])
def test_speakers_are_counted_from_seconds_to_an_hour(speakers, rounds, room):
    assert (
        len(cluster_speakers(evidence_of(*taking_turns(speakers, rounds), room), Decisions().merge_threshold))
        == speakers
    )


def test_audio_that_repeats_for_hours_has_no_more_speakers():
    once = evidence_of(*taking_turns(4, 5), room=1)
    looped = replace(once, embeddings=np.tile(once.embeddings, (72, 1)), voices=np.tile(once.voices, (72, 1)))
    assert len(cluster_speakers(looped, Decisions().merge_threshold)) == 4
    brief = evidence_of(*taking_turns(2, 2))
    jingle = replace(
        brief, embeddings=np.tile(brief.embeddings, (60, 1)), voices=np.tile(brief.voices, (60, 1))
    )
    assert cluster_speakers(jingle, 0.1) == pytest.approx(cluster_speakers(brief, 0.1), abs=1e-5)
    assert [len(cluster_speakers(looped, 0.15, num_speakers=count)) for count in (2, 6)] == [2, 6]


@pytest.mark.parametrize("times", [2, 5, 7])
def test_repeats_count_once_in_a_short_recording_too(times):
    once = evidence_of(*taking_turns(2, 2))
    looped = replace(
        once, embeddings=np.tile(once.embeddings, (times, 1)), voices=np.tile(once.voices, (times, 1))
    )
    for threshold in (0.02, 0.05, 0.1):
        assert cluster_speakers(looped, threshold) == pytest.approx(
            cluster_speakers(once, threshold), abs=1e-5
        )


def test_somebody_who_has_the_floor_once_in_an_hour_is_found():
    turns = [Turn(0, 1800, "a"), Turn(1801, 1821, "b"), Turn(1822, 3600, "a")]
    assert len(cluster_speakers(evidence_of(turns, 3600, room=1.5), Decisions().merge_threshold)) == 2


def test_a_second_speaker_is_added_only_where_that_lowers_the_expected_error():
    # The same chance of overlap, with one likely second speaker and then with three unlikely ones.
    speakers = np.array([[1, 0.6, 0, 0], [1, 0.2, 0.2, 0.2]])
    scores = SpeakerScores(speakers, np.array([[1, 0.6], [1, 0.6]]))
    assert scores.activity(evidence_of(*taking_turns(1, 1)), Decisions()).sum(axis=1).tolist() == [2, 1]


def test_whitening_uncovers_speakers_under_a_strong_nuisance():
    turns, seconds = taking_turns(3, 12)
    evidence = evidence_of(turns, seconds)
    words = np.random.default_rng(1).normal(0, 3, (len(evidence.voices) // 5, 4)).repeat(5, axis=0)
    drowned = evidence.embeddings + np.pad(words, ((0, 0), (0, 60))).astype(np.float32)
    whitened = drowned @ whitener(drowned, evidence.voices[:, 0] > 0, GRID, Analysis())
    activity = evidence.activity(turns)

    def share_named_right(embeddings):
        closest = (smooth(embeddings, GRID, 0.5) @ profiles_from(embeddings, activity).T).argmax(axis=1)
        return np.mean((closest == activity.argmax(axis=1))[activity.any(axis=1)])

    assert share_named_right(drowned) < 0.95 < 0.99 < share_named_right(whitened)


def test_somebody_who_only_talks_over_another_is_found():
    turns = [Turn(0, 20, "a"), Turn(4, 6, "b"), Turn(12, 13, "b")]
    evidence, decisions = evidence_of(turns, 20), Decisions("clustering_osd")
    assert diarization_errors(turns, turns_of(evidence, None, decisions)).percentages()["der"] < 1
    assert labels_of(turns_of(evidence, None, decisions, Given(max_speakers=1))) == ["speaker1"]


@pytest.mark.parametrize(("clips", "moves"), [(1, False), (20, True)])
def test_one_clip_does_not_move_the_merge_threshold_far(clips, moves):
    turns = [Turn(0, 14, "a"), Turn(15, 19, "b")]
    dev = [(Recording("clip", Path(), turns, 20), evidence_of(turns, 20, room=3), Given())] * clips
    tuned, _ = DiarizationTuner(dev, Diarizer(None, None), Score(0, False)).tune(Decisions("clustering"))
    assert (tuned.merge_threshold != Decisions().merge_threshold) == moves


def test_a_given_count_is_obeyed():
    evidence = evidence_of(*taking_turns(4, 5))
    assert [len(cluster_speakers(evidence, 0.15, num_speakers=count)) for count in (1, 3, 7)] == [1, 3, 7]
    assert [len(cluster_speakers(evidence, 0.15, max_speakers=count)) for count in (3, 7)] == [3, 4]


def test_the_overlap_detector_mends_what_clustering_misses():
    turns = draw_turns(np.random.default_rng(0), 300, speakers=3)
    evidence = evidence_of(turns, 300)
    alone, with_osd = (
        diarization_errors(turns, turns_of(evidence, None, Decisions(method))).percentages()
        for method in ("clustering", "clustering_osd")
    )
    assert alone["miss"] > 8
    assert with_osd["der"] < 3


def test_a_profile_comes_from_solo_frames_or_else_the_least_overlapped():
    activity = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]], dtype=bool)
    assert profiles_from(np.eye(3), activity).tolist() == np.eye(3).tolist()


class NearestProfile(torch.nn.Linear):
    """Stands in for a trained SOND."""

    def logits(self, inputs):
        embeddings, voices, profiles, _, max_overlap = inputs
        smoothed = torch.nn.functional.avg_pool1d(embeddings.mT, 9, 1, 4).mT
        members = torch.tensor(power_set(profiles.shape[1], max_overlap).members).float()
        return (
            5 * smoothed @ profiles.mT @ members.T
            - 99 * (members.sum(dim=1) - voices.sum(dim=2, keepdim=True)).abs()
        )


def test_more_speakers_than_slots_are_all_kept():
    turns, seconds = taking_turns(21, 3)
    found = turns_of(evidence_of(turns, seconds), SondModel(NearestProfile(1, 1), 16.0, 8, 2), Decisions())
    assert len(labels_of(found)) == 21
    assert diarization_errors(turns, found).percentages()["der"] < 2


def test_training_diagnostics_split_the_error():
    truth = np.array([[1, 0], [1, 1], [0, 0], [0, 1], [1, 0]], dtype=bool)
    found = np.array([[1, 0], [1, 0], [0, 1], [1, 0], [0, 0]], dtype=bool)
    assert frame_errors(truth, found) == pytest.approx(
        {"der": 80, "mi": 40, "fa": 20, "cf": 20, "sad_mr": 25, "sad_fr": 25}
    )


def test_given_speech_regions_overrule_the_detector():
    evidence, sond = evidence_of(*taking_turns(2, 3)), SondModel(NearestProfile(1, 1), 16.0, 8, 2)
    found = turns_of(evidence, sond, Decisions(), Given(speech=[Turn(2, 12, "x"), Turn(11, 22, "y")]))
    assert spans_with_voices(found, 1) == [pytest.approx((2, 22), abs=0.04)]


@pytest.mark.parametrize("sond", [None, SondModel(NearestProfile(1, 1), 16.0, 8, 2)])
def test_no_bridging_or_smoothing_changes_given_speech(sond):
    evidence, spans = evidence_of([Turn(0, 10, "a")], 10), [(1, 4), (4.2, 8), (9, 9.2)]
    decisions = Decisions(merge_gap_seconds=0.5, smoothing_seconds=0.6)
    found = turns_of(evidence, sond, decisions, Given(speech=[Turn(*span, "x") for span in spans]))
    assert spans_with_voices(found, 1) == [pytest.approx(span, abs=0.04) for span in spans]


@pytest.mark.parametrize("is_marked", [True, False])
def test_tuning_bridges_pauses_only_if_the_reference_does(is_marked):
    whole, seconds = taking_turns(2, 8)
    halves = [half for t in whole for half in (t._replace(end=t.start + 2), t._replace(start=t.start + 2.4))]
    recording = Recording("a", Path(), halves if is_marked else whole, seconds)
    dev = [(recording, evidence_of(halves, seconds), Given())] * 2
    best, error = DiarizationTuner(dev, Diarizer(None, None), Score(0.0, False)).tune(
        Decisions("clustering"), 1
    )
    assert best.merge_gap_seconds == (0 if is_marked else 0.5) and error < 0.02


def test_a_given_first_pass_decides_who_the_speakers_are():
    turns, seconds = taking_turns(4, 3)
    given = Given(first_pass=turns[:3])
    found = turns_of(evidence_of(turns, seconds), None, Decisions("clustering"), given)
    assert len(labels_of(found)) == 3


def test_the_plain_threshold_does_not_depend_on_a_recordings_whitening():
    turns, seconds = taking_turns(6, 2)
    plain = evidence_of(turns, seconds)
    stretch = np.diag(np.geomspace(0.01, 100, 64))
    whitened = replace(plain, embeddings=plain.embeddings @ stretch, whitener=stretch)
    profiles = profiles_from(plain.embeddings, plain.activity(turns))
    expected = np.quantile((profiles @ profiles.T)[np.triu_indices(6, 1)], 0.98)
    assert stranger_threshold([(whitened, turns)], otherwise=1.0) == pytest.approx(expected, abs=1e-4)
