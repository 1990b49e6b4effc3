"""Cues in SubRip (SRT) and WebVTT, and as text to read.

pysubs2 takes parts of a cue's text for syntax: `\\n` in a path, two clock times, a number on the last line. So the
text passes through it percent-encoded.
"""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import pysubs2

from frametk.errors import UserError
from frametk.formats.cues import Cue, Word, space_between
from frametk.formats.text import parse_span, read_text, split_lines

_TIME = r"(?:(\d{1,2}):)?(\d\d?):(\d\d)[.,](\d{1,3})"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?!\d)")
_FAULTY_TIMING = re.compile(r"\s*-?\d+:[\d:.,]+\s*[-–—]+>")  # noqa: RUF001
# Only what players act on, so that <unk> and a < b stay text.
_STYLING = re.compile(
    rf"</?(?:[biucv]|ruby|rt|lang|font)(?:\.[\w.-]+)?>|<(?:v|lang|font)[ .][^<>]*>|<{_TIME}>|\{{\\an\d}}",
    re.IGNORECASE,
)
_SHOWN_WITHOUT_END_MS = 1000  # transformers often gives the last chunk no end
_WORD_JOINER = "\u2060"  # invisible; SRT has no other way to escape anything


def _plain_srt(path: Path, lines: Sequence[str]) -> Iterator[str]:
    """Timings and encoded texts, without the cues' numbers or names, and without WebVTT's other blocks."""
    in_cue = False
    for number, (before, line, after) in enumerate(
        zip(["", *lines], lines, [*lines[1:], ""], strict=False), 1
    ):
        starts_block = not before.strip()
        if timing := _TIMING.match(line):
            in_cue = True
            yield "{}:{:0>2}:{},{:0<3} --> {}:{:0>2}:{},{:0<3}".format(*timing.groups("0"))
        elif _FAULTY_TIMING.match(line):
            raise UserError(
                f"{path}, line {number}: these are no times. Write 00:01:02,500 --> 00:01:04,000."
            )
        elif starts_block and re.match(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)", line):
            in_cue = False
        elif in_cue and not (_TIMING.match(after) and (starts_block or line.strip().isdecimal())):
            yield quote(f" {line}")


def read_subtitles(path: Path, encoding: str | None) -> list[Cue]:
    lines, cues = split_lines(read_text(path, encoding)), []
    events = pysubs2.SSAFile.from_string("\n".join(_plain_srt(path, lines)), "srt")
    if not events and "".join(lines).strip()[:6] not in ("", "WEBVTT"):
        raise UserError(f"{path} holds no subtitles. Give each a line such as 00:01:02,500 --> 00:01:04,000.")
    for number, event in enumerate(events, start=1):
        text = _STYLING.sub("", unquote(event.plaintext)).replace(_WORD_JOINER, "")
        span = parse_span(str(event.start / 1000), str(event.end / 1000), f"{path}, cue {number}")
        cues.append(Cue(*span, [Word(None, html.unescape(text) if path.suffix.lower() == ".vtt" else text)]))
    return [cue for cue in cues if cue.text]


def _marked(cue: Cue, file_format: str) -> str:
    speaker = " ".join(cue.speaker.split())
    if file_format == "vtt":
        name, text = (html.escape(own, quote=False) for own in (speaker, cue.text or speaker))
        return f"<v {name}>" + text.replace("{\\", "&#123;\\")
    line = f"{speaker}: {cue.text}" if cue.text else speaker
    return re.sub(f"(?i){_STYLING.pattern}|-->", lambda tag: tag[0][0] + _WORD_JOINER + tag[0][1:], line)


def subtitle_text(cues: Sequence[Cue], file_format: str) -> str:
    """As `srt` or `vtt`. A cue without words shows its speaker."""
    subtitles = pysubs2.SSAFile()
    for cue in cues:
        start, end = round(cue.start * 1000), round(cue.end * 1000)
        end = end if end > start else start + _SHOWN_WITHOUT_END_MS
        subtitles.append(pysubs2.SSAEvent(start, end, text=quote(_marked(cue, file_format))))
    return unquote(subtitles.to_string(file_format))


def readable_text(cues: Sequence[Cue]) -> str:
    """A line for each time that the speaker changes."""
    lines = []
    for speaker, group in itertools.groupby(cues, lambda cue: cue.speaker):
        first, *_ = own = list(group)
        rest = (space_between(before.text, cue.text) + cue.text for before, cue in itertools.pairwise(own))
        minutes, seconds = divmod(int(first.start), 60)
        lines.append(
            f"[{minutes // 60:02}:{minutes % 60:02}:{seconds:02}] {speaker}: {first.text}{''.join(rest)}"
        )
    return "".join(f"{line}\n" for line in lines)
