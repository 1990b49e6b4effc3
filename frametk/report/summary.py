"""A diarization or event result as figures and tables."""

from collections.abc import Mapping
from typing import Any

from frametk.report.headline import (
    Figure,
    figures_of,
    interval_of,
    named_figure,
    number,
    title_of,
    value_of,
    with_interval,
)
from frametk.report.protocol import oracle_inputs
from frametk.report.tables import Table
from frametk.scoring.bootstrap import Ratio, paired_difference
from frametk.scoring.detection import f1_ratio
from frametk.scoring.diarization import diarization_ratios

Scores = Mapping[str, Any]  # what a scorer returns, or a set of results.json

_SYSTEM_TITLES = {
    "clustering": "clustering alone",
    "clustering_osd": "clustering with OSD",
    "sond": "SOND",
    "sond_oracle_profiles": "SOND, oracle profiles",
    "sond_given_inputs": "SOND with given inputs",
}
_LARGEST_MATRIX = 40
_HEADLINES = (
    ("der", "jer", "speaker_count_error", "detector_overlap_f1"),
    ("der", "jer", "speaker_count_error", "overlap_f1"),
    ("macro_frame_f1", "frame_f1", "segment_f1", "event_f1"),
)


def system_title(name: str) -> str:
    return _SYSTEM_TITLES.get(name, name)


def main_system(scores: Scores) -> Scores:
    """A recipe's set scores several diarization systems, and the packed one stands for it."""
    return scores["systems"][scores["packed"]] if "systems" in scores else scores


def ratios_of(scores: Scores) -> dict[str, Ratio]:
    """Every figure that can be resampled by recording."""
    files = main_system(scores)["files"]
    if "classes" in scores:
        from frametk.scoring.events import event_ratios  # which imports scipy

        return event_ratios(files)
    ratios = diarization_ratios(files)
    if "detection" in scores:
        counts = scores["detection"]["overlap"]["files"]
        ratios["detector_overlap_f1"] = f1_ratio(counts[name] for name in sorted(files))
    return ratios


def headline_of(scores: Scores) -> list[Figure]:
    ratios = ratios_of(scores)
    keys = next(keys for keys in _HEADLINES if set(keys) <= set(ratios))
    return list(figures_of({key: ratios[key] for key in keys}).values())


def _der_against(system: Scores, main: Scores) -> str:
    first, second = (diarization_ratios(own["files"])["der"] for own in (main, system))
    return with_interval(named_figure("der", *paired_difference(first, second)), signed=True)


def oracle_gains(scores: Scores) -> str:
    """What the packed system's DER owes to each input that another system takes from the reference."""
    main, sentences = main_system(scores), []
    for system in scores.get("systems", {}).values():
        if more := {
            key: True for key, used in system["oracle"].items() if used and not main["oracle"].get(key)
        }:
            sentences.append(
                f"With oracle {oracle_inputs(more).replace(', ', ' and ')}, the DER changes by "
                f"{_der_against(system, main)} points."
            )
    return " ".join(sentences)


def _systems_table(scores: Scores) -> Table:
    header = ["system", "DER", "miss", "false alarm", "confusion", "JER", "right speaker count"]
    table, main = Table([*header, "oracle inputs", "DER minus the packed model's"], []), main_system(scores)
    for name, system in scores["systems"].items():
        overall = system["overall"]
        table.rows.append(
            [
                system_title(name),
                *(number(overall[key], 2) for key in ("der", "miss", "false_alarm", "confusion", "jer")),
                f"{overall['right_speaker_count']} of {overall['recordings']}",
                oracle_inputs(system["oracle"]),
                "packed" if system is main else _der_against(system, main),
            ]
        )
    return table


def _detection_table(scores: Scores) -> Table:
    keys = ("precision", "recall", "f1", "best_f1")
    return Table(
        ["detection", "precision", "recall", "F1", "F1 at this set's best (oracle) threshold"],
        [[label, *(number(rates[key], 3) for key in keys)] for label, rates in scores["detection"].items()],
    )


def _confusion_table(labels: list[str], frames: list[list[int]]) -> Table:
    """The matrix or, where nobody could read it, its largest entries off the diagonal."""
    if len(labels) <= _LARGEST_MATRIX:
        rows = [[label, *map(str, row)] for label, row in zip(labels, frames, strict=True)]
        return Table(["true frames, detected as", *labels], rows)
    cells = [
        (count, true, found)
        for true, row in zip(labels, frames, strict=True)
        for found, count in zip(labels, row, strict=True)
        if count and true != found
    ]
    rows = [[true, found, str(count)] for count, true, found in sorted(cells, reverse=True)[:_LARGEST_MATRIX]]
    return Table(["commonest confusions: true class", "detected as", "frames"], rows)


def _event_tables(scores: Scores) -> list[Table]:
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
        classes.rows.append([label, *(number(rate, 3) for rate in rates), str(own["reference_events"])])
    for title, prefix in (("(macro average)", "macro_"), ("(all pooled)", "")):
        classes.rows.append(
            [title, *(number(overall[f"{prefix}{measure}_f1"], 3) for measure in measures), "", "", ""]
        )
    return [classes, _confusion_table(**scores["confusion"])]


def tables_of(scores: Scores) -> list[Table]:
    if "classes" in scores:
        return _event_tables(scores)
    if "systems" in scores:
        return [_systems_table(scores), _detection_table(scores)]
    rows = [
        [title_of(own), value_of(own), interval_of(own)] for own in figures_of(ratios_of(scores)).values()
    ]
    return [Table(["figure", "value", "95% interval"], rows)]
