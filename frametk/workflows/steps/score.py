"""Stage 9: results.json, RESULTS.md, report.html and plots/."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from frametk.data.checks import describe_recordings
from frametk.data.corpus import Recording
from frametk.data.lists import OWN_ENCODING, read_recordings
from frametk.diarization.settings import Score
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json, write_text
from frametk.formats.rttm import read_rttm
from frametk.report.error_analysis import PAGE_BYTES, ErrorAnalysis
from frametk.report.headline import interval_caveat, number
from frametk.report.plots import save_plots
from frametk.report.protocol import INTERVALS, REGIONS, oracle_inputs, scoring_rules
from frametk.report.provenance import provenance_section
from frametk.report.render import as_html, as_markdown
from frametk.report.results import new_results
from frametk.report.summary import headline_of, oracle_gains, system_title, tables_of
from frametk.report.tables import Section
from frametk.report.training import training_section
from frametk.scoring.detection import DetectionCounts
from frametk.scoring.diarization import score_diarization
from frametk.scoring.error_map import ErrorMap, error_maps
from frametk.scoring.events import score_events
from frametk.scoring.recordings import Annotations, Uem, scored_regions
from frametk.timeline import Turn, speech_and_overlap

_TUNING_SET = "dev"


def _uem(recordings: Sequence[Recording]) -> Uem | None:
    if all(recording.regions is None for recording in recordings):
        return None
    return {r.id: [(0.0, r.seconds)] if r.regions is None else r.regions for r in recordings}


def _detection(scores: dict[str, Any], curves: dict[str, list[list[float]]]) -> dict[str, Any]:
    """The frame scores of speech and overlap, also where a set has none of one."""
    detection = {}
    for label, curve in curves.items():
        counts = {
            name: own[label]["frame"] if label in own else [0, 0, 0] for name, own in scores["files"].items()
        }
        rates = sum((DetectionCounts(*own) for own in counts.values()), DetectionCounts()).as_dict()
        detection[label] = rates | {
            "best_f1": max([rates["f1"], *(point[-1] for point in curve)]),
            "files": counts,
        }
    return detection


def _score_systems(
    folder: Path, reference: Annotations, uem: Uem | None, tuned: dict[str, Any], protocol: Score
) -> tuple[dict[str, Any], dict[str, ErrorMap]]:
    """Every system's scores, and the errors of the packed one."""
    systems, outputs = {}, {}
    for name in tuned["diarize"]:
        found = read_rttm(folder / f"{name}.rttm", OWN_ENCODING)
        outputs[name] = {recording: found.get(recording, []) for recording in reference}
        scores = score_diarization(reference, outputs[name], uem, **asdict(protocol))
        systems[name] = scores | {"oracle": tuned["oracle"][name]}
    packed = outputs[tuned["packed"]]
    return systems, error_maps(reference, packed, scored_regions(reference, packed, uem), **asdict(protocol))


def _score_set(job: Job, folder: Path, tuned: dict[str, Any]) -> tuple[dict[str, Any], ErrorAnalysis]:
    protocol = job.config.score  # None for sound events
    recordings, curves = read_recordings(folder), read_json(folder / "curves.json")
    seconds, uem = {recording.id: recording.seconds for recording in recordings}, _uem(recordings)
    reference = {recording.id: recording.turns for recording in recordings}
    events = {name: speech_and_overlap(own) for name, own in reference.items()} if protocol else reference
    detected = {
        name: list(map(Turn._make, rows)) for name, rows in read_json(folder / "detected.json").items()
    }
    scores = score_events(events, detected, seconds, uem)
    if protocol:
        systems, maps = _score_systems(folder, reference, uem, tuned, protocol)
        scores = {
            "systems": systems,
            "packed": tuned["packed"],
            "detection": _detection(scores, curves),
            "protocol": systems[tuned["packed"]]["protocol"],
        }
    else:
        maps = error_maps(events, detected, scored_regions(events, detected, uem), by_name=True)
    audio = {recording.id: recording.audio for recording in recordings if job.config.report.clips}
    analysis = ErrorAnalysis(maps, audio, seconds)
    thresholds = {label: rule["threshold"] for label, rule in tuned["detect"].items()}
    return {
        "description": describe_recordings(recordings, "speakers" if protocol else "events"),
        **scores,
        "errors": analysis.breakdown,
        "plots": save_plots(job.out / "plots", folder.name, events, detected, seconds, curves, thresholds),
    }, analysis


def _statement(protocol: dict[str, Any], tuned: dict[str, Any]) -> str:
    if packed := tuned["packed"]:
        system = (
            f"The headline is the packed model's: {system_title(packed)}. "
            f"Oracle inputs: {oracle_inputs(tuned['oracle'][packed])}. Each system was tuned on {_TUNING_SET}."
        )
    else:
        system = f"Nothing is oracle. Decoding was tuned on {_TUNING_SET}."
    return " ".join([scoring_rules(protocol), system, *tuned["notes"], INTERVALS])


def _set_section(name: str, results: dict[str, Any], analysis: ErrorAnalysis) -> Section:
    scores = results["sets"][name]
    sentences = [f"{scores['description']}.", "Tuning used this set." * (name == _TUNING_SET)]
    if results["protocol"]["region"] == "mixed":
        sentences.append(f"Its scores cover {REGIONS[scores['protocol']['region']]}.")
    if results["task"] == "events":
        onset_error = number(scores["overall"]["median_onset_error_seconds"], 3)
        sentences.append(f"The median onset error is {onset_error} s.")
    sentences.append(interval_caveat(len(analysis.maps)))
    text = " ".join(filter(None, sentences))
    return Section(name, text, tables_of(scores), scores["plots"], results["headline"][name])


def _with_errors(section: Section, scores: dict[str, Any], analysis: ErrorAnalysis) -> Section:
    """A set as the page has it: the errors first, then the tables and plots."""
    is_events = "classes" in scores
    tables = Section("Classes" if is_events else "Systems", "", section.tables)
    plots = Section("The detector's plots", "", [], section.plots, folded=not is_events)
    parts = [*analysis.sections(tables, oracle_gains(scores)), plots]
    return replace(section, tables=[], plots=[], parts=parts)


def run(job: Job) -> None:
    decoded, plots = job.inputs["decode"], job.out / "plots"
    tuned = read_json(decoded / "tuned.json")
    sets, analyses = {}, {}
    for folder in sorted(decoded.glob("sets/*"), key=lambda path: (path.name != _TUNING_SET, path.name)):
        sets[folder.name], analyses[folder.name] = _score_set(job, folder, tuned)

    protocol = sets[_TUNING_SET]["protocol"] | {"tuned_on": _TUNING_SET}
    if len({scores["protocol"]["region"] for scores in sets.values()}) > 1:
        protocol["region"] = "mixed"
    results = new_results(
        "diarization" if job.config.score else "events",
        _statement(protocol, tuned),
        {name: headline_of(scores) for name, scores in sets.items()},
        read_json(decoded / "inputs.json"),
    )
    training = read_json(decoded / "training.json")
    results |= {"protocol": protocol, "sets": sets, "tuned": tuned, "training": training}
    write_json(job.out / "results.json", results)

    opening = Section("Results", results["statement"], [])
    provenance = provenance_section(results["provenance"])
    sections = [_set_section(name, results, analyses[name]) for name in sets]
    # The test sets come last, where a terminal leaves them in view; on the page they come first.
    summaries = [replace(own, finding=analyses[own.title].finding()) for own in sections]
    write_text(job.out / "RESULTS.md", as_markdown([opening, provenance, *summaries]))
    page = [opening]
    for section in [*sections[1:], sections[0]]:
        analysis = analyses[section.title]
        analysis.bytes_left = PAGE_BYTES // len(sets)
        page.append(_with_errors(section, sets[section.title], analysis))
    if training:
        page.append(training_section(training, plots))
    write_text(job.out / "report.html", as_html([*page, provenance], plots))
