"""A person on each channel, whatever leaks between them."""

import numpy as np
import pytest
from support import RATE
from untrained import extractor_with

from frametk.diarization.crosstalk import own_sound
from frametk.errors import UserError
from frametk.frontend.signal import Signal

TIMES = np.arange(0.05, 20, 0.1)
TALK = [[(1, 4), (9, 13)], [(5, 8), (11, 15)], [(16, 19)]]  # two talk at once from 11 to 13
EXTRACTOR = extractor_with()


def talking(spans, times=TIMES, margin=0.0):
    return sum(((start - margin < times) & (times < end + margin) for start, end in spans), times < 0)


def voice(person):
    """Noise that swells and fades as syllables do."""
    rng, times = np.random.default_rng(person), np.arange(20 * RATE) / RATE
    loudness = np.interp(times, np.arange(201) / 10, rng.uniform(0.1, 1, 201) ** 2)
    return 0.1 * rng.normal(size=len(times)) * loudness * talking(TALK[person], times)


def heard(channels, noise=1e-4):
    noisy = channels + noise * np.random.default_rng(9).normal(size=np.shape(channels))
    return own_sound(
        [Signal(own.astype(np.float32), EXTRACTOR, level=True) for own in noisy], TIMES, "call.wav"
    )


@pytest.mark.parametrize(
    ("people", "leak", "delay_seconds", "gains", "noise"),
    [
        ([0, 1], 0.0, 0.0, [1, 1], 0.0),
        ([0, 1], 0.1, 0.0, [1, 1], 0.0),
        ([0, 1], 0.3, 0.0, [1, 1], 1e-4),
        ([0, 1], 0.3, 0.43, [1, 1], 1e-4),
        ([0, 1], 0.2, 0.0, [1, 0.05], 1e-5),  # the leak into the first is louder than the second's own voice
        ([0, None], 0.0, 0.0, [1, 1], 0.0),
        ([0, None], 0.0, 0.0, [1, 1], 1e-4),
        ([None, 1], 0.2, 0.0, [1, 1], 1e-4),
        ([0, None], 0.2, 0.2, [1, 10], 1e-4),  # nothing but an echo, and louder than its source
        ([0, 1, None, 2], 0.15, 0.01, [1, 0.3, 1, 2], 1e-4),
    ],
)
def test_a_channel_has_its_own_talk_and_no_other(people, leak, delay_seconds, gains, noise):
    dry = np.array([np.zeros(20 * RATE) if own is None else voice(own) for own in people])
    leaked = leak * np.roll(dry.sum(axis=0) - dry, round(delay_seconds * RATE), axis=1)
    for person, found in zip(people, heard((dry + leaked) * np.c_[gains], noise).T, strict=True):
        spans = [] if person is None else TALK[person]
        assert found[talking(spans, margin=-0.3)].all()
        assert not found[~talking(spans, margin=0.2)].any()


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (1, 0.7)])
def test_one_sound_on_two_channels_is_refused(gains):
    with pytest.raises(UserError, match=r"call\.wav has the same sound on channels 1 and 2"):
        heard(np.outer(gains, voice(0) + voice(1)))


def test_silence_on_every_channel_is_nobody():
    assert not heard(np.zeros((2, 20 * RATE)), noise=0).any()
