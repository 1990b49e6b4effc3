"""Short excerpts of a recording, for the page to play."""

import io
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio import amplitude, read_audio

_PEAK = 0.9
_MOST_GAIN_DECIBELS = 30  # enough for a distant microphone, without making silence roar


def mp3_clip(audio: Path, start: float, end: float, sample_rate: int = 16000, slower: int = 1) -> bytes:
    """Nothing if the audio has ended by `start`. MP3 is the one compressed format that every browser plays."""
    samples = read_audio(audio, sample_rate * slower, start, end)
    if not len(samples):
        return b""
    gain = _PEAK / max(float(np.abs(samples).max()), _PEAK / amplitude(_MOST_GAIN_DECIBELS))
    encoded = io.BytesIO()
    soundfile.write(encoded, samples * gain, sample_rate, format="MP3")
    return encoded.getvalue()
