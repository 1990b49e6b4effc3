"""What a model found in one recording, as the contents of files."""

import argparse
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from frametk.formats.annotations import SUFFIXES, annotation_text
from frametk.timeline import Turn

if TYPE_CHECKING:
    from frametk.api import Detection
    from frametk.detection.classifier import Classifier
    from frametk.detection.decoding import Event
    from frametk.diarization.result import Frames


class Result(NamedTuple):
    contents: Callable[[str], list[bytes]]  # given the recording's ID, a file for each suffix
    turns: list[Turn] | None = None  # as those files state them


def label_suffixes(args: argparse.Namespace) -> list[str]:
    return [SUFFIXES.get(args.format, f".{args.format}"), *[".npz"] * args.scores]


def event_as_json(event: "Event", seconds: float, step_seconds: float = 0.01) -> dict[str, float | str]:
    """To a millisecond or, from frames under 10 ms, a microsecond; but not past the end of `seconds` of audio."""
    digits = 3 if step_seconds > 0.0099 else 6
    last = math.floor(seconds * 10**digits + 1e-6) / 10**digits
    return {
        "start": round(event.start, digits),
        "end": min(round(event.end, digits), last),
        "label": event.label,
        "confidence": round(event.confidence, 4),
    }


def labelled(text: Callable[[str], str], turns: list[Turn], frames: "Frames | None") -> Result:
    if frames is None:
        return Result(lambda name: [text(name).encode()], turns)
    times, probabilities, labels = frames
    np.savez(scores := io.BytesIO(), times=times, probabilities=probabilities, labels=np.array(labels, str))
    return Result(lambda name: [text(name).encode(), scores.getvalue()], turns)


def _with_background(frames: "Frames") -> "Frames":
    """What a softmax leaves to no label, as the last column."""
    name = "background"
    while name in frames.labels:
        name = f"_{name}"
    rest = np.clip(1 - frames.probabilities.sum(axis=1, keepdims=True), 0, 1)
    return frames._replace(
        probabilities=np.hstack([frames.probabilities, rest]), labels=[*frames.labels, name]
    )


def detection_result(
    found: "Detection", args: argparse.Namespace, audio: Path, classifier: "Classifier"
) -> Result:
    events = [event_as_json(event, found.seconds, classifier.grid.step_seconds) for event in found.events]
    turns = [event.turn for event in found.events]
    if args.format == "json":
        turns = [Turn(float(event["start"]), float(event["end"]), str(event["label"])) for event in events]

    def text(name: str) -> str:
        if args.format == "json":
            return json.dumps(events, indent=2, ensure_ascii=False) + "\n"
        return annotation_text(name, turns, found.seconds, args.format, "events", args.channel or 1, audio)

    if not args.scores:
        return labelled(text, turns, None)
    has_background = classifier.exclusive and classifier.background
    return labelled(text, turns, _with_background(found.frames) if has_background else found.frames)


def embedding_result(embedding: np.ndarray) -> Result:
    np.save(content := io.BytesIO(), embedding)
    return Result(lambda _: [content.getvalue()])
