"""A scorer's result as the plain text that `frametk score` prints."""

import unicodedata
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

from frametk.report.headline import interval_caveat, named_figure, number, with_interval
from frametk.report.protocol import INTERVALS, REGIONS, event_rules, event_tolerances
from frametk.report.tables import confusion_table

_RATES = ("der", "miss", "false_alarm", "confusion", "jer")


def _columns(rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that never wrap or cut a name: the first to the left, the others to the right."""

    def width(cell: str) -> int:
        return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in cell)

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padding = [" " * (full - width(cell)) for cell, full in zip(row, widths, strict=True)]
        figures = (pad + cell for pad, cell in zip(padding[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + padding[0], *figures]).rstrip())
    return "\n".join(lines)


def _interval_ends(scores: Mapping[str, Any], keys: Sequence[str], decimals: int) -> dict[str, list[str]]:
    """Two rows, or none for one recording. A key without an interval gives an empty cell."""
    intervals = [scores["intervals"].get(key) for key in keys]
    return {
        title: [number(interval[end], decimals) if interval else "" for interval in intervals]
        for end, title in enumerate(("  95% from", "  95% to"))
        if any(intervals)
    }


def _with_its_interval(scores: Mapping[str, Any], key: str, value: float | None) -> str:
    return with_interval(named_figure(key, value, scores["intervals"][key]))


def _closing(scores: Mapping[str, Any]) -> list[str]:
    recordings = len(scores["files"])
    intervals = f"{INTERVALS * (recordings > 1)} {interval_caveat(recordings)}".strip()
    return [intervals, f"Scored by frametk {metadata.version('frametk')}."]


def diarization_text(scores: Mapping[str, Any]) -> str:
    overall, protocol = scores["overall"], scores["protocol"]

    def row(name: str, own: Mapping[str, Any], speakers: str) -> list[str]:
        return [name, *(number(own[key], 2) for key in (*_RATES, "scored_seconds")), speakers]

    rows = [["recording", "DER %", "miss %", "false alarm %", "confusion %", "JER %", "scored s", "speakers"]]
    for name, own in scores["files"].items():
        rows.append(row(name, own, f"{own['system_speakers']} for {own['reference_speakers']}"))
    rows.append(row("overall", overall, ""))
    rows += ([title, *ends, "", ""] for title, ends in _interval_ends(scores, _RATES, 2).items())
    detection = [
        f"{name.capitalize()} detection: precision {overall[name]['precision']:.3f}, "
        f"recall {overall[name]['recall']:.3f}, F1 {_with_its_interval(scores, f'{name}_f1', overall[name]['f1'])}"
        for name in ("speech", "overlap")
    ]
    return "\n".join(
        [
            _columns(rows),
            "",
            *detection,
            f"Right speaker count: {overall['right_speaker_count']} of {overall['recordings']} recordings",
            "Mean speaker count error: "
            + _with_its_interval(scores, "speaker_count_error", overall["speaker_count_error"]),
            f"Collar: {protocol['collar_seconds']:g} s on each side of every reference boundary (DER only)",
            f"Overlapped speech: {'left out of DER' if protocol['skip_overlap'] else 'scored'}",
            f"Region: {REGIONS[protocol['region']]}",
            *_closing(scores),
        ]
    )


def events_text(scores: Mapping[str, Any]) -> str:
    overall, matrix = scores["overall"], confusion_table(**scores["confusion"])
    measures, rates = ("frame", "segment", "event"), ("precision", "recall", "f1")
    rows = [["class", "events", "detected", *(name for one in measures for name in (f"{one} P", "R", "F1"))]]
    for label, own in scores["classes"].items():
        figures = (number(own[measure][rate], 3) for measure in measures for rate in rates)
        rows.append([label, str(own["reference_events"]), str(own["detected_events"]), *figures])
    for name, prefix in (("overall", ""), ("macro average", "macro_")):
        keys = [f"{prefix}{measure}_{rate}" for measure in measures for rate in rates]
        rows.append([name, "", "", *(number(overall[key], 3) if key in overall else "" for key in keys)])
        rows += ([title, "", "", *ends] for title, ends in _interval_ends(scores, keys, 3).items())

    sequence_error, boundary_f1 = (
        _with_its_interval(scores, key, overall[key]) for key in ("sequence_error_rate", "boundary_f1")
    )
    return "\n".join(
        [
            _columns(rows),
            "",
            _columns([matrix.header, *matrix.rows]),
            "",
            f"Sequence error rate: {sequence_error}",
            f"Boundaries: precision {overall['boundary_precision']:.3f}, "
            f"recall {overall['boundary_recall']:.3f}, F1 {boundary_f1}",
            f"Median onset error in seconds: {number(overall['median_onset_error_seconds'], 3)}",
            event_tolerances(scores["protocol"]),
            event_rules(scores["protocol"]),
            *_closing(scores),
        ]
    )
