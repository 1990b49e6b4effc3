"""Stage 9 of the speaker recipe: results.json, RESULTS.md, report.html, plots/ and tables/."""

from pathlib import Path
from typing import Any

import numpy as np

from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json, write_text
from frametk.report.export import write_set_tables
from frametk.report.render import as_markdown, write_html
from frametk.report.results import SpeakerDescription, new_results, read_as
from frametk.report.speakers import headline, speaker_sections, statement
from frametk.scoring.identification import score_identification
from frametk.scoring.schema import Identified
from frametk.scoring.verification import ScoredTrials, score_trials


def _score_set(folder: Path) -> dict[str, Any]:
    scores = {}
    if (folder / "identified.json").exists():
        scores["identification"] = score_identification(read_as(folder / "identified.json", list[Identified]))
    if (folder / "trials.npz").exists():
        scores["verification"] = score_trials(ScoredTrials(**np.load(folder / "trials.npz")))
    return scores


def run(job: Job) -> None:
    decoded = job.inputs["decode"]
    model, config = (
        read_as(decoded / "description.json", SpeakerDescription),
        read_json(decoded / "inputs.json"),
    )
    sets = {folder.name: _score_set(folder) for folder in sorted(decoded.glob("sets/*"))}
    headlines = {name: headline(scores, model, config) for name, scores in sets.items()}
    results = new_results("speakers", statement(sets, model, config), headlines, config) | {
        "sets": sets,
        **model,
    }
    sections = speaker_sections(results, job.out / "plots")
    write_json(job.out / "results.json", results)
    write_text(job.out / "RESULTS.md", as_markdown(sections))
    write_set_tables(job.out / "tables", sections[0].text, sections)
    write_html(job.out / "report.html", sections)
