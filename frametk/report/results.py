"""results.json, and the files of stage 8 that it is made from, as types that are checked on reading."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field

from frametk.errors import UserError
from frametk.files import read_json, read_versioned_json
from frametk.report.headline import Figure
from frametk.report.protocol import event_tolerances
from frametk.report.provenance import provenance
from frametk.scoring.schema import (
    LARGEST,
    Counts,
    DiarizationCounts,
    DiarizationProtocol,
    EventCounts,
    EventProtocol,
    FrameProtocol,
    Stored,
)
from frametk.validation import checked

FORMAT_VERSION = 1
_Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]


class _Figure(Stored):
    name: str
    value: _Number | None
    interval: Annotated[list[_Number], Field(min_length=2, max_length=2)] | None
    unit: NotRequired[str]
    deviation: NotRequired[_Number]


class _Provenance(Stored):
    config: dict[str, Any]


class Results(Stored):
    """What every task has, and sweeps and comparisons read. A task adds `sets` and more."""

    task: str
    statement: str  # the protocol in words
    headline: dict[str, list[_Figure]]  # by set
    provenance: _Provenance


class _LabelCounts(Stored):
    files: Annotated[dict[str, Counts], Field(min_length=1)]  # in frames


class _Detection(Stored):
    speech: _LabelCounts
    overlap: _LabelCounts


class _OverlapSet(Stored):
    detection: _Detection
    protocol: FrameProtocol


class _DiarizationSet(Stored):
    systems: dict[str, DiarizationCounts]
    packed: str
    detection: _Detection
    protocol: DiarizationProtocol


def _of_the_same_recordings(scores: _OverlapSet) -> _OverlapSet:
    if scores["detection"]["speech"]["files"].keys() != scores["detection"]["overlap"]["files"].keys():
        raise ValueError("a set whose speech and overlap counts are of the same recordings")
    return scores


def _with_its_packed_system(scores: _DiarizationSet) -> _DiarizationSet:
    packed = scores["systems"].get(scores["packed"])
    if not packed or packed["files"].keys() != scores["detection"]["overlap"]["files"].keys():
        raise ValueError("a set whose packed system and detector were scored on the same recordings")
    return scores


def _with_every_sequence(scores: EventCounts) -> EventCounts:
    if scores.get("sequences", scores["files"]).keys() != scores["files"].keys():
        raise ValueError("a set whose files and sequences are of the same recordings")
    return scores


EventSet = Annotated[EventCounts, AfterValidator(_with_every_sequence)]
OverlapSet = Annotated[_OverlapSet, AfterValidator(_of_the_same_recordings)]
DiarizationSet = Annotated[_DiarizationSet, AfterValidator(_with_its_packed_system)]


class _EventRules(Stored):
    protocol: EventProtocol


class _Rule(Stored):
    threshold: float


class Tuned(Stored):
    """tuned.json"""

    detect: dict[str, _Rule]  # by label
    notes: list[str]


class TunedSystems(Tuned):
    """tuned.json of a diarizer. The first two are by system."""

    diarize: dict[str, Any]
    oracle: dict[str, dict[str, Any]]
    packed: str


class _Evaluation(Stored):
    step: int
    train: dict[str, Any]
    dev: dict[str, Any]


class TrainingRun(Stored):
    """A model's training.json"""

    parameters: int
    step: int
    best_step: int
    averaged_steps: NotRequired[list[int]]
    seconds: NotRequired[float]
    history: list[_Evaluation]


class SpeakerDescription(Stored):
    """description.json"""

    parameters: int | None  # None for an ONNX model
    times_real_time: float
    closed_set_speakers: int
    filters: dict[str, Any] | None
    training: dict[str, TrainingRun]


def require(value: Any, hint: Any, path: Path, place: str = "") -> Any:
    """The value as it was stored, if it is of the type. `place` holds the keys that lead to it."""
    checked(value, hint, f"{path} is damaged: {place or 'its content'}")
    return value


def read_as(path: Path, hint: Any) -> Any:
    return require(read_json(path), hint, path)


def new_results(
    task: str, statement: str, headline: Mapping[str, list[Figure]], config: Mapping[str, Any]
) -> dict[str, Any]:
    """The keys of `Results`. `config` is a step's inputs.json."""
    made = provenance(config)
    return {
        "format_version": FORMAT_VERSION,
        "frametk_version": made["frametk"],
        "task": task,
        "statement": statement,
        "headline": headline,
        "provenance": made,
    }


def read_results(path: Path) -> dict[str, Any]:
    """All of the file, of which the keys of `Results` have been checked."""
    results = read_versioned_json(path, FORMAT_VERSION)
    if "headline" not in results:
        raise UserError(f"{path} comes from an older frametk. Run that experiment's stage 9 again.")
    require(results, Results, path, "results")
    if results["task"] == "events":
        require(results.get("sets"), dict[str, _EventRules], path, "sets")
    return results


def full_statement(results: Mapping[str, Any]) -> str:
    """The protocol in words, with the tolerances that follow the events of each set."""
    sets = results["sets"] if results["task"] == "events" else {}
    tolerances = (f"On {name}: {event_tolerances(own['protocol'])}" for name, own in sets.items())
    return " ".join([results["statement"], *tolerances])
