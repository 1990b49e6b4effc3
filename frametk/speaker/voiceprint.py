"""Deciding whether a voice is a known person's, so that few strangers get a name.

How alike two different people sound depends on the microphone, the room and the accent, so a cosine is normalised
against a cohort (T-norm). The cohort is the voice itself, played slower and faster: to an embedder those are other
people, recorded in just the same way. Noise and tones change little with speed, and so never stand out from theirs.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from frametk.audio.samples import change_speed
from frametk.speaker.embedder import Embedder, NetworkEmbedder, embed_speech, unit
from frametk.speaker.gallery import Gallery, Profile
from frametk.values import Between

ENOUGH_SECONDS = 20.0  # of a person's speech; more changes an embedding little
_COHORT_SPEEDS = (0.87, 1.15)
_TELEPHONE_HERTZ = (300, 3400)
_ABOVE_TELEPHONE_HERTZ, _NARROWBAND_POWER_SHARE = 4400, 1e-4
_STRANGERS_NAMED = 0.005  # the aim on dev, which leaves room for 2% on other audio
_FEWEST_PEOPLE, _MOST_VOICES = 8, 120
_LEAST_DEVIATION = 0.11  # a small dev set lacks the rare pairs of people who sound alike


def _telephone(speech: np.ndarray, rate: int) -> tuple[np.ndarray, bool]:
    """The start of the speech within the telephone band, and whether it had nothing above that band."""
    speech = speech[: round(ENOUGH_SECONDS * rate)]
    size = next_fast_len(len(speech), real=True)  # a length with a large prime factor is much slower
    spectrum, hertz = np.fft.rfft(speech, size), np.fft.rfftfreq(size, 1 / rate) + 1
    passed = spectrum / np.sqrt(1 + (_TELEPHONE_HERTZ[0] / hertz) ** 8 + (hertz / _TELEPHONE_HERTZ[1]) ** 80)
    above, within = (np.square(abs(own)).sum() for own in (spectrum[hertz > _ABOVE_TELEPHONE_HERTZ], passed))
    narrowed = np.fft.irfft(passed, size)[: len(speech)]
    return narrowed.astype(np.float32), above < _NARROWBAND_POWER_SHARE * within


def profile_of(embedder: Embedder, utterances: Iterable[np.ndarray]) -> Profile:
    sums, is_narrowband = np.zeros((2, embedder.size), np.float32), True
    for speech in utterances:
        narrowed, was_narrow = _telephone(speech, embedder.extractor.sample_rate)
        sums += [len(speech) * embed_speech(embedder, own) for own in (speech, narrowed)]
        is_narrowband &= was_narrow
    return Profile(unit(sums[0]), unit(sums[1]), is_narrowband)


class Voiceprint(NamedTuple):
    """Somebody who is yet to be named."""

    profile: Profile
    cohort: np.ndarray  # (2, speeds, size): in the full band, and in the telephone's

    @classmethod
    def of(cls, embedder: Embedder, speech: np.ndarray) -> "Voiceprint":
        rate = embedder.extractor.sample_rate
        full = [change_speed(speech[: round(ENOUGH_SECONDS * rate)], speed) for speed in _COHORT_SPEEDS]
        bands = full, [_telephone(own, rate)[0] for own in full]
        cohort = np.array([[embed_speech(embedder, own) for own in band] for band in bands])
        return cls(profile_of(embedder, [speech]), cohort)


def _fisher(cosines: np.ndarray) -> np.ndarray:
    """On this scale, cosines spread alike whether they lie near 0 or near 1."""
    return np.arctanh(cosines.clip(-0.9999, 0.9999))


def _scores(voice: Voiceprint, people: Gallery) -> tuple[np.ndarray, np.ndarray]:
    """(2, people) cosines in each band, and the cohort's mean on Fisher's scale."""
    people.require_size(len(voice.profile.full))
    known = np.stack([people.profiles, people.telephone])
    cosines = np.einsum("bpd,bd->bp", known, np.stack(voice.profile[:2]))
    return cosines, _fisher(np.einsum("bpd,bsd->bps", known, voice.cohort)).mean(axis=2)


@dataclass(frozen=True)
class Spread:
    """The upper half of strangers' normalised scores, as that of a normal distribution."""

    median: Annotated[float, Between(-10, 10)]
    deviation: Annotated[float, Between(0, 10)]

    @classmethod
    def of(cls, scores: np.ndarray) -> "Spread":
        excess = scores - (median := float(np.median(scores)))
        return cls(median, max(float(np.sqrt(np.square(excess[excess >= 0]).mean())), _LEAST_DEVIATION))


@dataclass(frozen=True)
class Strangers:
    """What different people reach with one embedder. Stage 8 measures it on dev."""

    full: Spread
    telephone: Spread

    @classmethod
    def usual(cls, embedder: Embedder) -> "Strangers":
        """Without a measurement: those of a network that knows few people, or of a published one."""
        if isinstance(embedder, NetworkEmbedder):
            return cls(Spread(0.03, 0.22), Spread(0.04, 0.17))
        return cls(Spread(0.01, 0.11), Spread(0.01, 0.14))

    @classmethod
    def measure(cls, embedder: Embedder, speech: Iterable[tuple[str, np.ndarray]]) -> "Strangers | None":
        """From people's names and their speech, unless they are too few."""
        heard = [(name, Voiceprint.of(embedder, own)) for name, own in itertools.islice(speech, _MOST_VOICES)]
        if len(set(names := np.array([name for name, _ in heard]))) < _FEWEST_PEOPLE:
            return None
        people = Gallery.of({str(row): voice.profile for row, (_, voice) in enumerate(heard)}, embedder.size)
        cosines, cohort = np.stack([_scores(voice, people) for _, voice in heard], axis=2)
        return cls(*(Spread.of(band[names[:, None] != names]) for band in _fisher(cosines) - cohort))

    def compare(self, voice: Voiceprint, people: Gallery, threshold: float | None = None) -> np.ndarray:
        """(2, people): each person's cosine with the voice, and the cosine that their name needs.

        If either side is telephone speech, both are heard in that band. Each further person is one more chance of
        a wrong name, so more is needed. A `threshold` replaces all this by a limit on the plain cosine.
        """
        cosines, cohort = _scores(voice, people)
        if threshold is not None:
            return np.stack([cosines[0], np.full(len(people.names), threshold)])
        deviations = NormalDist().inv_cdf(1 - _STRANGERS_NAMED / max(len(people.names), 1))
        margins = [[own.median + deviations * own.deviation] for own in (self.full, self.telephone)]
        both = np.stack([cosines, np.tanh(np.maximum(cohort, 0) + margins)])
        return np.where(people.narrowband | voice.profile.is_narrowband, both[:, 1], both[:, 0])
