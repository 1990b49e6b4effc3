"""One set's scores as figures and tables, with a class for each kind of scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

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
from frametk.report.protocol import (
    diarization_rules,
    event_rules,
    event_tolerances,
    frame_rules,
    oracle_inputs,
)
from frametk.report.results import DiarizationSet, EventSet, OverlapSet
from frametk.report.tables import Table, confusion_table
from frametk.scoring.bootstrap import Ratio, paired_difference
from frametk.scoring.detection import f1_ratio, rate_ratios
from frametk.scoring.diarization import diarization_ratios
from frametk.scoring.events import MEASURES, event_ratios
from frametk.scoring.schema import DiarizationCounts

_SYSTEM_TITLES = {
    "clustering": "clustering alone",
    "clustering_osd": "clustering with OSD",
    "sond": "SOND",
    "sond_oracle_profiles": "SOND, oracle profiles",
    "sond_given_inputs": "SOND with given inputs",
}


def system_title(name: str) -> str:
    return _SYSTEM_TITLES.get(name, name)


def _figure_table(ratios: Mapping[str, Ratio]) -> Table:
    rows = [[title_of(own), value_of(own), interval_of(own)] for own in figures_of(ratios).values()]
    return Table(["figure", "value", "95% interval"], rows)


@dataclass(frozen=True)
class Summary(ABC):
    scores: Mapping[str, Any]

    task: ClassVar[str]  # as results.json names it
    stored: ClassVar[Any]  # the type that `scores` must have for all but `tables`
    headline_keys: ClassVar[tuple[str, ...]]
    tables_title: ClassVar[str] = "Scores"

    @staticmethod
    @abstractmethod
    def rules(protocol: Any) -> str: ...

    @abstractmethod
    def ratios(self) -> dict[str, Ratio]:
        """Every figure that can be resampled by recording."""

    @abstractmethod
    def reference_sizes(self) -> dict[str, float]:
        """By recording. They tell apart references with the same IDs, such as meetings simulated from two seeds."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    def own_rules(self) -> str:
        """The rules that depend on the set's reference, which `rules` leaves out."""
        return ""

    def all_rules(self) -> str:
        return f"{self.rules(self.scores['protocol'])} {self.own_rules()}".strip()

    def headline(self) -> list[Figure]:
        ratios = self.ratios()
        return list(figures_of({key: ratios[key] for key in self.headline_keys}).values())


class DiarizationSummary(Summary):
    """Of one system's output."""

    task, stored = "diarization", DiarizationCounts
    headline_keys = ("der", "jer", "speaker_count_error", "overlap_f1")
    rules = staticmethod(diarization_rules)

    def ratios(self) -> dict[str, Ratio]:
        return diarization_ratios(self.scores["files"])

    def reference_sizes(self) -> dict[str, float]:
        return {name: own["scored_seconds"] for name, own in self.scores["files"].items()}

    def tables(self) -> list[Table]:
        return [_figure_table(self.ratios())]


class OverlapSummary(Summary):
    """Of the detector of speech (VAD) and overlapped speech (OSD)."""

    task, stored = "overlap", OverlapSet
    headline_keys = tuple(
        f"detector_{label}_{rate}"
        for label in ("overlap", "speech")
        for rate in ("f1", "precision", "recall")
    )
    rules = staticmethod(frame_rules)

    def ratios(self) -> dict[str, Ratio]:
        ratios: dict[str, Ratio] = {}
        for label in ("overlap", "speech"):
            counts = [own for _, own in sorted(self.scores["detection"][label]["files"].items())]
            ratios |= {f"detector_{label}_{rate}": ratio for rate, ratio in rate_ratios(counts).items()}
        return ratios

    def reference_sizes(self) -> dict[str, float]:
        speech, overlap = (self.scores["detection"][label]["files"] for label in ("speech", "overlap"))
        return {name: _true_count(speech[name]) + _true_count(overlap[name]) for name in speech}

    def tables(self) -> list[Table]:
        header = ["detection", "precision", "recall", "F1", "F1 at this set's best (oracle) threshold"]
        rows = [
            [label, *(number(rates[key], 3) for key in ("precision", "recall", "f1", "best_f1"))]
            for label, rates in self.scores["detection"].items()
        ]
        return [Table(header, rows)]


class SystemsSummary(Summary):
    """Of a recipe's diarization systems and their detector. The packed system stands for them all."""

    task, stored, tables_title = "diarization", DiarizationSet, "Systems"
    headline_keys = ("der", "jer", "speaker_count_error", "detector_overlap_f1")
    rules = staticmethod(diarization_rules)

    @property
    def _packed(self) -> Mapping[str, Any]:
        return self.scores["systems"][self.scores["packed"]]

    def ratios(self) -> dict[str, Ratio]:
        counts = [own for _, own in sorted(self.scores["detection"]["overlap"]["files"].items())]
        return DiarizationSummary(self._packed).ratios() | {"detector_overlap_f1": f1_ratio(counts)}

    def reference_sizes(self) -> dict[str, float]:
        return DiarizationSummary(self._packed).reference_sizes()

    def _der_minus_packed(self, system: Mapping[str, Any]) -> str:
        first, second = (DiarizationSummary(own).ratios()["der"] for own in (self._packed, system))
        return with_interval(named_figure("der", *paired_difference(first, second)), signed=True)

    def oracle_gains(self) -> str:
        """What the packed system's DER owes to each input that another system takes from the reference."""
        given, sentences = self._packed["oracle"], []
        for system in self.scores["systems"].values():
            if more := {key: True for key, used in system["oracle"].items() if used and not given.get(key)}:
                sentences.append(
                    f"With oracle {oracle_inputs(more).replace(', ', ' and ')}, the DER changes by "
                    f"{self._der_minus_packed(system)} points."
                )
        return " ".join(sentences)

    def tables(self) -> list[Table]:
        header = ["system", "DER", "miss", "false alarm", "confusion", "JER", "right speaker count"]
        table = Table([*header, "oracle inputs", "DER minus the packed model's"], [])
        for name, system in self.scores["systems"].items():
            overall = system["overall"]
            table.rows.append(
                [
                    system_title(name),
                    *(number(overall[key], 2) for key in ("der", "miss", "false_alarm", "confusion", "jer")),
                    f"{overall['right_speaker_count']} of {overall['recordings']}",
                    oracle_inputs(system["oracle"]),
                    "packed" if system is self._packed else self._der_minus_packed(system),
                ]
            )
        return [table, *OverlapSummary(self.scores).tables()]


class EventSummary(Summary):
    task, stored, tables_title = "events", EventSet, "Classes"
    headline_keys = (
        "macro_frame_f1",
        "frame_f1",
        "segment_f1",
        "event_f1",
        "sequence_error_rate",
        "boundary_f1",
    )
    rules = staticmethod(event_rules)

    def own_rules(self) -> str:
        return event_tolerances(self.scores["protocol"])

    def ratios(self) -> dict[str, Ratio]:
        return event_ratios(self.scores)

    def reference_sizes(self) -> dict[str, float]:
        return {
            name: sum(_true_count(own["frame"]) for own in classes.values())
            for name, classes in self.scores["files"].items()
        }

    def tables(self) -> list[Table]:
        header = [
            "class",
            "frame F1",
            "segment F1",
            "event F1",
            "frame precision",
            "frame recall",
            "true events",
        ]
        rows = []
        for label, own in self.scores["classes"].items():
            rates = [own[measure]["f1"] for measure in MEASURES]
            rates += [own["frame"]["precision"], own["frame"]["recall"]]
            rows.append([label, *(number(rate, 3) for rate in rates), str(own["reference_events"])])
        for title, prefix in (("(macro average)", "macro_"), ("(all pooled)", "")):
            rates = [self.scores["overall"][f"{prefix}{measure}_f1"] for measure in MEASURES]
            rows.append([title, *(number(rate, 3) for rate in rates), "", "", ""])
        boundaries = {key: ratio for key, ratio in self.ratios().items() if key.startswith("boundary_")}
        return [Table(header, rows), _figure_table(boundaries), confusion_table(**self.scores["confusion"])]


def _true_count(counts: list[float]) -> float:
    hits, _, misses = counts
    return hits + misses
