"""NIST's UEM, the regions to score: `recording channel start end`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.files import walk_files, write_text
from frametk.formats.text import distinct_fields, numbered_lines, parse_span
from frametk.timeline import Span, merge_spans


def read_uem(path: Path, encoding: str | None = None) -> dict[str, list[Span]]:
    """Each recording's regions, sorted and joined where they touch, from a file or a folder of .uem files."""
    files = [file for file in walk_files(path) if file.suffix.lower() == ".uem"] if path.is_dir() else [path]
    regions: dict[str, list[Span]] = {}
    for place, line in (line for file in files for line in numbered_lines(file, encoding, (";", "#"))):
        fields = line.split()
        if len(fields) != 4:
            raise UserError(
                f"{place}: a UEM line has 4 fields, not {len(fields)}. Write 'recording 1 start end'."
            )
        regions.setdefault(fields[0], []).append(parse_span(fields[2], fields[3], place))
    return {recording: merge_spans(spans) for recording, spans in regions.items()}


def write_uem(path: Path, regions: Mapping[str, Sequence[Span]]) -> None:
    lines = [
        f"{name} 1 {start:.6f} {end:.6f}\n"
        for recording, name in sorted(distinct_fields(regions, path).items())
        for start, end in sorted(regions[recording])
    ]
    write_text(path, "".join(lines))
