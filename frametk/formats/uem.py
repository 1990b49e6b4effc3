"""NIST's UEM, the regions to score: `recording channel start end`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.files import walk_files, write_text
from frametk.formats.text import COMMENTS, as_field, distinct_fields, numbered_lines, parse_span
from frametk.timeline import Span, merge_spans

_CHANNEL = re.compile(r"[12AB]|<?NA>?")  # after a name with spaces; a start of 0 is no channel


def is_uem(path: Path) -> bool:
    return path.suffix.lower() == ".uem" or path.name.lower() == "uem"


def read_uem(path: Path, encoding: str | None = None) -> dict[str, list[Span]]:
    """Each recording's regions, sorted and joined where they touch, from a file or a folder of .uem files."""
    files = filter(is_uem, walk_files(path)) if path.is_dir() else [path]
    regions: dict[str, list[Span]] = {}
    for place, line in (line for file in files for line in numbered_lines(file, encoding, COMMENTS)):
        fields = line.split()
        if len(fields) < 4 or (len(fields) > 4 and not _CHANNEL.fullmatch(fields[-3])):
            raise UserError(
                f"{place}: a UEM line has 4 fields, not {len(fields)}. Write 'recording 1 start end'."
            )
        regions.setdefault(as_field("_".join(fields[:-3])), []).append(
            parse_span(fields[-2], fields[-1], place)
        )
    return {recording: merge_spans(spans) for recording, spans in regions.items()}


def write_uem(path: Path, regions: Mapping[str, Sequence[Span]]) -> None:
    lines = [
        f"{name} 1 {start:.6f} {end:.6f}\n"
        for recording, name in sorted(distinct_fields(regions, path).items())
        for start, end in sorted(regions[recording])
    ]
    write_text(path, "".join(lines))
