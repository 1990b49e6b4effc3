"""Giving the words of a transcript to speakers."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from frametk.errors import UserError
from frametk.formats.cues import Cue, Word, ends_clause
from frametk.timeline import Turn, labels_of, merge_spans

# What a change of speaker within a cue costs, in words: a recogniser's times are often a little off.
_CHANGE_COST, _CHANGE_COST_AFTER_CLAUSE = 0.45, 0.1
_NEARNESS_WEIGHT = 0.05  # small, so that it decides only where overlap cannot
_SHORTEST_WORD_SECONDS = 0.02
_NEAR_SECONDS, _MOST_AWAY_FROM_SPEECH, _MOST_PAST_THE_END = 1.0, 0.5, 0.2
# A call's own words fall into its pauses about half as often as by chance. With few of either, that is luck.
_MOST_OF_CHANCE, _TELLING_WORDS, _TELLING_PAUSES = 0.8, 100, 0.15


def _shares_and_gaps(spans: np.ndarray, turns: Sequence[Turn]) -> tuple[np.ndarray, np.ndarray]:
    """For (spans, 2) seconds: the share of each that lies within the turns, and its distance from the nearest."""
    own = np.array(merge_spans((turn.start, turn.end) for turn in turns))
    talked = np.append(0, np.repeat(np.cumsum(np.diff(own)), 2)[:-1])  # by each start and end
    shares = np.diff(np.interp(spans, own.ravel(), talked))[:, 0] / np.diff(spans)[:, 0]
    after = np.searchsorted(own[:, 1], spans[:, 0])
    gaps = (
        np.append(own[:, 0], np.inf)[after] - spans[:, 1],
        spans[:, 0] - np.append(-np.inf, own[:, 1])[after],
    )
    return shares, np.minimum(*gaps).clip(0)


def _best_path(fits: np.ndarray, words: Sequence[Word]) -> list[int]:
    """Viterbi: a speaker for each row of (words, speakers) `fits`, with a cost for each change."""
    total, stays, came_from = fits[0], np.arange(fits.shape[1]), []
    for before, fit in zip(words, fits[1:], strict=False):
        changed = total.max() - (_CHANGE_COST_AFTER_CLAUSE if ends_clause(before.text) else _CHANGE_COST)
        came_from.append(np.where(total > changed + 1e-9, stays, total.argmax()))
        total = np.maximum(total, changed) + fit
    path = [int(total.argmax())]
    for earlier in reversed(came_from):
        path.append(earlier[path[-1]])
    return path[::-1]


def _split(cue: Cue, speakers: Sequence[str]) -> Iterator[Cue]:
    """The first piece keeps the cue's start, and the last its end."""
    groups = itertools.groupby(zip(speakers, cue.words, strict=True), lambda pair: pair[0])
    pieces = [(speaker, [word for _, word in pairs]) for speaker, pairs in groups]
    for number, (speaker, words) in enumerate(pieces, start=1):
        spans = [word.span for word in words if word.span] or [cue[:2]]
        start, end = (
            cue.start if number == 1 else spans[0][0],
            cue.end if number == len(pieces) else spans[-1][1],
        )
        yield Cue(start, max(start, end), words, speaker)


def _misfit(words: Sequence[Word], spans: np.ndarray, turns: Sequence[Turn], seconds: float) -> str:
    """What shows that a transcript is another recording's, if anything. Whisper does invent some words in silence."""
    letters, timed = [len(word.text) for word in words], [bool(word.span) for word in words]
    if np.average(spans[:, 0] > seconds + _NEAR_SECONDS, weights=letters) > _MOST_PAST_THE_END:
        return f"lasts {seconds:.0f} s, but its transcript runs to {spans.max():.0f} s"
    if not turns:
        return "has no speech, but its transcript has words"
    shares, gaps = _shares_and_gaps(spans, turns)
    if np.average(gaps > _NEAR_SECONDS, weights=letters) > _MOST_AWAY_FROM_SPEECH:
        return "has no speech where most of its transcript's words are"
    (pauses,) = 1 - _shares_and_gaps(np.array([[spans.min(), spans.max()]]), turns)[0]
    is_telling = sum(timed) >= _TELLING_WORDS and pauses >= _TELLING_PAUSES
    if is_telling and 1 - shares[timed].mean() > _MOST_OF_CHANCE * pauses:
        return "has its pauses in other places than its transcript"
    return ""


def attributed(cues: Sequence[Cue], turns: Sequence[Turn], seconds: float, recording: str) -> list[Cue]:
    """The same words in the same order, in cues that have one speaker each."""
    if not cues:
        return []
    words, labels = [word for cue in cues for word in cue.words], labels_of(turns)
    spans = np.array([word.span or cue[:2] for cue in cues for word in cue.words], float)
    spans[:, 1] = np.maximum(spans[:, 1], spans[:, 0] + _SHORTEST_WORD_SECONDS)
    if misfit := _misfit(words, spans, turns, seconds):
        raise UserError(f"{recording} {misfit}. Give this recording's own transcript.")
    by_speaker = [_shares_and_gaps(spans, [turn for turn in turns if turn.label == own]) for own in labels]
    shares, gaps = np.transpose(by_speaker, (1, 2, 0))
    fits, found = shares + _NEARNESS_WEIGHT / (1 + gaps), list[Cue]()
    ends = np.cumsum([len(cue.words) for cue in cues])
    for cue, own in zip(cues, np.split(fits, ends[:-1]), strict=True):
        if any(timed := [bool(word.span) for word in cue.words]):
            own *= np.array(timed)[:, None]  # a word without times goes with its neighbours
        found += _split(cue, [labels[column] for column in _best_path(own, cue.words)])
    return found
