"""From the evidence of a mix, or of a channel for each person, to a `Diarization`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from frametk.diarization.crosstalk import own_sound
from frametk.diarization.decoding import SpeakerScores, one_at_a_time
from frametk.diarization.evidence import Evidence
from frametk.diarization.naming import plain_profiles, speech_of
from frametk.diarization.pipeline import Diarizer, Given
from frametk.diarization.profiles import cleanest_frames
from frametk.diarization.result import Diarization, Frames, Speaker, turn_confidences
from frametk.frontend.signal import Signal
from frametk.speaker.embedder import Embedder
from frametk.speaker.voiceprint import Voiceprint

Analysed = tuple[Signal, Evidence]


class Heard(NamedTuple):
    activity: np.ndarray  # (frames, speakers) booleans
    scores: np.ndarray  # (frames, speakers)
    confidence: np.ndarray  # likewise, from 0 to 1
    names: list[str]
    sources: Sequence[Analysed]  # where each speaker is heard
    evidence: Evidence  # of the mix or of any channel, for its frames


def hear_mix(diarizer: Diarizer, signal: Signal, evidence: Evidence, given: Given) -> Heard:
    scores = diarizer.decode(evidence, given)
    activity = scores.activity(evidence, diarizer.decisions)
    confidence = scores.confidence(activity, bool(diarizer.sond) and diarizer.decisions.method == "sond")
    names = scores.names(activity)
    return Heard(activity, scores.speakers, confidence, names, [(signal, evidence)] * len(names), evidence)


def hear_channels(diarizer: Diarizer, channels: Sequence[Analysed], recording: str) -> Heard:
    """A channel's person talks where it has speech that is not crosstalk from another."""
    evidence = channels[0][1]
    is_own = own_sound(
        [signal for signal, _ in channels], evidence.grid.centres(len(evidence.voices)), recording
    )
    speech = np.stack([own.voices[:, 0] for _, own in channels], axis=1) * is_own
    columns = np.hsplit(speech, len(channels))
    activity = np.hstack([SpeakerScores(own, own).activity(evidence, diarizer.decisions) for own in columns])
    names = [f"speaker{number}" for number in range(1, len(channels) + 1)]
    return Heard(activity, speech, speech, names, channels, evidence)


def described(heard: Heard, exclusive: bool, embedder: Embedder | None) -> Diarization:
    """With an `embedder`, each speaker gets a voiceprint, which takes time."""
    grid, seconds, names = heard.evidence.grid, heard.evidence.seconds, heard.names
    activity = one_at_a_time(heard.activity, heard.scores) if exclusive else heard.activity
    turns, cleanest, speakers = grid.turns(activity, names, seconds), cleanest_frames(heard.activity), {}
    for name in dict.fromkeys(turn.label for turn in turns):
        (signal, evidence), frames = heard.sources[names.index(name)], cleanest[:, names.index(name)]
        own = [turn for turn in turns if turn.label == name]
        speakers[name] = Speaker.of(own, turns, plain_profiles(evidence, frames[:, None])[0])
        if embedder:
            speech = speech_of(signal, embedder.extractor.sample_rate, grid, frames)
            speakers[name] = speakers[name]._replace(voiceprint=Voiceprint.of(embedder, speech))
    confidences = turn_confidences(turns, grid, heard.confidence, names)
    return Diarization(
        turns, seconds, Frames(grid.centres(len(activity)), heard.scores, names), confidences, speakers
    )
