"""Short excerpts of a recording, small enough to go inside a page."""

import io
from pathlib import Path

import numpy as np
import soundfile

from frametk.audio import amplitude, read_audio

_SAMPLE_RATE = 16000
_PEAK = 0.9
_MOST_GAIN_DECIBELS = 30  # enough for a distant microphone, without making silence roar


def mp3_clip(audio: Path, start: float, end: float) -> bytes:
    """Nothing if the audio has ended by `start`. MP3 is the one compressed format that every browser plays."""
    samples = read_audio(audio, _SAMPLE_RATE, start, end)
    if not len(samples):
        return b""
    gain = _PEAK / max(float(np.abs(samples).max()), _PEAK / amplitude(_MOST_GAIN_DECIBELS))
    encoded = io.BytesIO()
    soundfile.write(encoded, samples * gain, _SAMPLE_RATE, format="MP3")
    return encoded.getvalue()
