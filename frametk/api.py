"""A packed model for programs. The commands that run a model go through this too."""

import copy
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from frametk.audio import with_audio
from frametk.detection.decoding import Event
from frametk.detection.live_events import EventStream
from frametk.detection.settings import Detect
from frametk.diarization.attribution import attributed
from frametk.diarization.clustering.switching import with_clusterer
from frametk.diarization.hearing import described, hear_channels, hear_mix
from frametk.diarization.live import SpeakerStream
from frametk.diarization.naming import linked, with_enrolled_names
from frametk.diarization.pipeline import Diarizer, Given, checked_count
from frametk.diarization.result import Diarization, Frames
from frametk.errors import UserError
from frametk.formats.transcripts import Transcript, as_cues
from frametk.frontend.sources import Audio, Source, as_array
from frametk.models.device import choose_device
from frametk.models.threads import threads
from frametk.packing.opening import Location, open_model
from frametk.packing.packed import PackedModel, SpeakerModel
from frametk.speaker.embedder import embed_speech
from frametk.speaker.gallery import Gallery, files_by_person
from frametk.speaker.voiceprint import Voiceprint
from frametk.timeline import Turn
from frametk.validation import checked
from frametk.values import Between, Share


@dataclass(frozen=True)
class Detection:
    events: list[Event]
    seconds: float  # of the recording
    frames: Frames


class Identity(NamedTuple):
    name: str | None  # None for somebody unknown
    score: float  # the cosine to the closest person's profile


def _finite(outputs: np.ndarray, source: Source) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise UserError(f"{source} makes the model give NaN. Check that its samples lie from -1 to 1.")
    return outputs


def _turns(given: Sequence[tuple[float, float, str]] | None, name: str) -> list[Turn] | None:
    if given is None:
        return None
    rows = checked([list(turn)[:3] for turn in given], list[tuple[float, float, Any]], name)
    if any(end < start for start, end, _ in rows):
        raise UserError(f"{name} has a turn that ends before it starts. Give (start, end, label).")
    return [Turn(*row) for row in rows]


def _channels(audio: Audio, sample_rate: int | None) -> list[Source]:
    first = Source.of(audio, sample_rate, 1)
    if isinstance(first.content, Path):
        count = with_audio(first.content, lambda file: file.channels)
    else:
        count = as_array(audio).size // max(len(first.content), 1)  # type: ignore[arg-type]
    if count < 2:
        raise UserError(f"{first} has one channel, so it cannot have a person on each. Diarize it as a mix.")
    return [first, *(Source.of(audio, sample_rate, channel) for channel in range(2, count + 1))]


class Model:
    """Audio is a path, or an array with its `sample_rate`. `channel` counts from 1; the default is the mean."""

    def __init__(
        self,
        path: Location | None = None,
        device: str = "auto",
        trust_code: bool = False,
        embedder: Location | None = None,
        jobs: int | None = None,
    ) -> None:
        self.jobs = checked(jobs, Annotated[int, Between(1, 1024)] | None, "jobs")
        with threads(self.jobs):
            opened = open_model(path, embedder, choose_device(device), trust_code)
        self.name, self.path, self._digest, self._frames, self._speakers = opened

    def __repr__(self) -> str:
        return f"frametk.load({self.name!r})"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the weights and the packed settings."""
        return self._digest()

    # The parts, for the commands. Each refuses a model of another kind.

    def frame_model(self) -> PackedModel:
        if not self._frames:
            raise UserError(f"{self.name} is a speaker model, for `frametk identify` and `frametk embed`.")
        return self._frames

    def speaker_model(self) -> SpeakerModel:
        if not self._speakers:
            raise UserError(f"{self.name} detects sound events and knows no speakers. Use `frametk detect`.")
        return self._speakers

    def diarizer(self) -> Diarizer:
        self.speaker_model()
        diarizer = self.frame_model().diarizer
        assert diarizer
        return diarizer

    @property
    def labels(self) -> list[str]:
        """What `detect` can find."""
        return list(self._frames.decoder.rules) if self._frames else []

    @property
    def people(self) -> Gallery:
        """Those whom the model knows by name."""
        return self.speaker_model().gallery

    def diarize(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        num_speakers: int | None = None,
        max_speakers: int | None = None,
        first_pass: Sequence[tuple[float, float, str]] | None = None,
        speech: Sequence[tuple[float, float, str]] | None = None,
        enrolled: Gallery | None = None,
        enrolled_threshold: float | None = None,
        clustering: str | None = None,
        channel_speakers: bool = False,
        exclusive: bool = False,
        transcript: Transcript | None = None,
        linkable: bool = False,
    ) -> Diarization:
        """Who spoke when. The turns of `first_pass` replace the clustering, and those of `speech` the detector's."""
        if sum(each is not None for each in (num_speakers, max_speakers, first_pass)) > 1:
            raise UserError("Give at most one of num_speakers, max_speakers and first_pass.")
        counts = checked_count(num_speakers), checked_count(max_speakers)
        given = Given(_turns(speech, "speech"), _turns(first_pass, "first_pass"), *counts)
        if channel_speakers and (given != Given() or channel or clustering):
            raise UserError("With a person on each channel, give no channel, count, turns or clustering.")
        if clustering and first_pass is not None:
            raise UserError("A first pass replaces the clustering. Give one of the two.")
        diarizer = with_clusterer(self.diarizer(), clustering) if clustering else self.diarizer()
        sources = (
            _channels(audio, sample_rate) if channel_speakers else [Source.of(audio, sample_rate, channel)]
        )
        cues = None if transcript is None else as_cues(transcript)
        people = enrolled if enrolled and enrolled.names else None
        with threads(self.jobs):
            analysed = []
            for source in sources:
                signal = self.frame_model().read(source)
                evidence, voices = diarizer.analyse(signal, given.speech)
                _finite(voices, source)
                analysed.append((signal, evidence))
            if channel_speakers:
                heard = hear_channels(diarizer, analysed, str(source))
            else:
                heard = hear_mix(diarizer, signal, evidence, given)
            found = described(heard, exclusive, diarizer.embedder if people or linkable else None)
        if cues is not None:
            found = replace(found, cues=attributed(cues, found.turns, found.seconds, str(source)))
        if people:
            found = with_enrolled_names(found, people, self.speaker_model().strangers, enrolled_threshold)
        return found

    def link(self, results: Sequence[Diarization], threshold: float | None = None) -> list[Diarization]:
        """Results of `diarize(..., linkable=True)`, with one name for one person. `threshold` is the least cosine."""
        return linked(results, self.speaker_model().strangers, threshold)

    def detect(
        self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Detection:
        """Sound events or, with a diarization model, speech and overlap."""
        model, source = self.frame_model(), Source.of(audio, sample_rate, channel)
        with threads(self.jobs):
            signal = model.read(source)
            probabilities = _finite(model.classifier(signal), source)
        grid, columns = model.classifier.grid, [model.decoder.labels.index(label) for label in self.labels]
        frames = Frames(grid.centres(len(probabilities)), probabilities[:, columns], self.labels)
        return Detection(model.decoder(probabilities, grid, signal.seconds), signal.seconds, frames)

    def probabilities(
        self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Frames:
        """Each label's probability in each frame, before priors and smoothing."""
        return self.detect(audio, sample_rate, channel=channel).frames

    def stream(self, sample_rate: int, *, channel: int | None = None) -> EventStream:
        """`detect` for audio that arrives in pieces."""
        model = self.frame_model()
        return EventStream(model.classifier, model.decoder, model.counts_voices, sample_rate, channel)

    def stream_speakers(
        self,
        sample_rate: int,
        latency_seconds: float = 2.0,
        *,
        channel: int | None = None,
        max_speakers: int | None = None,
    ) -> SpeakerStream:
        """`diarize` for audio that arrives in pieces."""
        return SpeakerStream(self.diarizer(), sample_rate, latency_seconds, channel, max_speakers)

    def adjusted(
        self,
        *,
        window_seconds: float | None = None,
        priors: Mapping[str, float] | None = None,
        smoothing_seconds: float | None = None,
        threshold: float | None = None,
        merge_gap_seconds: float | None = None,
        min_duration_seconds: float | None = None,
        min_confidence: float | None = None,
        target_recall: float | None = None,
        target_precision: float | None = None,
    ) -> "Model":
        """A model that shares these networks, and detects with the given values in place of the tuned ones."""
        if sum(each is not None for each in (threshold, target_recall, target_precision)) > 1:
            raise UserError("Give at most one of threshold, target_recall and target_precision.")
        for name, share in {"target_recall": target_recall, "target_precision": target_precision}.items():
            checked(share, Share | None, name)
        settings = Detect(
            priors=dict(priors or {}),
            threshold=threshold,
            smoothing_seconds=smoothing_seconds,
            min_duration_seconds=min_duration_seconds,
            merge_gap_seconds=merge_gap_seconds,
            min_confidence=min_confidence,
            target_recall=target_recall,
            target_precision=target_precision,
        )
        model, changed = self.frame_model(), copy.copy(self)
        changed._frames = replace(model, decoder=model.decoder.overridden(settings))
        if window_seconds is not None:
            checked(window_seconds, Annotated[float, Between(0.25, 600)], "window_seconds")
            changed._frames.classifier = replace(model.classifier, window_seconds=window_seconds)
            changed._frames.diarizer = model.diarizer and replace(
                model.diarizer, detector=changed._frames.classifier
            )
        return changed

    def embed(
        self, audio: Audio, sample_rate: int | None = None, *, channel: int | None = None
    ) -> np.ndarray:
        """A float32 unit vector for the one person who speaks."""
        model, source = self.speaker_model(), Source.of(audio, sample_rate, channel)
        with threads(self.jobs):
            return _finite(embed_speech(model.embedder, model.speech_in(source)), source)

    def enroll(
        self, people: str | os.PathLike[str] | Mapping[str, Audio], sample_rate: int | None = None
    ) -> Gallery:
        """From a folder with a folder or a file named after each person, or from names and their audio."""
        if isinstance(people, Mapping):
            sources = {name: [Source.of(audio, sample_rate, None)] for name, audio in people.items()}
        else:
            sources = {name: list(map(Source, own)) for name, own in files_by_person(Path(people)).items()}
        with threads(self.jobs):
            return self.speaker_model().enrol(sources)

    def identify(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        among: Gallery | None = None,
        threshold: float | None = None,
    ) -> Identity:
        """The closest of `among`, or else of the model's own people. Nobody, if a stranger could be as close.

        `threshold` is the least cosine instead. With -1 the closest is always named.
        """
        gallery = among or self.people
        if not gallery.names:
            raise UserError(f"{self.name} knows nobody by name. Give among=model.enroll(...).")
        model, source = self.speaker_model(), Source.of(audio, sample_rate, channel)
        with threads(self.jobs):
            voice = Voiceprint.of(model.embedder, model.speech_in(source))
        _finite(voice.profile.full, source)
        cosines, needed = model.strangers.compare(voice, gallery, threshold)
        passed = cosines >= needed
        best = (cosines + 2 * passed).argmax()  # the closest of those who pass, or else of all
        return Identity(gallery.names[best] if passed[best] else None, float(cosines[best]))
