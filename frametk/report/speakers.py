"""A speaker model's results, as the sections of RESULTS.md and report.html."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure as Picture

from frametk.report.headline import Figure
from frametk.report.provenance import provenance_section
from frametk.report.results import SpeakerDescription
from frametk.report.speaker_plots import filter_figures, findings, trade_off_figure
from frametk.report.tables import Section, Table
from frametk.report.training import training_section
from frametk.scoring.verification import TARGET_PRIOR

Json = Mapping[str, Any]

_RATES = (
    ("identification", "utterance_error", "utterance error", "%"),
    ("identification", "chunk_error", "chunk error", "%"),
    ("verification", "eer", "EER", "%"),
    ("verification", "min_dcf", "minDCF", ""),
)


def headline(scores: Json, model: SpeakerDescription, config: Json) -> list[Figure]:
    """The error rates, and the model's size and speed, so that a sweep's table compares all three."""
    figures = [
        Figure(name=name, value=scores[task][key], interval=scores[task][f"{key}_interval"], unit=unit)
        for task, key, name, unit in _RATES
        if task in scores
    ]
    costs = {"parameters": model["parameters"], "inference speed": round(model["times_real_time"])}
    if (run := model["training"].get("speaker")) and run["step"]:
        rows = config["speaker.train.batch_size"] * config.get("speaker.train.accumulation", 1)
        heard_seconds = run["step"] * rows * config["speaker.train.chunk_seconds"]
        costs["training speed"] = round(heard_seconds / run["seconds"])
    return figures + [Figure(name=name, value=value, interval=None) for name, value in costs.items() if value]


def statement(sets: Json, model: SpeakerDescription, config: Json) -> str:
    """The protocol in words."""
    tasks = {task for scores in sets.values() for task in scores}
    sentences = ["Pauses are trimmed by energy, scores are plain cosines, and nothing is oracle."]
    if "identification" in tasks:
        sentences.append(
            f"Identification chooses among {model['closed_set_speakers']} speakers, for utterances that "
            f"were held out of this corpus's training set, and for each "
            f"{config['identification.chunk_seconds']:g} s of these on its own."
        )
    else:
        sentences.append(
            "Identification is not measured, since no speaker has enough utterances to spare one."
        )
    if "verification" in tasks:
        sentences.append(
            f"Verification is on speakers outside this corpus's training set, over all pairs of their first "
            f"{config['verification.windows_per_speaker']} consecutive windows of "
            f"{config['verification.window_seconds']:g} s"
            + (", or on test over the trial list" if "verification.trials" in config else "")
            + f". minDCF has a target prior of {TARGET_PRIOR:g}."
        )
    else:
        sentences.append("Verification is not measured, since too few speakers were kept out of training.")
    if not model["training"] or "start_from" in config:
        sentences.append(
            "The embedder comes from elsewhere, and may have been trained on any of this speech."
        )
    return " ".join(
        [*sentences, "Intervals are 95%, by resampling speakers. Speeds are in seconds of audio a second."]
    )


def _saved(plots: Path, pictures: Mapping[str, Picture]) -> list[str]:
    plots.mkdir(exist_ok=True)
    for name, picture in pictures.items():
        picture.savefig(plots / f"{name}.svg", metadata={"Date": None})
    return [f"{name}.svg" for name in pictures]


def _set_section(name: str, scores: Json, figures: list[Figure], plots: Path) -> Section:
    section, sentences = Section(name, "", [], headline=figures), []
    if named := scores.get("identification"):
        sentences.append(f"Identification: {named['utterances']} utterances of {named['speakers']} speakers.")
        if rows := [[true, guess, str(times)] for true, guess, times in named["confusions"]]:
            section.parts.append(
                Section("Commonest confusions", "", [Table(["speaker", "named as", "utterances"], rows)])
            )
    if verified := scores.get("verification"):
        sentences.append(
            f"Verification: {verified['trials']:,} trials among {verified['speakers']} speakers, of which "
            f"{verified['target_trials']:,} are targets; the errors are equal at a cosine of "
            f"{verified['eer_threshold']:.2f}."
        )
        section.plots = _saved(plots, {f"{name}-verification": trade_off_figure(name, verified)})
    section.text = " ".join(sentences + ["Choose settings by this set."] * (name == "dev"))
    return section


def speaker_sections(results: Json, plots: Path) -> list[Section]:
    sections = [Section("Results", results["statement"], [])]
    sections += [
        _set_section(name, scores, results["headline"][name], plots)
        for name, scores in results["sets"].items()
    ]
    if filters := results["filters"]:
        pictures = {f"filters-{name}": picture for name, picture in filter_figures(filters).items()}
        sections.append(Section("Sinc filters", findings(filters), [], _saved(plots, pictures)))
    if results["training"]:
        sections.append(training_section(results["training"], plots))
    return [*sections, provenance_section(results["provenance"])]
