"""Scores as types, to check those that are read back. `frametk score` does not import this, or pydantic.

The `...Counts` hold what every figure can be made from again, which is what a comparison reads back.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

LARGEST = 1e15  # so that no sum overflows
Amount = Annotated[float, Field(ge=0, le=LARGEST)]
Counts = Annotated[list[Amount], Field(min_length=3, max_length=3)]  # hits, false alarms and misses
Region = Literal["all", "reference", "uem"]


@with_config(extra="allow")
class Stored(TypedDict):
    """An object that may hold more keys than its readers need."""


class DiarizationProtocol(Stored):
    collar_seconds: Amount
    skip_overlap: bool
    region: Region


class DiarizedFile(Stored):
    scored_seconds: Amount
    miss_seconds: Amount
    false_alarm_seconds: Amount
    confusion_seconds: Amount
    reference_speakers: Amount
    system_speakers: Amount
    speaker_jers: list[Amount]
    speech_counts: Counts
    overlap_counts: Counts


class DiarizationCounts(Stored):
    files: Annotated[dict[str, DiarizedFile], Field(min_length=1)]
    protocol: DiarizationProtocol


class FrameProtocol(Stored):
    frame_seconds: Amount
    region: Region


class EventProtocol(FrameProtocol):
    segment_seconds: Amount
    collar_seconds: Amount  # the largest tolerance of any event
    least_collar_seconds: NotRequired[Amount]  # only where the tolerance followed short events' lengths
    offset_share_of_length: Amount
    boundary_tolerance_seconds: NotRequired[Amount]  # frametk 0.1 stored neither this nor `sequences`


class ClassCounts(Stored):
    frame: Counts
    segment: Counts
    event: Counts


class SequenceCounts(Stored):
    edits: Amount
    reference_events: Amount
    boundaries: Counts


class EventCounts(Stored):
    files: Annotated[dict[str, dict[str, ClassCounts]], Field(min_length=1)]
    sequences: NotRequired[dict[str, SequenceCounts]]
    protocol: EventProtocol


class Scores(Stored):
    """What both scorers give. docs/scoring.md lists the figures."""

    overall: dict[str, Any]
    intervals: dict[str, list[float] | None]
    only_in_reference: list[str]
    only_in_hypothesis: list[str]
    not_scored: list[str]


class DiarizationScores(DiarizationCounts, Scores):
    pass


class EventScores(EventCounts, Scores):
    classes: dict[str, dict[str, Any]]
    confusion: dict[str, list[Any]]


class Identified(Stored):
    """One utterance, and what a closed-set speaker model made of it."""

    utterance: str
    speaker: str
    named: str
    score: float
    chunks: int
    wrong_chunks: int
