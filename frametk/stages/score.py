"""Stage 9: results.json, RESULTS.md, report.html and plots/."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from frametk.data.checks import describe_recordings
from frametk.data.lists import OWN_ENCODING, read_recordings
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json, write_text
from frametk.formats.rttm import read_rttm
from frametk.report.plots import save_plots
from frametk.report.render import as_html, as_markdown
from frametk.report.tables import sections
from frametk.scoring.diarization import score_diarization
from frametk.scoring.events import score_events
from frametk.settings import Score
from frametk.timeline import Turn, speech_and_overlap

FORMAT_VERSION = 1


def _score_systems(folder: Path, names: list[str], protocol: Score) -> dict[str, Any]:
    reference = {recording.id: recording.turns for recording in read_recordings(folder)}
    systems = {}
    for name in names:
        found = read_rttm(folder / f"{name}.rttm", OWN_ENCODING)
        output = {recording: found.get(recording, []) for recording in reference}
        systems[name] = score_diarization(
            reference, output, None, protocol.collar_seconds, protocol.skip_overlap
        )
        oracle = "oracle" in name
        systems[name]["oracle"] = {"speech_regions": False, "profiles": oracle, "speaker_count": oracle}
    return systems


def _score_set(folder: Path, tuned: dict[str, Any], protocol: Score | None, plots: Path) -> dict[str, Any]:
    """`protocol` is None for sound events."""
    recordings, curves = read_recordings(folder), read_json(folder / "curves.json")
    seconds = {recording.id: recording.seconds for recording in recordings}
    reference = {r.id: speech_and_overlap(r.turns) if protocol else r.turns for r in recordings}
    detected = {
        name: list(map(Turn._make, rows)) for name, rows in read_json(folder / "detected.json").items()
    }
    scores = score_events(reference, detected, seconds)
    if protocol:
        detection = {
            label: own["frame"]
            | {"best_f1": max([own["frame"]["f1"], *(point[-1] for point in curves[label])])}
            for label, own in scores["classes"].items()
        }
        systems = _score_systems(folder, list(tuned["diarize"]), protocol)
        scores = {"systems": systems, "detection": detection, "protocol": systems["sond"]["protocol"]}
    thresholds = {label: rule["threshold"] for label, rule in tuned["detect"].items()}
    return {
        "description": describe_recordings(recordings, "speakers" if protocol else "events"),
        **scores,
        "plots": save_plots(plots, folder.name, reference, detected, seconds, curves, thresholds),
    }


def run(job: Job) -> None:
    decoded = job.inputs["decode"]
    tuned = read_json(decoded / "tuned.json")
    folders = sorted((decoded / "sets").iterdir(), key=lambda folder: (folder.name != "dev", folder.name))
    sets = {folder.name: _score_set(folder, tuned, job.config.score, job.out / "plots") for folder in folders}
    results = {
        "format_version": FORMAT_VERSION,
        "frametk_version": version("frametk"),
        "task": "diarization" if job.config.score else "events",
        "protocol": sets["dev"]["protocol"] | {"tuned_on": "dev"},
        "sets": sets,
        "tuned": tuned,
        "training": read_json(decoded / "training.json"),
    }
    write_json(job.out / "results.json", results)
    write_text(job.out / "RESULTS.md", as_markdown(sections(results)))
    write_text(job.out / "report.html", as_html(sections(results), job.out / "plots"))
