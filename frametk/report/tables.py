"""The results as sections of text and tables, which RESULTS.md and report.html both show."""

from dataclasses import dataclass, field
from typing import Any

from frametk.report.headline import Figure

SYSTEM_TITLES = {
    "clustering": "clustering alone",
    "clustering_osd": "clustering with OSD",
    "sond": "SOND",
    "sond_oracle_profiles": "SOND, oracle profiles",
}


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    prose: bool = False  # the cells hold words, not figures


@dataclass
class Section:
    title: str
    text: str
    tables: list[Table]
    plots: list[str] = field(default_factory=list)  # file names in plots/, PNG or SVG
    headline: list[Figure] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)  # subsections, which only the page shows
    folded: bool = False  # on the page, until the reader opens it


def _number(value: float | None, digits: int) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def _diarization_tables(scores: dict[str, Any]) -> list[Table]:
    systems = Table(
        ["system", "DER", "miss", "false alarm", "confusion", "JER", "right speaker count", "oracle inputs"],
        [],
    )
    for name, system in scores["systems"].items():
        overall = system["overall"]
        rates = [_number(overall[key], 2) for key in ("der", "miss", "false_alarm", "confusion", "jer")]
        counted = f"{overall['right_speaker_count']} of {overall['recordings']}"
        oracle = ", ".join(key.replace("_", " ") for key, used in system["oracle"].items() if used)
        systems.rows.append([SYSTEM_TITLES[name], *rates, counted, oracle or "none"])
    detection = Table(
        ["detection", "precision", "recall", "F1", "F1 at this set's best (oracle) threshold"], []
    )
    for label, rates in scores["detection"].items():
        detection.rows.append(
            [label, *(_number(rates[key], 3) for key in ("precision", "recall", "f1", "best_f1"))]
        )
    return [systems, detection]


def _event_tables(scores: dict[str, Any]) -> list[Table]:
    measures, overall = ("frame", "segment", "event"), scores["overall"]
    classes = Table(
        ["class", "frame F1", "segment F1", "event F1", "frame precision", "frame recall", "true events"], []
    )
    for label, own in scores["classes"].items():
        rates = [
            *(own[measure]["f1"] for measure in measures),
            own["frame"]["precision"],
            own["frame"]["recall"],
        ]
        classes.rows.append([label, *(_number(rate, 3) for rate in rates), str(own["reference_events"])])
    for title, prefix in (("(macro average)", "macro_"), ("(all pooled)", "")):
        classes.rows.append(
            [title, *(_number(overall[f"{prefix}{measure}_f1"], 3) for measure in measures), "", "", ""]
        )
    labels, frames = scores["confusion"]["labels"], scores["confusion"]["frames"]
    rows = [[label, *map(str, row)] for label, row in zip(labels, frames, strict=True)]
    return [classes, Table(["true frames, detected as", *labels], rows)]


def _protocol(results: dict[str, Any]) -> str:
    protocol = results["protocol"]
    if results["task"] == "events":
        return (
            f"Whole recordings are scored, with nothing oracle. Frames last {protocol['frame_seconds']:g} s and "
            f"segments {protocol['segment_seconds']:g} s. An event is a hit if it starts within "
            f"{protocol['collar_seconds']:g} s of a true one, and ends within that or "
            f"{protocol['offset_share_of_length']:.0%} of its length. Decoding was tuned on dev."
        )
    return (
        f"Error rates are in percent, over whole recordings, with a collar of {protocol['collar_seconds']:g} s on "
        f"each side of a boundary and overlap {'left out' if protocol['skip_overlap'] else 'scored'}. Speech "
        "regions, profiles and the speaker count are estimated unless listed as oracle. Each system was tuned on dev."
    )


def sections(results: dict[str, Any]) -> list[Section]:
    made = [Section("Results", _protocol(results), [])]
    # The test sets come last, where a terminal leaves them in view.
    for name, scores in results["sets"].items():
        text = f"{scores['description']}." + (" Tuning used this set." if name == "dev" else "")
        if results["task"] == "events":
            text += (
                f" The median onset error is {_number(scores['overall']['median_onset_error_seconds'], 3)} s."
            )
        tables = _event_tables(scores) if results["task"] == "events" else _diarization_tables(scores)
        made.append(Section(name, text, tables, scores["plots"]))
    return made
