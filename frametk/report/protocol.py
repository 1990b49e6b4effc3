"""The rules behind a score, in words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from frametk.scoring.schema import DiarizationProtocol, EventProtocol, FrameProtocol, Scores

REGIONS = {
    "all": "whole recordings",
    "reference": "the span from each recording's first reference turn to its last",
    "uem": "the regions of the UEM",
    "mixed": "the regions of the UEM in the sets that have one, and whole recordings in the others",
}
INTERVALS = "Intervals are 95%, from a bootstrap over recordings."
UNKNOWN_INPUTS = "The files do not say what the system was tuned on, or whether it had oracle inputs."


def diarization_rules(protocol: "DiarizationProtocol") -> str:
    return (
        f"Scores cover {REGIONS[protocol['region']]}. DER has a collar of {protocol['collar_seconds']:g} s on "
        f"each side of a boundary, with overlap {'left out' if protocol['skip_overlap'] else 'scored'}."
    )


def frame_rules(protocol: "FrameProtocol") -> str:
    return (
        f"Scores cover {REGIONS[protocol['region']]}. Precision, recall and F1 count frames of "
        f"{protocol['frame_seconds']:g} s, with no collar."
    )


def event_rules(protocol: "EventProtocol") -> str:
    return (
        f"Scores cover {REGIONS[protocol['region']]}. An event is a hit if it starts within the tolerance of a "
        f"true one, and ends within that or {protocol['offset_share_of_length']:.0%} of its length."
    )


def event_tolerances(protocol: "EventProtocol") -> str:
    """The rules that follow the lengths of one set's events."""
    tolerance = f"{protocol['collar_seconds']:g} s"
    if least := protocol.get("least_collar_seconds"):
        tolerance = f"{least:g} to " * (least < protocol["collar_seconds"]) + tolerance
        tolerance += " (half of each true event's length, up to 0.2 s)"
    if "boundary_tolerance_seconds" in protocol:
        tolerance += f" for events, and {protocol['boundary_tolerance_seconds']:g} s for boundaries"
    return (
        f"The tolerance is {tolerance}. Frames last {protocol['frame_seconds']:g} s and segments "
        f"{protocol['segment_seconds']:g} s."
    )


def oracle_inputs(oracle: Mapping[str, Any]) -> str:
    return ", ".join(key.replace("_", " ") for key, used in oracle.items() if used) or "none"


def joint_statement(statements: Mapping[str, str]) -> str:
    """One for all of these experiments, unless they differ in their rules or their packed system."""
    experiments: dict[str, list[str]] = {}
    for name, statement in statements.items():
        experiments.setdefault(statement, []).append(name)
    if len(experiments) == 1:
        return next(iter(experiments))
    return " ".join(f"For {', '.join(names)}: {statement}" for statement, names in experiments.items())


def unpaired_warnings(scores: "Scores") -> dict[str, list[str]]:
    """The recordings that were not scored in the usual way, under what happened to them."""
    left_out, unknown = set(scores["not_scored"]), set(scores["only_in_hypothesis"])
    warnings = {
        "Not in the hypothesis, so all missed": set(scores["only_in_reference"]) - left_out,
        "Not in the reference, so all false alarm": unknown - left_out,
        "Not in the reference, so not scored": unknown & left_out,
        "Not in the UEM, so not scored": left_out - unknown,
    }
    return {warning: sorted(recordings) for warning, recordings in warnings.items() if recordings}
