"""Every diarization score of a set of recordings, as one object that JSON can hold."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from frametk.errors import UserError
from frametk.scoring.der import DiarizationErrors, compared_errors
from frametk.scoring.detection import DetectionCounts, mask_counts
from frametk.scoring.jer import jaccard_errors
from frametk.scoring.pieces import Comparison
from frametk.scoring.recordings import one_sided, require_common
from frametk.timeline import Span, Turn


@dataclass(frozen=True)
class _Tally:
    errors: DiarizationErrors
    jaccard_errors: list[float]
    speech: DetectionCounts
    overlap: DetectionCounts
    reference_speakers: int
    system_speakers: int


def _tally(comparison: Comparison, skip_overlap: bool) -> _Tally:
    reference, hypothesis, seconds = comparison.reference, comparison.hypothesis, comparison.seconds
    return _Tally(
        errors=compared_errors(comparison, skip_overlap),
        jaccard_errors=jaccard_errors(comparison),
        speech=mask_counts(reference.voices >= 1, hypothesis.voices >= 1, seconds),
        overlap=mask_counts(reference.voices >= 2, hypothesis.voices >= 2, seconds),
        reference_speakers=int(np.count_nonzero(reference.totals(seconds))),
        system_speakers=int(np.count_nonzero(hypothesis.totals(seconds))),
    )


def _pooled(tallies: Collection[_Tally]) -> dict[str, Any]:
    errors = sum((tally.errors for tally in tallies), DiarizationErrors())
    jaccard = [error for tally in tallies for error in tally.jaccard_errors]
    return {
        **{name: None if math.isnan(value) else value for name, value in errors.percentages().items()},
        "jer": 100 * fmean(jaccard) if jaccard else None,
        "miss_seconds": errors.miss_seconds,
        "false_alarm_seconds": errors.false_alarm_seconds,
        "confusion_seconds": errors.confusion_seconds,
        "speech": sum((tally.speech for tally in tallies), DetectionCounts()).as_dict(),
        "overlap": sum((tally.overlap for tally in tallies), DetectionCounts()).as_dict(),
    }


def _first_to_last(turns: Sequence[Turn]) -> list[Span]:
    return [(min(turn.start for turn in turns), max(turn.end for turn in turns))] if turns else []


def score_diarization(
    reference: Mapping[str, Sequence[Turn]],
    hypothesis: Mapping[str, Sequence[Turn]],
    uem: Mapping[str, Sequence[Span]] | None = None,
    collar_seconds: float = 0.0,
    skip_overlap: bool = False,
    region: Literal["all", "reference"] = "all",
) -> dict[str, Any]:
    """Score the reference's recordings or, with a UEM, those that it lists. The others are named.

    A recording that one side lacks is silent on that side. A rate without reference speech is None.
    The collar and `skip_overlap` apply to the DER alone.
    """
    if not 0 <= collar_seconds < math.inf:
        raise UserError(f"The collar cannot be {collar_seconds} s. Give 0 or more seconds.")
    if uem is not None and region != "all":
        raise UserError("A UEM and the region 'reference' both say what to score. Give one of them.")
    unpaired = one_sided(reference, hypothesis)
    recordings = {*reference, *hypothesis}

    regions: Mapping[str, Sequence[Span] | None]
    if uem is not None:
        require_common(reference, uem, "UEM")
        regions = {name: spans for name, spans in uem.items() if name in recordings}
    elif region == "reference":
        regions = {name: _first_to_last(turns) for name, turns in reference.items()}
    else:
        regions = dict.fromkeys(reference)

    tallies = {}
    for name in sorted(regions):
        comparison = Comparison(
            reference.get(name, []), hypothesis.get(name, []), regions[name], collar_seconds
        )
        tallies[name] = _tally(comparison, skip_overlap)
    return {
        "overall": {
            **_pooled(tallies.values()),
            "recordings": len(tallies),
            "right_speaker_count": sum(
                one.reference_speakers == one.system_speakers for one in tallies.values()
            ),
        },
        "files": {
            name: {
                **_pooled([tally]),
                "reference_speakers": tally.reference_speakers,
                "system_speakers": tally.system_speakers,
            }
            for name, tally in tallies.items()
        },
        "protocol": {
            "collar_seconds": collar_seconds,
            "skip_overlap": skip_overlap,
            "region": region if uem is None else "uem",
        },
        **unpaired,
        "not_scored": sorted(recordings - set(tallies)),
    }
