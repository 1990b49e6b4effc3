"""Meetings mixed from single-speaker speech."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from frametk.audio import amplitude, rms
from frametk.audio.levels import frame_powers
from frametk.augment.settings import Acoustics
from frametk.augment.waveform import happens, random_gain, record
from frametk.data.acoustics import MeasuredRoom, Noises, Room, Rooms, convolve, draw, log_uniform, microphone
from frametk.data.pauses import fade
from frametk.data.voices import Voice, draw_weights
from frametk.simulation.clatter import clatter
from frametk.simulation.settings import Simulate
from frametk.simulation.turn_taking import draw_turns, window_of_reference, with_pauses
from frametk.timeline import Turn, labels_of, runs, spans_with_voices, total_seconds
from frametk.values import Range

_SHORTEST_TURN_SECONDS = 0.1
_COLOURED_VOICE_SHARE = 0.5
_LIVELINESS = (1.5, 3.5)
_PAUSE_SECONDS = (0.03, 4.0)  # of a voice's own pauses, on each side of a turn
_FRAME_SECONDS, _SILENT_DB = 0.02, -18.0  # against the voice's mean level
_PAUSE_GAIN_DB = 8.0
# In a call, each person has their own room, background and noise suppression, and a level far from the others'.
_CALLER = Acoustics(
    reverb_probability=0.4,
    rt60_seconds=Range(0.1, 0.5),
    direct_to_reverberant_db=Range(5, 20),
    noise_probability=0.6,
    snr_db=Range(15, 50),
    suppression_probability=0.5,
)
_CALLER_GAIN_DB = 6.0
_MOST_CALLERS = 3
_TELEPHONE_CALL_SHARE = 0.7
_NEXT_DOOR, _NEXT_DOOR_DB = Acoustics(direct_to_reverberant_db=Range(-12, 0)), Range(-40, -26)


def _without_silences(
    turn: Turn, speech: np.ndarray, rate: int, least_rms: float, longest_seconds: float | None
) -> list[Turn]:
    """Halting speech has long silences even when trimmed. Labelled, they teach that gaps between turns are speech."""
    if longest_seconds is None:
        return [turn]
    is_silent = frame_powers(speech, round(_FRAME_SECONDS * rate)) < least_rms**2
    gaps = [gap for gap in runs(is_silent) * _FRAME_SECONDS if gap[1] - gap[0] > longest_seconds]
    edges = [turn.start, *(turn.start + np.ravel(gaps)).round(3).tolist(), turn.end]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [Turn(start, end, turn.label) for start, end in spans if not gaps or end - start > _FRAME_SECONDS]


@dataclass
class Simulator:
    voices: Sequence[Voice]
    patterns: Sequence[Sequence[Sequence[Turn]]]  # the references of each source; sources are drawn equally
    noises: Noises
    rooms: Rooms
    settings: Simulate
    sample_rate: int
    for_training: bool  # only training meetings get changed voices, extra overlap and clatter

    def meeting(self, rng: np.random.Generator) -> tuple[np.ndarray, list[Turn]]:
        """The samples and the reference of one meeting."""
        is_call = happens(rng, self.settings.call_share)
        pattern = self._pattern(rng, _MOST_CALLERS if is_call else self.settings.max_speakers)
        roles = labels_of(pattern)
        cast = rng.choice(len(self.voices), len(roles), replace=False, p=draw_weights(self.voices))
        acoustics = self.settings.acoustics
        if is_call:
            acoustics = replace(
                acoustics,
                reverb_probability=None,
                noise_probability=None,
                telephone_probability=_TELEPHONE_CALL_SHARE,
            )
        room = self._room(rng, acoustics)

        mix = np.zeros(round(self.settings.meeting_seconds * self.sample_rate), np.float32)
        reference = []
        for role, index in zip(roles, cast, strict=True):
            voice = self.voices[index]
            turns = [Turn(turn.start, turn.end, voice.speaker) for turn in pattern if turn.label == role]
            if is_call:
                own = np.zeros_like(mix)
                turns = self._add_speaker(rng, own, voice, with_pauses(rng, turns), self._room(rng, _CALLER))
                own = record(rng, own, 1.0, self.noises, _CALLER, self.sample_rate)
                mix += own * random_gain(rng, _CALLER_GAIN_DB)
            else:
                turns = self._add_speaker(rng, mix, voice, turns, room)
            reference += turns
        talking = total_seconds(spans_with_voices(reference, 1)) / self.settings.meeting_seconds
        speech_rms = rms(mix) / math.sqrt(talking) if talking else 1.0
        if self.for_training and rng.random() < self.settings.clatter_share:
            sounds = clatter(rng, len(mix), self.noises, self.sample_rate) * np.float32(speech_rms)
            mix += convolve(sounds, room.response(rng, self.sample_rate)) if room else sounds
        if self.for_training and happens(rng, self.settings.next_door_share):
            self._add_next_door(rng, mix, speech_rms)
        return record(rng, mix, speech_rms, self.noises, acoustics, self.sample_rate), sorted(reference)

    def _add_next_door(self, rng: np.random.Generator, mix: np.ndarray, speech_rms: float) -> None:
        """Somebody faint and muffled, who is no part of the meeting and so has no label."""
        rate, faint = self.sample_rate, np.zeros_like(mix)
        turns = draw_turns(rng, self.settings.meeting_seconds, 1)
        voice = self.voices[int(rng.integers(len(self.voices)))]
        if turns := [turn for turn in turns if turn.end - turn.start >= _SHORTEST_TURN_SECONDS]:
            self._add_speaker(rng, faint, voice, turns, self.rooms.draw(rng, _NEXT_DOOR))
            faint = signal.lfilter(*signal.butter(1, log_uniform(rng, 0.04, 0.5) * rate / 2, fs=rate), faint)
            mix += faint * (speech_rms * amplitude(draw(rng, _NEXT_DOOR_DB)) / rms(faint))

    def _room(self, rng: np.random.Generator, acoustics: Acoustics) -> Room | MeasuredRoom | None:
        return self.rooms.draw(rng, acoustics) if happens(rng, acoustics.reverb_probability) else None

    def _pattern(self, rng: np.random.Generator, most: int) -> list[Turn]:
        settings = self.settings
        most = min(max(most, settings.min_speakers), settings.max_speakers, len(self.voices))
        speakers = int(rng.integers(min(settings.min_speakers, most), most + 1))
        if self.for_training and rng.random() < settings.lively_share:
            turns = draw_turns(rng, settings.meeting_seconds, speakers, rng.uniform(*_LIVELINESS))
        elif self.patterns:
            source = self.patterns[int(rng.integers(len(self.patterns)))]
            turns = window_of_reference(rng, source, settings.meeting_seconds, most)
        else:
            turns = draw_turns(rng, settings.meeting_seconds, speakers)
        # Whole milliseconds, so that the RTTM says exactly what was mixed.
        turns = [Turn(round(turn.start, 3), round(turn.end, 3), turn.label) for turn in turns]
        return [turn for turn in turns if turn.end - turn.start >= _SHORTEST_TURN_SECONDS]

    def _add_speaker(
        self,
        rng: np.random.Generator,
        mix: np.ndarray,
        voice: Voice,
        turns: Sequence[Turn],
        room: Room | MeasuredRoom | None,
    ) -> list[Turn]:
        """Gives the turns as they are to be labelled."""
        rate, settings = self.sample_rate, self.settings
        places = [(round(turn.start * rate), min(round(turn.end * rate), len(mix))) for turn in turns]
        speed = draw(rng, settings.speeds) if self.for_training else 1.0
        speech = voice.excerpt(rng, sum(stop - first for first, stop in places), speed)
        is_coloured = self.for_training and rng.random() < _COLOURED_VOICE_SHARE
        colour = microphone(rng, rate) if is_coloured else None
        speech = speech if colour is None else convolve(speech, colour)
        gain = np.float32(random_gain(rng, settings.speaker_gain_db) / rms(speech))
        speech = speech * gain
        response = room.response(rng, rate) if room else None

        labelled, least = [], rms(speech) * amplitude(_SILENT_DB)
        for turn, (first, stop) in zip(turns, places, strict=True):
            piece, speech = fade(speech[: stop - first], rate), speech[stop - first :]
            labelled += _without_silences(turn, piece, rate, least, settings.longest_silence_seconds)
            if settings.longest_fade_seconds:  # people start and stop more softly than a cut does
                piece = fade(piece, rate, log_uniform(rng, 0.005, settings.longest_fade_seconds))
            if voice.pauses:
                # Otherwise a voice's background would come and go exactly with it, and pass for speech.
                before, after = (round(log_uniform(rng, *_PAUSE_SECONDS) * rate) for _ in range(2))
                before = min(before, first)
                tone = voice.pauses.excerpt(rng, before + after, speed)
                tone = (tone if colour is None else convolve(tone, colour)) * gain
                tone = fade(tone, rate) * random_gain(rng, _PAUSE_GAIN_DB)
                piece, first = np.concatenate([tone[:before], piece, tone[before:]]), first - before
            piece *= random_gain(rng, settings.turn_gain_db)
            if response is not None:
                piece = convolve(np.pad(piece, (0, len(response))), response)
            mix[first : first + len(piece)] += piece[: len(mix) - first]
        return labelled
