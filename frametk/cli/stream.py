"""`--stream`: events or speakers from standard input, as lines of JSON."""

import argparse
import contextlib
import io
import json
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from frametk.api import Model
from frametk.cli.results import event_as_json
from frametk.detection.live_events import EventStream
from frametk.diarization.live import SpeakerStream
from frametk.errors import UserError
from frametk.formats.pcm_layout import Layout
from frametk.formats.pcm_stream import PcmStream
from frametk.progress import say
from frametk.timeline import Turn


@contextlib.contextmanager
def _ctrl_c_ends_the_input() -> Iterator[None]:
    """The first one, so that the audio so far still gives its output. A second stops at once."""

    def end_input(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    before = signal.signal(signal.SIGINT, end_input)
    try:
        yield
    finally:
        was_pressed = signal.signal(signal.SIGINT, before) is not end_input
    if was_pressed:
        raise KeyboardInterrupt


def _open_input(model: Model, args: argparse.Namespace) -> PcmStream:
    given = {key: value for key in Layout._fields if (value := getattr(args, key))}
    layout = Layout(model.frame_model().classifier.extractor.sample_rate)._replace(**given)
    audio = PcmStream(cast(io.BufferedIOBase, sys.stdin.buffer), "Standard input", layout)
    if audio.layout._replace(**given) != audio.layout:
        raise UserError(
            f"Standard input has a WAV header that says {audio.layout}. "
            "Leave out --rate, --channels and --encoding."
        )
    return audio


def _follow(
    audio: PcmStream,
    stream: EventStream | SpeakerStream,
    as_json: Callable[[Any], dict[str, Any]],
    promise: str,
) -> int:
    def show(found: Sequence[object]) -> None:
        for each in found:
            print(json.dumps(as_json(each)), flush=True)

    with _ctrl_c_ends_the_input():
        say(f"Reading {'WAV' if audio.has_header else 'raw'} audio: {audio.layout}. {promise}")
        for samples in audio:
            show(stream.accept(samples))
        show(stream.finish())
        stray = f", and {audio.stray_bytes} byte(s) that make no whole sample" * bool(audio.stray_bytes)
        say(f"Read {stream.seconds:.2f} s of audio{stray}")
        audio.close()
    return 0


def detect_stream(model: Model, args: argparse.Namespace) -> int:
    audio = _open_input(model, args)
    stream = model.stream(audio.layout.sample_rate, channel=args.channel)
    delay = math.ceil(1000 * stream.delay_seconds) / 1000
    promise = f"Each event comes at most {delay} s after its end; --window shortens that."
    step_seconds = model.frame_model().classifier.grid.step_seconds
    return _follow(audio, stream, lambda event: event_as_json(event, stream.seconds, step_seconds), promise)


def diarize_stream(model: Model, args: argparse.Namespace) -> int:
    model.diarizer()  # another kind of model is refused before any audio is awaited
    audio = _open_input(model, args)
    stream = model.stream_speakers(
        audio.layout.sample_rate, args.latency or 2.0, channel=args.channel, max_speakers=args.max_speakers
    )
    promise = (
        f"Each moment's speakers come at most {stream.latency_seconds:g} s after it; --latency sets that."
    )
    return _follow(audio, stream, Turn._asdict, promise)
