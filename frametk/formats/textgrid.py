"""Praat's TextGrid. Its long and short forms hold the same sequence of numbers and quoted strings."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from frametk.errors import UserError
from frametk.files import write_text
from frametk.formats.limits import MOST_LABELS, by_recording
from frametk.formats.rttm import recording_id
from frametk.formats.text import parse_seconds, parse_span, read_text, split_lines
from frametk.timeline import Turn, labels_of, merge_turns

# In a meeting a tier is a speaker. In event work an interval's text is its label.
Kind = Literal["speakers", "events"]

_SPEAKER_TIER = re.compile(r"speakers?|spk|diari[sz]ation|说话人", re.IGNORECASE)
_TRANSCRIPT_TIER = re.compile(
    r"word|text|transcri|phone|ortho|utterance|sentence|comment|文本|内容", re.IGNORECASE
)
_NAME = re.compile(r"[\w-]{1,20}( [\w-]{1,20})?")
_TOKEN = re.compile(
    r"""
      "(?P<string>[^"]*(?:""[^"]*)*)"
    | !.* | \[[^]\[\n]*]  # a comment, or the index in `intervals [1]:`
    | (?<![^\s=])(?P<number>[-+.]?\d[^\s!]*)
    """,
    re.VERBOSE,
)


class _Values:
    """A TextGrid's values in order, with the place of the last one taken."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self._tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup)
        self._line, self._position = 1, 0

    @property
    def place(self) -> str:
        return f"{self._path}, line {self._line}"

    def take(self, expected: Literal["string", "number", "end"]) -> str:
        token = next(self._tokens, None)
        position = token.start() if token else len(self._text.rstrip())
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        found = token.lastgroup if token else "end"
        if found != expected:
            raise UserError(
                f"{self.place}: a TextGrid's next {expected} belongs here, not its next {found}. "
                "Check the quotes and each 'size' above this line, or save the file again from Praat."
            )
        return token[expected].replace('""', '"').strip() if token else ""

    def count(self) -> range:
        size = self.take("number")
        if not size.isdecimal() or len(size) > 18:
            raise UserError(f"{self.place}: the size {size[:40]} is not a whole number. Correct it.")
        return range(int(size))

    def skip_bounds(self) -> None:
        """Real corpora hold intervals beyond their tier's `xmin` and `xmax`, so those limit nothing."""
        self.take("number")
        self.take("number")


class _Tier(NamedTuple):
    name: str
    place: str
    has_intervals: bool
    texts: list[Turn]  # the intervals or points that are not empty


def _read_tier(values: _Values) -> _Tier:
    has_intervals = values.take("string").lower() == "intervaltier"
    tier = _Tier(values.take("string"), values.place, has_intervals, [])
    values.skip_bounds()
    for _ in values.count():
        start = values.take("number")
        parse_seconds(start, values.place)
        span = parse_span(start, values.take("number") if has_intervals else start, values.place)
        if text := values.take("string"):
            tier.texts.append(Turn(*span, text))
    return tier


def _lists_speakers(tier: _Tier) -> bool:
    """Whether the tier's texts are speakers' names. Those come again, where a transcript's lines do not."""
    names = labels_of(tier.texts)
    is_names = len(names) < 0.8 * len(tier.texts) or (len(names) <= 8 and all(map(_NAME.fullmatch, names)))
    return bool(_SPEAKER_TIER.fullmatch(tier.name)) and is_names and names not in ([], [tier.name])


def _speaker_turns(tiers: Sequence[_Tier], not_speech: re.Pattern[str] | None) -> Iterator[Turn]:
    tiers = [tier for tier in tiers if tier.has_intervals]
    telling = [tier for tier in tiers if tier.texts and not _TRANSCRIPT_TIER.match(tier.name)]
    if len(telling) == 1 and _lists_speakers(telling[0]):
        yield from telling[0].texts
        return
    for tier in tiers:
        for start, end, text in tier.texts:
            if not tier.name:
                raise UserError(f"{tier.place}: this tier has no name. Name it after its speaker.")
            if not (not_speech and not_speech.fullmatch(text)):
                yield Turn(start, end, tier.name)


def read_textgrid(
    path: Path, kind: Kind, encoding: str | None = None, not_speech: re.Pattern[str] | None = None
) -> list[Turn]:
    """The intervals that hold text, sorted. A point is an event without length, and no speaker's turn.

    `not_speech` matches the texts with which a corpus marks pauses and noises on a speaker's tier.
    """
    text = "\n".join(split_lines(read_text(path, encoding)))
    if not re.search(r'"ooTextFile[^"]*"[^"]*"TextGrid"', text, re.IGNORECASE):
        raise UserError(f"{path} does not start like a TextGrid. In Praat, use 'Save as text file'.")
    values = _Values(path, text)
    values.take("string")
    values.take("string")
    values.skip_bounds()
    count = range(0) if re.search(r"^(tiers\? *)?<absent>", text, re.MULTILINE) else values.count()
    if len(count) > MOST_LABELS:
        raise UserError(f"{values.place}: this file has more than {MOST_LABELS:,} tiers. Check its 'size'.")
    tiers = [_read_tier(values) for _ in count]
    values.take("end")
    texts = (turn for tier in tiers for turn in tier.texts)
    turns = texts if kind == "events" else _speaker_turns(tiers, not_speech)
    place, recording = str(path), recording_id(path)
    return by_recording((place, recording, turn) for turn in turns).get(recording, [])


def _tiers(turns: Sequence[Turn]) -> dict[str, list[Turn]]:
    """A tier for each label, and further ones where it overlaps itself, which no tier may."""
    labels = {turn.label for turn in turns}
    tiers: dict[str, list[Turn]] = {}
    for turn in sorted(turns, key=lambda turn: (turn.label, turn)):
        name = turn.label
        while (name in tiers and tiers[name][-1].end > turn.start) or (name != turn.label and name in labels):
            name += "+"
        tiers.setdefault(name, []).append(turn)
    return tiers


def _with_gaps(turns: Sequence[Turn], end_seconds: float) -> list[Turn]:
    intervals, reached = [], 0.0
    for turn in turns:
        intervals += [Turn(reached, turn.start, ""), turn]
        reached = turn.end
    intervals.append(Turn(reached, end_seconds, ""))
    return [interval for interval in intervals if interval.end > interval.start]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def textgrid_text(turns: Sequence[Turn], duration_seconds: float, kind: Kind) -> str:
    """The long form, with the label as both the tier's name and the interval's text."""
    turns = [Turn(round(turn.start, 6), round(turn.end, 6), turn.label) for turn in turns]
    turns = merge_turns(turns) if kind == "speakers" else [turn for turn in turns if turn.end > turn.start]
    end_seconds = max([round(duration_seconds, 6), *(turn.end for turn in turns)])
    tiers = _tiers(turns) or {kind: []}  # Praat needs a tier to open the file for editing
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += ["xmin = 0", f"xmax = {end_seconds:.6f}", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier_number, (name, own) in enumerate(tiers.items(), start=1):
        intervals = _with_gaps(own, end_seconds)
        lines += [
            f"    item [{tier_number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(name)}",
            "        xmin = 0",
            f"        xmax = {end_seconds:.6f}",
            f"        intervals: size = {len(intervals)}",
        ]
        for number, interval in enumerate(intervals, start=1):
            lines += [
                f"        intervals [{number}]:",
                f"            xmin = {interval.start:.6f}",
                f"            xmax = {interval.end:.6f}",
                f"            text = {_quoted(interval.label)}",
            ]
    return "\n".join(lines) + "\n"


def write_textgrid(path: Path, turns: Sequence[Turn], duration_seconds: float, kind: Kind) -> None:
    write_text(path, textgrid_text(turns, duration_seconds, kind))
