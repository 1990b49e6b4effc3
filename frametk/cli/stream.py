"""`frametk detect --stream`: events from standard input, as lines of JSON."""

import argparse
import contextlib
import io
import json
import math
import os
import signal
import sys
from collections.abc import Iterator
from typing import cast

from frametk.api import Model
from frametk.cli.results import event_as_json
from frametk.detection.decoding import Event
from frametk.errors import UserError
from frametk.formats.pcm_layout import Layout
from frametk.formats.pcm_stream import PcmStream
from frametk.progress import say


@contextlib.contextmanager
def _ctrl_c_ends_the_input() -> Iterator[None]:
    """The first one, so that the audio so far still gives its events. A second stops at once."""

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


def _print(events: list[Event], seconds: float) -> None:
    for event in events:
        print(json.dumps(event_as_json(event, seconds)), flush=True)


def detect_stream(model: Model, args: argparse.Namespace) -> int:
    audio = _open_input(model, args)
    stream = model.stream(audio.layout.sample_rate, channel=args.channel)
    with _ctrl_c_ends_the_input():
        say(
            f"Reading {'WAV' if audio.has_header else 'raw'} audio: {audio.layout}. Each event comes "
            f"at most {math.ceil(1000 * stream.delay_seconds) / 1000} s after its end; --window shortens that."
        )
        for samples in audio:
            _print(stream.accept(samples), stream.seconds)
        _print(stream.finish(), stream.seconds)
        stray = f", and {audio.stray_bytes} byte(s) that make no whole sample" * bool(audio.stray_bytes)
        say(f"Read {stream.seconds:.2f} s of audio{stray}")
        audio.close()
    return 0
