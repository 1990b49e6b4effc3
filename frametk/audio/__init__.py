"""Audio files in and out. In memory, audio is mono float32 with full scale at 1."""

from frametk.audio.finding import AUDIO_SUFFIXES, audio_among, find_audio, is_audio
from frametk.audio.reading import AudioFile, AudioInfo, audio_info, read_audio, with_audio
from frametk.audio.refusals import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS, check_layout
from frametk.audio.samples import INT16_SCALE, amplitude, as_int16, change_speed, resampled, rms
from frametk.audio.writing import wav_writer, write_audio

__all__ = [
    "AUDIO_SUFFIXES", "HIGHEST_RATE", "INT16_SCALE", "LOWEST_RATE", "MOST_CHANNELS", "AudioFile", "AudioInfo",
    "amplitude", "as_int16", "audio_among", "audio_info", "change_speed", "check_layout", "find_audio", "is_audio",
    "read_audio", "resampled", "rms", "wav_writer", "with_audio", "write_audio",
]  # fmt: skip
