"""Stage 9: results.json, RESULTS.md, report.html, its clips, plots/ and tables/, with an entry for each workflow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from frametk.data.checks import describe_recordings
from frametk.data.corpus import Recording
from frametk.data.lists import OWN_ENCODING, read_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json, write_text
from frametk.formats.rttm import read_rttm
from frametk.report.error_analysis import PAGE_BYTES, ErrorAnalysis
from frametk.report.event_errors import EventErrors
from frametk.report.export import write_set_tables
from frametk.report.headline import interval_caveat, number
from frametk.report.plots import save_plots
from frametk.report.protocol import INTERVALS, REGIONS, oracle_inputs
from frametk.report.provenance import provenance_section
from frametk.report.render import as_markdown, write_html
from frametk.report.results import TrainingRun, Tuned, TunedSystems, new_results, read_as
from frametk.report.summary import EventSummary, OverlapSummary, Summary, SystemsSummary, system_title
from frametk.report.tables import Section
from frametk.report.training import training_section
from frametk.scoring import diarization, events
from frametk.scoring.detection import DetectionCounts
from frametk.scoring.error_map import ErrorMap, error_maps
from frametk.scoring.recordings import Uem, scored_regions
from frametk.timeline import Turn, speech_and_overlap

_TUNING_SET = "dev"
_DETECTOR_STATEMENT = f"Nothing is oracle. Decoding was tuned on {_TUNING_SET}."


def _uem(recordings: Sequence[Recording]) -> Uem | None:
    if all(recording.regions is None for recording in recordings):
        return None
    return {r.id: [(0.0, r.seconds)] if r.regions is None else r.regions for r in recordings}


class _DecodedSet:
    """A folder of stage 8's sets/, and the scores of what the detector found in it."""

    def __init__(
        self, folder: Path, labels: Literal["speakers", "events"], tolerance_seconds: float | None
    ) -> None:
        self.folder, self.recordings = folder, read_recordings(folder)
        self.description = describe_recordings(self.recordings, labels)
        self.seconds, self.uem = {own.id: own.seconds for own in self.recordings}, _uem(self.recordings)
        self.curves = read_as(folder / "curves.json", dict[str, list[list[float]]])
        self.events = {
            own.id: speech_and_overlap(own.turns) if labels == "speakers" else own.turns
            for own in self.recordings
        }
        found = read_as(folder / "detected.json", dict[str, list[tuple[float, float, str]]])
        self.detected = {name: list(map(Turn._make, rows)) for name, rows in found.items()}
        self.scores = events.score_events(
            self.events, self.detected, self.seconds, self.uem, tolerance_seconds
        )

    def detector_errors(self) -> dict[str, ErrorMap]:
        regions = scored_regions(self.events, self.detected, self.uem)
        return error_maps(self.events, self.detected, regions, by_name=True)

    def detection(self) -> dict[str, Any]:
        """The frame scores of speech and overlap, also where the set has none of one."""
        detection = {}
        for label, curve in self.curves.items():
            counts = {
                name: own[label]["frame"] if label in own else [0, 0, 0]
                for name, own in self.scores["files"].items()
            }
            rates = sum((DetectionCounts(*own) for own in counts.values()), DetectionCounts()).as_dict()
            best_f1 = max([rates["f1"], *(point[-1] for point in curve)])
            detection[label] = rates | {"best_f1": best_f1, "files": counts}
        return detection


@dataclass
class _ScoredSet:
    decoded: _DecodedSet
    summary: Summary
    errors: Mapping[str, ErrorMap]  # by recording
    sentence: str = ""  # for the set's opening
    remark: str = ""  # on the causes of its errors
    fold_plots: bool = False
    events: EventErrors | None = None


def _decoded_sets(job: Job, labels: Literal["speakers", "events"]) -> Iterator[_DecodedSet]:
    folders = sorted(job.inputs["decode"].glob("sets/*"), key=lambda own: (own.name != _TUNING_SET, own.name))
    return (_DecodedSet(folder, labels, job.config.report.tolerance_seconds) for folder in folders)


def _write_results(job: Job, scored: Sequence[_ScoredSet], tuned: Tuned, system_statement: str) -> None:
    """`scored` starts with the tuning set."""
    decoded, plots, first = job.inputs["decode"], job.out / "plots", scored[0].summary
    protocol = first.scores["protocol"] | {"tuned_on": _TUNING_SET}
    if len({own.summary.scores["protocol"]["region"] for own in scored}) > 1:
        protocol["region"] = "mixed"
    thresholds = {label: rule["threshold"] for label, rule in tuned["detect"].items()}

    sets, summaries, pages = {}, [], []
    for own in scored:
        data, summary, name = own.decoded, own.summary, own.decoded.folder.name
        audio = {recording.id: recording.audio for recording in data.recordings if job.config.report.clips}
        analysis = ErrorAnalysis(own.errors, audio, data.seconds, PAGE_BYTES // len(scored), own.events)
        files = save_plots(plots, name, data.events, data.detected, data.seconds, data.curves, thresholds)
        sets[name] = {
            "description": data.description,
            **summary.scores,
            "errors": analysis.breakdown,
            "plots": files,
        }
        sentences = [
            f"{data.description}.",
            "Tuning used this set." * (name == _TUNING_SET),
            f"Its scores cover {REGIONS[summary.scores['protocol']['region']]}."
            * (protocol["region"] == "mixed"),
            summary.own_rules(),
            own.sentence,
            interval_caveat(len(own.errors)),
        ]
        section = Section(name, " ".join(filter(None, sentences)), [], headline=summary.headline())
        tables = Section(summary.tables_title, "", summary.tables())
        diagnosis = [own.events.table()] if own.events else []
        summaries.append(replace(section, tables=diagnosis + tables.tables, finding=analysis.finding()))
        pictures = Section("The detector's plots", "", [], files, folded=own.fold_plots)
        pages.append(replace(section, parts=[*analysis.sections(tables, own.remark), pictures]))

    statement = " ".join([first.rules(protocol), system_statement, *tuned["notes"], INTERVALS])
    headline = {section.title: section.headline for section in summaries}
    results = new_results(first.task, statement, headline, read_json(decoded / "inputs.json"))
    training = read_as(decoded / "training.json", dict[str, TrainingRun])
    results |= {"protocol": protocol, "sets": sets, "tuned": tuned, "training": training}
    write_json(job.out / "results.json", results)

    opening, provenance = Section("Results", statement, []), provenance_section(results["provenance"])
    # The test sets come last, where a terminal leaves them in view; on the page they come first.
    write_text(job.out / "RESULTS.md", as_markdown([opening, provenance, *summaries]))
    write_set_tables(job.out / "tables", statement, summaries)
    curves = [training_section(training, plots)] if training else []
    write_html(job.out / "report.html", [opening, *pages[1:], pages[0], *curves, provenance])


def _score_systems(data: _DecodedSet, tuned: TunedSystems, protocol: dict[str, Any]) -> _ScoredSet:
    reference = {recording.id: recording.turns for recording in data.recordings}
    systems, outputs, packed = {}, {}, tuned["packed"]
    for name in tuned["diarize"]:
        found = read_rttm(data.folder / f"{name}.rttm", OWN_ENCODING)
        outputs[name] = {recording: found.get(recording, []) for recording in reference}
        scores = diarization.score_diarization(reference, outputs[name], data.uem, **protocol)
        systems[name] = {**scores, "oracle": tuned["oracle"][name]}
    summary = SystemsSummary(
        {
            "systems": systems,
            "packed": packed,
            "detection": data.detection(),
            "protocol": systems[packed]["protocol"],
        }
    )
    regions = scored_regions(reference, outputs[packed], data.uem)
    errors = error_maps(reference, outputs[packed], regions, **protocol)
    return _ScoredSet(data, summary, errors, remark=summary.oracle_gains(), fold_plots=True)


def score_diarization(job: Job) -> None:
    assert job.config.score
    tuned: TunedSystems = read_as(job.inputs["decode"] / "tuned.json", TunedSystems)
    scored = [
        _score_systems(data, tuned, asdict(job.config.score)) for data in _decoded_sets(job, "speakers")
    ]
    statement = (
        f"The headline is the packed model's: {system_title(tuned['packed'])}. Oracle inputs: "
        f"{oracle_inputs(tuned['oracle'][tuned['packed']])}. Each system was tuned on {_TUNING_SET}."
    )
    _write_results(job, scored, tuned, statement)


def score_overlap(job: Job) -> None:
    scored = []
    for data in _decoded_sets(job, "speakers"):
        protocol = {key: data.scores["protocol"][key] for key in ("frame_seconds", "region")}
        summary = OverlapSummary({"detection": data.detection(), "protocol": protocol})
        scored.append(_ScoredSet(data, summary, data.detector_errors()))
    _write_results(job, scored, read_as(job.inputs["decode"] / "tuned.json", Tuned), _DETECTOR_STATEMENT)


def score_events(job: Job, fitted: str = "") -> None:
    """`fitted` lists the settings that the corpus decided."""
    scored = []
    for data in _decoded_sets(job, "events"):
        seconds = number(data.scores["overall"]["median_onset_error_seconds"], 3)
        sentence = f"The median onset error is {seconds} s."
        wrong = EventErrors(data.events, data.detected, data.uem, job.config.report.tolerance_seconds)
        scored.append(
            _ScoredSet(data, EventSummary(data.scores), data.detector_errors(), sentence, events=wrong)
        )
    statement = _DETECTOR_STATEMENT + f" Fitted to the training data: {fitted}." * bool(fitted)
    _write_results(job, scored, read_as(job.inputs["decode"] / "tuned.json", Tuned), statement)
