"""A diarization as the contents of a file, in each format."""

import argparse
import json
from pathlib import Path
from typing import Any

from frametk.cli.results import Result, event_as_json, labelled
from frametk.detection.decoding import Event
from frametk.diarization.result import Diarization, Match, Speaker
from frametk.formats.annotations import annotation_text
from frametk.formats.cues import Cue
from frametk.formats.label_table import csv_text
from frametk.progress import say
from frametk.timeline import Turn


def _match_as_json(match: Match | None) -> dict[str, Any] | None:
    return match and {"name": match.name, "score": round(match.score, 4), "needed": round(match.needed, 4)}


def _speaker_as_json(speaker: Speaker) -> dict[str, Any]:
    return {
        "seconds": round(speaker.seconds, 3),
        "turns": speaker.turns,
        "overlap_seconds": round(speaker.overlap_seconds, 3),
        "enrolled": _match_as_json(speaker.enrolled),
        "linked": _match_as_json(speaker.linked),
        "embedding": [round(value, 6) for value in speaker.embedding.tolist()],
    }


def _cue_as_json(cue: Cue) -> dict[str, Any]:
    """As WhisperX writes a segment."""
    segment: dict[str, Any] = {"start": cue.start, "end": cue.end, "speaker": cue.speaker, "text": cue.text}
    words = [
        {
            "word": text.strip(),
            **dict(zip(("start", "end"), span or (), strict=False)),
            "speaker": cue.speaker,
        }
        for span, text in cue.words
    ]
    return segment | ({"words": words} if any(word.span for word in cue.words) else {})


def _json_text(found: Diarization, recording: str, turns: list[dict[str, Any]]) -> str:
    lists = (
        {"segments": turns}
        if found.cues is None
        else {"segments": list(map(_cue_as_json, found.cues)), "turns": turns}
    )
    speakers = {name: _speaker_as_json(speaker) for name, speaker in found.speakers.items()}
    content = {"recording": recording, "seconds": round(found.seconds, 3), **lists, "speakers": speakers}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def _cue_text(found: Diarization, file_format: str) -> str:
    from frametk.formats.subtitles import readable_text, subtitle_text

    cues = (
        [Cue(start, end, [], label) for start, end, label in found.turns]
        if found.cues is None
        else found.cues
    )
    if file_format != "txt":
        return subtitle_text(cues, file_format)
    if found.cues is not None:
        return readable_text(cues)
    return "".join(
        f"{name} talks for {own.seconds:.1f} s in {own.turns} turn(s), of which {own.overlap_seconds:.1f} s overlap\n"
        for name, own in found.speakers.items()
    )


def _say_scores(found: Diarization, audio: Path) -> None:
    """Most formats have no place for them."""
    for name, speaker in found.speakers.items():
        for kind, match in (("enrolled", speaker.enrolled), ("linked", speaker.linked)):
            if match:
                verdict = f"is {kind}" if match.name == name else f"is not taken for {match.name}"
                say(
                    f"{audio}: {name} {verdict}, at a cosine of {match.score:.2f} ({match.needed:.2f} is needed)"
                )


def diarization_result(found: Diarization, args: argparse.Namespace, audio: Path) -> Result:
    _say_scores(found, audio)
    pairs = zip(found.turns, found.confidences, strict=True)
    rows = [event_as_json(Event(*turn, confidence), found.seconds) for turn, confidence in pairs]
    turns = found.turns
    if found.cues is not None:
        turns = [Turn(cue.start, cue.end, cue.speaker) for cue in found.cues]
    elif args.format == "json":
        turns = [Turn(float(row["start"]), float(row["end"]), str(row["label"])) for row in rows]

    def text(name: str) -> str:
        match args.format:
            case "json":
                return _json_text(found, name, rows)
            case "csv":
                return csv_text({name: turns}, dict(zip(turns, found.confidences, strict=True)))
            case "srt" | "vtt" | "txt":
                return _cue_text(found, args.format)
        return annotation_text(name, turns, found.seconds, args.format, "speakers", args.channel or 1, audio)

    return labelled(text, turns, found.frames if args.scores else None)
