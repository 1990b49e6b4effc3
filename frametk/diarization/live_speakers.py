"""Who is who in a stream: the model's own first pass on remembered speech, tied to the names already given."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from frametk.diarization.decoding import similarities
from frametk.diarization.evidence import Evidence
from frametk.diarization.first_pass import SoloSpeech
from frametk.diarization.pipeline import Diarizer, Given
from frametk.diarization.settings import Assignment
from frametk.diarization.wccn import whitener
from frametk.speaker.embedder import unit
from frametk.timeline import runs

_KEPT_SECONDS = 50.0  # of each speaker's solo speech
_CLUSTERED_SECONDS = 200.0  # at each step: about as much as in the meetings that thresholds are tuned on
_NEW_SPEAKER_VOTES = 0.5  # under one frame, so that a cluster is somebody new only if no name is left for it


class _Piece:
    """A copy of some frames of a window, which starts at the stream's frame `position`."""

    def __init__(self, window: Evidence, position: int, first: int, stop: int, speaker: int = -1) -> None:
        self.first, self.frames = position + first, stop - first
        self.embeddings, self.voices = window.embeddings[first:stop].copy(), window.voices[first:stop].copy()
        self.total = self.embeddings.sum(axis=0)
        self.given_to = speaker  # in the output, which never changes
        self.kept_under = speaker  # the speaker whose cluster it last fell in


@dataclass
class _Speaker:
    pieces: list[_Piece]
    profile: np.ndarray  # before WCCN


def _joined(pieces: list[_Piece], window: Evidence) -> Evidence:
    """As one recording, with a silent frame wherever something is left out."""
    firsts, frames = np.array([(piece.first, piece.frames) for piece in pieces]).T
    gaps = frames.cumsum()[:-1][np.diff(firsts) != frames[:-1]]
    embeddings = np.insert(np.concatenate([piece.embeddings for piece in pieces]), gaps, 0, axis=0)
    voices = np.insert(np.concatenate([piece.voices for piece in pieces]), gaps, 0, axis=0)
    seconds = len(voices) * window.grid.step_seconds
    return Evidence(embeddings, voices, window.grid, seconds, window.whitener, settings=window.settings)


def _whitened(evidence: Evidence, matrix: np.ndarray) -> Evidence:
    return replace(evidence, embeddings=evidence.embeddings @ matrix, whitener=matrix)


class LiveSpeakers:
    """Numbers speakers from 0. A number is taken, for good, once somebody has talked alone under it."""

    def __init__(self, diarizer: Diarizer, max_speakers: int | None) -> None:
        # A second pass would make its profiles from one window alone.
        self._diarizer = replace(diarizer, decisions=replace(diarizer.decisions, sond_passes=1))
        self._most = max_speakers
        self._speakers: dict[int, _Speaker] = {}
        self._taken = self._decided_frames = 0
        self._speech_and_overlap = np.zeros(2)  # frames of each, so far

    def decide(self, window: Evidence, first: int, stop: int) -> dict[int, np.ndarray]:
        """Each speaker's (stop - first,) booleans, for the frames that follow those of the last call.

        `window` is the latest audio, without WCCN. Its frames before `first` and from `stop` on are context.
        """
        diarizer, position = self._diarizer, self._decided_frames - first
        self._decided_frames += stop - first
        self._speech_and_overlap += window.voices[first:stop, :2].sum(axis=0)
        if window.voices[:, 0].max() < diarizer.decisions.speech_threshold:
            return {}
        pieces = self._recall(window)
        heard = _joined([*pieces, _Piece(window, position, first, len(window.voices))], window)
        matrix = whitener(heard.embeddings, heard.one_voice, heard.grid, diarizer.analysis)
        if not len(profiles := self._profiles(_whitened(heard, matrix))):
            self._keep(pieces, window)
            return {}
        numbers = self._numbers(pieces, matrix @ profiles.T)
        scores = diarizer.scores(_whitened(window, matrix), profiles)
        activity = scores.activity(window, diarizer.decisions)[first:stop]

        alone = activity & (window.one_voice[first:stop] & (activity.sum(axis=1) == 1))[:, None]
        new = np.flatnonzero(activity.any(axis=0) & (numbers >= self._taken))
        new = new[np.lexsort([activity.argmax(axis=0)[new], ~alone.any(axis=0)[new]])]
        numbers[new] = self._taken + np.arange(len(new))
        self._taken += int(alone[:, new].any(axis=0).sum())
        speaking = {int(numbers[column]): column for column in np.flatnonzero(activity.any(axis=0))}
        for number, column in speaking.items():
            pieces += [_Piece(window, position, a, b, number) for a, b in first + runs(alone[:, column])]
        self._keep(pieces, window)
        return {number: activity[:, column] for number, column in speaking.items()}

    def _recall(self, window: Evidence) -> list[_Piece]:
        """Takes out the speech of those who sound most like the window, so that a crowd costs no more time."""
        if not (numbers := list(self._speakers)):
            return []
        profiles = np.array([speaker.profile for speaker in self._speakers.values()])
        pieces, room = [], window.grid.frames_in(_CLUSTERED_SECONDS)
        for row in np.argsort(-similarities(window, profiles, Assignment()).max(axis=0), kind="stable"):
            room -= sum(piece.frames for piece in self._speakers[numbers[row]].pieces)
            if room < 0:
                break
            pieces += self._speakers.pop(numbers[row]).pieces
        return sorted(pieces, key=lambda piece: piece.first)

    def _profiles(self, heard: Evidence) -> np.ndarray:
        solo = SoloSpeech(heard, self._diarizer.first_pass)
        speech, overlap = self._speech_and_overlap  # overlap is not remembered, but a clusterer may ask
        solo.segments = replace(solo.segments, overlap_share=float(overlap / max(speech, 1)))
        return self._diarizer.profiles(heard, Given(max_speakers=self._most), solo)[: self._most]

    def _numbers(self, pieces: list[_Piece], directions: np.ndarray) -> np.ndarray:
        """For each of the (size, clusters), the number that agrees best with the output so far, or a free one."""
        clusters = directions.shape[1]
        free = min(clusters, self._most - self._taken) if self._most else clusters
        votes = np.hstack([np.zeros((clusters, self._taken)), np.full((clusters, free), _NEW_SPEAKER_VOTES)])
        nearest = [(piece.total @ directions).argmax() for piece in pieces]
        for piece, cluster in zip(pieces, nearest, strict=True):
            votes[cluster, piece.given_to] += piece.frames
        numbers = linear_sum_assignment(votes, maximize=True)[1]
        for piece, cluster in zip(pieces, nearest, strict=True):
            if numbers[cluster] < self._taken:
                piece.kept_under = int(numbers[cluster])
        return numbers

    def _keep(self, pieces: list[_Piece], window: Evidence) -> None:
        """A speaker's earliest speech stays, so that a name cannot drift to another voice, and so does the latest."""
        for number in sorted({piece.kept_under for piece in pieces}):
            own = [piece for piece in pieces if piece.kept_under == number]
            own += self._speakers[number].pieces if number in self._speakers else []
            own.sort(key=lambda piece: piece.first)
            excess = sum(piece.frames for piece in own) - window.grid.frames_in(_KEPT_SECONDS)
            while excess > 0:
                excess -= own.pop(len(own) // 2).frames
            self._speakers[number] = _Speaker(own, unit(np.sum([piece.total for piece in own], axis=0)))
