"""Praat's TextGrid. Its text forms are all a sequence of numbers and quoted strings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from frametk.errors import UserError
from frametk.formats.limits import MOST_LABELS
from frametk.formats.text import Kind, composed, parse_span, read_text, split_lines
from frametk.formats.tiers import Tier, tiers_for
from frametk.timeline import Turn

_TOKEN = re.compile(
    r"""
    (?: [^-+."!\[\d]++ | !.* | \[[^]\[\n]*+] )*+  # keywords, a comment, or the index in `intervals [1]:`
    (?: "(?P<string>[^"]*+(?:""[^"]*+)*+)" | (?<![^\s=])(?P<number>[-+.]?\d[^\s!]*) | . | \Z )
    """,
    re.VERBOSE,
)
_CHRONOLOGICAL = '"Praat chronological TextGrid text file"'


class _Values:
    """A TextGrid's values in order. As a string, it is the place of the last one taken."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self._tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup)
        self._last = self._next = next(self._tokens, None)
        self._line, self._position = 1, 0

    def __str__(self) -> str:
        position = self._last.start(self._last.lastindex or 0) if self._last else len(self._text.rstrip())
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        return f"{self._path}, line {self._line}"

    def __bool__(self) -> bool:
        return self._next is not None

    def take(self, expected: Literal["string", "number", "end"]) -> str:
        token = self._last = self._next
        self._next = next(self._tokens, None)
        if (found := token.lastgroup if token else "end") != expected:
            raise UserError(
                f"{self}: a TextGrid's next {expected} belongs here, not its next {found}. "
                "Check the quotes and each 'size' above this line, or save the file again from Praat."
            )
        return token[expected] if token else ""

    def string(self) -> str:
        return composed(self.take("string").replace('""', '"').strip())

    def count(self) -> int:
        size = self.take("number")
        if not size.isdecimal() or len(size) > 18:
            raise UserError(f"{self}: the size {size[:40]} is not a whole number. Correct it.")
        return int(size)

    def skip_bounds(self) -> None:
        """Real corpora hold intervals beyond their tier's `xmin` and `xmax`, so those limit nothing."""
        self.take("number")
        self.take("number")

    def tier(self) -> Tier:
        has_intervals = self.string().lower() == "intervaltier"
        tier = Tier(self.string(), str(self), has_intervals=has_intervals)
        self.skip_bounds()
        return tier

    def add_to(self, tier: Tier) -> None:
        """The next interval or point, unless it is empty."""
        first = self.take("number")
        start, end = parse_span(first, self.take("number") if tier.has_intervals else first, self)
        if text := self.string():
            tier.texts.append(Turn(start, end, text))


def read_textgrid_tiers(path: Path, encoding: str | None = None) -> list[Tier]:
    text = "\n".join(split_lines(read_text(path, encoding)))
    is_chronological = text.lstrip().startswith(_CHRONOLOGICAL)
    if not (is_chronological or re.search(r'"ooTextFile[^"]*"[^"]*"TextGrid"', text, re.IGNORECASE)):
        raise UserError(f"{path} does not start like a TextGrid. In Praat, use 'Save as text file'.")
    values = _Values(path, text)
    for _ in range(1 if is_chronological else 2):
        values.string()
    values.skip_bounds()
    count = values.count() if values or "<absent>" not in text else 0
    if count > MOST_LABELS:
        raise UserError(f"{values}: this file has more than {MOST_LABELS:,} tiers. Check its 'size'.")
    tiers = []
    for _ in range(count):
        tiers.append(values.tier())
        for _ in range(0 if is_chronological else values.count()):
            values.add_to(tiers[-1])
    while is_chronological and values:  # all tiers' intervals by time, each after its tier's number
        if not 1 <= (number := values.count()) <= count:
            raise UserError(f"{values}: there is no tier {number}. Save the file again from Praat.")
        values.add_to(tiers[number - 1])
    values.take("end")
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
    """The long form."""
    tiers = tiers_for((Turn(round(start, 6), round(end, 6), label) for start, end, label in turns), kind)
    end_seconds = max([round(duration_seconds, 6), *(own[-1].end for own in tiers.values() if own)])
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
