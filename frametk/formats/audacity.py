"""Audacity's label track: `start<TAB>end<TAB>label`. It is read as one of the tables in `label_table`."""

import re
from collections.abc import Sequence
from pathlib import Path

from frametk.files import write_text
from frametk.timeline import Turn

_BREAKS = re.compile(r"[\t\r\n]+")


def audacity_text(turns: Sequence[Turn]) -> str:
    lines = [f"{start:.6f}\t{end:.6f}\t{_BREAKS.sub(' ', label)}\n" for start, end, label in sorted(turns)]
    return "".join(lines)


def write_audacity(path: Path, turns: Sequence[Turn]) -> None:
    write_text(path, audacity_text(turns))
