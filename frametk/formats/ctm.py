"""NIST's CTM, as aligners write it: `recording channel start duration label [confidence]`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.formats.limits import by_recording
from frametk.formats.text import COMMENTS, distinct_fields, numbered_lines, parse_span, units_per_second
from frametk.timeline import Turn


def _is_confidence(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return field.strip("<>").upper() == "NA"
    return True


def ctm_entries(path: Path, encoding: str | None, per_second: float) -> Iterator[tuple[str, str, Turn]]:
    for place, line in numbered_lines(path, encoding, COMMENTS):
        fields = line.split()
        if len(fields) < 5 or (len(fields) > 5 and not _is_confidence(fields[5])):
            raise UserError(
                f"{place}: these {len(fields)} fields are not a CTM line. "
                "Write 'recording 1 start duration label', with no spaces inside a name."
            )
        span = parse_span(fields[2], fields[3], place, per_second, second_is_duration=True)
        yield place, fields[0], Turn(*span, fields[4])


def read_ctm(
    path: Path, encoding: str | None = None, time_unit: str = "seconds", sample_rate: int | None = None
) -> dict[str, list[Turn]]:
    """Each recording's labels, sorted. Channels are not told apart."""
    return by_recording(ctm_entries(path, encoding, units_per_second(time_unit, sample_rate, path)))


def ctm_text(path: Path, turns: Mapping[str, Sequence[Turn]]) -> str:
    lines = []
    for recording, name in sorted(distinct_fields(turns, path).items()):
        if name.startswith(COMMENTS):
            raise UserError(
                f"{path}: a line that starts with '{name}' would be a comment. Rename the recording."
            )
        labels = distinct_fields((turn.label for turn in turns[recording]), path)
        for start, end, label in sorted(turns[recording]):
            lines.append(f"{name} 1 {start:.6f} {end - start:.6f} {labels[label]}\n")
    return "".join(lines)
