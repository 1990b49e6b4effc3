"""Which recordings a score covers, and which regions of each."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from frametk.errors import UserError
from frametk.timeline import Span, Turn

Annotations = Mapping[str, Sequence[Turn]]
Uem = Mapping[str, Sequence[Span]]
Regions = Mapping[str, Sequence[Span] | None]  # None is all of a recording


def _examples(recordings: Collection[str]) -> str:
    return ", ".join(sorted(recordings)[:3]) + (", ..." if len(recordings) > 3 else "") or "none"


def _require_common(reference: Collection[str], other: Collection[str], other_name: str) -> None:
    if set(reference).isdisjoint(other):
        raise UserError(
            f"The reference ({_examples(reference)}) and the {other_name} ({_examples(other)}) "
            "have no recording in common. Give each recording the same ID in both."
        )


def _first_to_last(turns: Sequence[Turn]) -> list[Span]:
    return [(min(turn.start for turn in turns), max(turn.end for turn in turns))] if turns else []


def scored_regions(
    reference: Annotations,
    hypothesis: Annotations,
    uem: Uem | None = None,
    region: Literal["all", "reference"] = "all",
) -> Regions:
    """The reference's recordings or, with a UEM, those that it lists, in the order of their names."""
    if uem is not None and region != "all":
        raise UserError("A UEM and the region 'reference' both say what to score. Give one of them.")
    _require_common(reference, hypothesis, "hypothesis")
    if uem is not None:
        _require_common(reference, uem, "UEM")
        return {name: uem[name] for name in sorted(uem) if name in reference or name in hypothesis}
    return {name: None if region == "all" else _first_to_last(reference[name]) for name in sorted(reference)}


def unpaired(
    reference: Annotations, hypothesis: Annotations, scored: Collection[str]
) -> dict[str, list[str]]:
    return {
        "only_in_reference": sorted(set(reference) - set(hypothesis)),
        "only_in_hypothesis": sorted(set(hypothesis) - set(reference)),
        "not_scored": sorted({*reference, *hypothesis} - set(scored)),
    }
