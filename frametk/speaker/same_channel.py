"""Verification trials between people who share a channel, which is what diarization asks of an embedder.

In ordinary trials each person has their own microphone, so an embedder that recognises microphones scores well.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from frametk.audio import read_audio, rms
from frametk.audio.levels import levelled
from frametk.data.corpus import Recording
from frametk.data.solo import solo_speech
from frametk.data.voices import Voice
from frametk.scoring.verification import all_pairs, equal_error_rate

PIECE_SECONDS = 1.5
_MOST_SESSIONS, _MOST_SPEAKERS, _MOST_PIECES = 24, 4, 8  # the last of each speaker in a session


class Session(NamedTuple):
    pieces: np.ndarray  # (pieces, samples), each of one person
    speakers: np.ndarray  # (pieces,)


def _with_both_kinds_of_trial(sessions: Iterable[Session]) -> list[Session]:
    return [own for own in sessions if 1 < len(set(own.speakers)) < len(own.speakers)]


def recorded_sessions(recordings: Sequence[Recording], rate: int) -> list[Session]:
    """The solo speech of each labelled recording's most talkative people, from its start."""
    size = round(PIECE_SECONDS * rate)

    def session(recording: Recording) -> Session:
        stretches: dict[str, list[np.ndarray]] = defaultdict(list)
        for own in solo_speech([recording]):
            if sum(map(len, stretches[own.speaker])) < _MOST_PIECES * size:
                end = own.start + min(own.seconds, _MOST_PIECES * PIECE_SECONDS)
                stretches[own.speaker].append(read_audio(own.audio, rate, own.start, end))
        speech = sorted(map(np.concatenate, stretches.values()), key=len, reverse=True)[:_MOST_SPEAKERS]
        counts = [min(len(own) // size, _MOST_PIECES) for own in speech]
        kept = [own[: count * size] for own, count in zip(speech, counts, strict=True)]
        samples = levelled(np.concatenate([np.zeros(0, np.float32), *kept]), rate)
        return Session(samples.reshape(-1, size), np.repeat(np.arange(len(counts)), counts))

    return _with_both_kinds_of_trial(map(session, recordings[:: -(-len(recordings) // _MOST_SESSIONS) or 1]))


def simulated_sessions(
    rng: np.random.Generator, voices: Sequence[Voice], record: Callable[[np.ndarray], np.ndarray]
) -> list[Session]:
    """A few voices at a time, laid end to end. `record` gives them all one room, noise and line."""

    def session() -> Session:
        cast = [voices[each] for each in rng.permutation(len(voices))[:_MOST_SPEAKERS]]
        size = round(PIECE_SECONDS * cast[0].sample_rate)
        counts = [min(voice.total_samples // size, _MOST_PIECES) for voice in cast]
        speech = [voice.excerpt(rng, n * size) for voice, n in zip(cast, counts, strict=True) if n]
        if not speech:
            return Session(np.zeros((0, size)), np.zeros(0))
        samples = record(np.concatenate([own / np.float32(rms(own)) for own in speech]))
        return Session(samples.reshape(-1, size), np.repeat(np.arange(len(cast)), counts))

    return _with_both_kinds_of_trial(session() for _ in range(min(len(voices), _MOST_SESSIONS)))


def mean_eer(sessions: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """In percent, over all pairs within each session of (pieces, size) unit vectors and their speakers."""
    trials = (all_pairs(*own) for own in sessions)
    return 100 * float(np.mean([equal_error_rate(own.scores, own.same_speaker) for own in trials]))
