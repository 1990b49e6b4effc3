"""Transcripts as recognisers write them: Whisper's JSON and its relatives, SRT, WebVTT and CTM."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from frametk.audio import is_audio
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.formats.ctm import ctm_entries
from frametk.formats.cues import Cue, Word, aligned, grouped, spaced
from frametk.formats.event_json import json_in
from frametk.formats.ledger import id_of
from frametk.formats.rttm import recording_id
from frametk.formats.text import name_key, parse_seconds

Transcript = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Cue]

_SUFFIXES = (".json", ".ctm", ".vtt", ".srt")  # those with word times first, since Whisper writes several
# The key under which Whisper, transformers, whisper.cpp and OpenAI's API list what was said.
_LISTS = ("segments", "chunks", "transcription", "words")


def _word(entry: Any, place: str) -> Word:
    """A word's or a segment's times and text. WhisperX leaves out the times of digits, or writes NaN."""
    if not isinstance(entry, Mapping) or not isinstance(
        text := entry.get("word", entry.get("text", "")), str
    ):
        raise UserError(f"{place} has no text. Give it a start, an end and a text.")
    match entry:
        case {"timestamp": [start, end]}:
            per_second = 1
        case {"offsets": {"from": start, "to": end}}:
            per_second = 1000
        case _:
            start, end, per_second = entry.get("start"), entry.get("end"), 1
    times = [
        parse_seconds(own, place, per_second) for own in map(str, (start, end)) if own not in ("None", "nan")
    ]
    return Word((times[0], max(times)) if times else None, text)


def _words(entries: Any, place: str) -> list[Word]:
    if not isinstance(entries, list):
        raise UserError(f"{place}s are not a list. Give a transcript as Whisper writes it.")
    return [_word(entry, f"{place} {number}") for number, entry in enumerate(entries, start=1)]


def _with_text(text: Any, words: Sequence[Word]) -> list[Word]:
    words = [word for word in words if word.text.strip()]
    return aligned(text, words) if isinstance(text, str) and text.strip() else spaced(words)


def _segments(entries: list[Any], segments: Sequence[Word], place: str) -> Iterator[Cue]:
    end = 0.0
    for number, (entry, (span, text)) in enumerate(zip(entries, segments, strict=True), start=1):
        if words := _with_text(text, _words(entry.get("words") or [], f"{place} {number}, word")):
            times = [*(span or ()), *(time for word in words for time in word.span or ())] or [end]
            yield Cue(min(times), end := max(times), words)


def _json_cues(content: Any, place: str) -> list[Cue]:
    content = {"segments": content} if isinstance(content, list) else content
    keys = [key for key in _LISTS if key in content] if isinstance(content, Mapping) else []
    if not keys:
        raise UserError(
            f"{place} has no segments or chunks. Give a transcript with times, as Whisper writes it."
        )
    key = "words" if content.get("words") else keys[0]
    entries = _words(content[key], f"{place}, {key.removesuffix('s')}")
    if key == "words" or (key != "segments" and all(len(word.text.split()) < 2 for word in entries)):
        cues = list(grouped(_with_text(content.get("text") if key == "words" else None, entries)))
    else:
        cues = list(_segments(content[key], entries, f"{place}, segment"))
    if entries and not cues and not any({"text", "word", "words"} & own.keys() for own in content[key]):
        raise UserError(f"{place} has times but no text. Give a transcript as Whisper writes it.")
    if cues and not any(cue.end for cue in cues):
        raise UserError(f"{place} has no times. Transcribe again with timestamps.")
    return cues


def _ctm_cues(path: Path, encoding: str | None) -> dict[str, list[Cue]]:
    words: dict[str, list[Word]] = {}
    for _, recording, (start, end, text) in sorted(
        ctm_entries(path, encoding, 1), key=lambda own: own[2].start
    ):
        words.setdefault(name_key(recording), []).append(Word((start, end), text))
    return {recording: list(grouped(spaced(own))) for recording, own in words.items()}


def read_transcript(path: Path, encoding: str | None = None) -> list[Cue]:
    """Of one recording. No cue is empty."""
    match path.suffix.lower():
        case ".json":
            return _json_cues(json_in(path, encoding), str(path))
        case ".srt" | ".vtt":
            from frametk.formats.subtitles import read_subtitles  # so that nothing else waits for pysubs2

            return read_subtitles(path, encoding)
        case ".ctm":
            if len(recordings := _ctm_cues(path, encoding)) > 1:
                raise UserError(f"{path} has the words of {len(recordings)} recordings. Give those of one.")
            return next(iter(recordings.values()), [])
    raise UserError(f"{path} is not named as a transcript. Give one with times: {', '.join(_SUFFIXES)}.")


def as_cues(transcript: Transcript) -> list[Cue]:
    """From a path, or from what a recogniser returned."""
    if isinstance(transcript, str | os.PathLike):
        return read_transcript(Path(transcript))
    if isinstance(transcript, list) and all(isinstance(own, Cue) for own in transcript):
        return transcript
    return _json_cues(transcript, "The transcript")


def transcripts_in(path: Path, encoding: str | None, for_one: bool) -> Callable[[str], list[Cue]]:
    """Looks up a recording's ID in a file or folder. The file `for_one` recording may have any name."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    files: dict[str, list[Path]] = {}
    for file in (
        [own for own in walk_files(path) if own.suffix.lower() in _SUFFIXES] if path.is_dir() else [path]
    ):
        stem = file.with_suffix("")
        below = stem.relative_to(path).as_posix() if path.is_dir() else stem.name
        audio = [recording_id(stem)] * is_audio(Path(stem.name))  # whisper.cpp writes call.wav.json
        for key in {name_key(name) for name in (recording_id(file), id_of(below), *audio)}:
            files.setdefault(key, []).append(file)
    ctm = _ctm_cues(path, encoding) if path.suffix.lower() == ".ctm" and path.is_file() else {}

    def of(recording: str) -> list[Cue]:
        if (key := name_key(recording)) in ctm:
            return ctm[key]
        own = [path] if for_one and not path.is_dir() else files.get(key, [])
        if ctm or not own:
            raise UserError(f"{path} has no transcript of '{recording}'. Name each after its recording.")
        if len(own) > 1:
            own.sort(key=lambda file: _SUFFIXES.index(file.suffix.lower()))
        first, *others = own
        if twins := [file for file in others if file.suffix.lower() == first.suffix.lower()]:
            raise UserError(f"{first} and {twins[0]} are both transcripts of '{recording}'. Move one away.")
        return read_transcript(first, encoding)

    return of
