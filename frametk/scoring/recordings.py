"""Which recordings the two sides of a score have in common."""

from collections.abc import Collection

from frametk.errors import UserError


def _examples(recordings: Collection[str]) -> str:
    return ", ".join(sorted(recordings)[:3]) + (", ..." if len(recordings) > 3 else "") or "none"


def require_common(reference: Collection[str], other: Collection[str], other_name: str) -> None:
    if set(reference).isdisjoint(other):
        raise UserError(
            f"The reference ({_examples(reference)}) and the {other_name} ({_examples(other)}) "
            "have no recording in common. Give each recording the same ID in both."
        )


def one_sided(reference: Collection[str], hypothesis: Collection[str]) -> dict[str, list[str]]:
    require_common(reference, hypothesis, "hypothesis")
    return {
        "only_in_reference": sorted(set(reference) - set(hypothesis)),
        "only_in_hypothesis": sorted(set(hypothesis) - set(reference)),
    }
