"""A transcript as cues of words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from frametk.timeline import Span

_CLAUSE_END = re.compile(r"[.?!,;:…。？！，、；：؟،।]\W*$")  # noqa: RUF001
_SENTENCE_END = re.compile(r"[.?!…。？！؟।]\W*$")  # noqa: RUF001
# Thai, Lao, Chinese and Japanese put no spaces between words.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff]"
)
_LONGEST_PAUSE_SECONDS, _LONGEST_CUE_SECONDS, _MOST_LETTERS = 1.0, 7.0, 84  # as is usual for subtitles


class Word(NamedTuple):
    span: Span | None  # its start and end in seconds
    text: str  # with any space around it, so that a cue's words joined are its text


class Cue(NamedTuple):
    start: float
    end: float
    words: list[Word]  # without word times, the whole text is one
    speaker: str = ""

    @property
    def text(self) -> str:
        return " ".join("".join(word.text for word in self.words).split())


def ends_clause(text: str) -> bool:
    return bool(_CLAUSE_END.search(text[-4:]))


def space_between(before: str, after: str) -> str:
    return "" if _UNSPACED.match(before[-1:]) and _UNSPACED.match(after) else " "


def spaced(words: Sequence[Word]) -> list[Word]:
    """Whisper's words bring their own spaces. Others get them here."""
    if any(word.text != word.text.strip() for word in words):
        return list(words)
    befores = ["", *(word.text for word in words)]
    return [
        Word(span, space_between(a, text) + text) for a, (span, text) in zip(befores, words, strict=False)
    ]


def aligned(text: str, words: Sequence[Word]) -> list[Word]:
    """The text cut where each word starts. It outranks the words, which may lack punctuation or a correction."""
    starts, spans, position = [], [], 0
    for span, word in words:
        pattern = re.compile(re.escape(word.strip()), re.IGNORECASE)
        if found := pattern.search(text, position, position + len(word) + _MOST_LETTERS):
            starts.append(found.start())
            spans.append(span)
            position = found.end()
    edges = [0, *starts[1:], len(text)]
    return [Word(span, text[edges[at] : edges[at + 1]]) for at, span in enumerate(spans or [None])]


def grouped(words: Sequence[Word]) -> Iterator[Cue]:
    """Words that come without cues, in cues that end with a sentence, at a pause or when they are full."""
    held, start, end = list[Word](), 0.0, 0.0
    for word in words:
        first, last = word.span or (end, end)
        if held and (
            _SENTENCE_END.search(held[-1].text[-4:])
            or first - end > _LONGEST_PAUSE_SECONDS
            or last - start > _LONGEST_CUE_SECONDS
            or sum(len(own.text) for own in [*held, word]) > _MOST_LETTERS
        ):
            yield Cue(start, end, held)
            held = []
        start, end = (start, max(end, last)) if held else (first, last)
        held.append(word)
    if held:
        yield Cue(start, end, held)
