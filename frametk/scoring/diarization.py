"""Every diarization score of a set of recordings, as one object that JSON can hold."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from frametk.errors import UserError
from frametk.scoring.bootstrap import Ratio, ratio_intervals
from frametk.scoring.der import DiarizationErrors, compared_errors
from frametk.scoring.detection import DetectionCounts, f1_ratio, mask_counts
from frametk.scoring.jer import jaccard_errors
from frametk.scoring.pieces import Comparison
from frametk.scoring.recordings import Annotations, Uem, scored_regions, unpaired

if TYPE_CHECKING:
    from frametk.scoring.schema import DiarizationScores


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


def _file_scores(tally: _Tally) -> dict[str, Any]:
    return {
        **_pooled([tally]),
        "reference_speakers": tally.reference_speakers,
        "system_speakers": tally.system_speakers,
        "speaker_jers": [100 * error for error in tally.jaccard_errors],
        "speech_counts": tally.speech.as_list(),
        "overlap_counts": tally.overlap.as_list(),
    }


def diarization_ratios(files: Mapping[str, Mapping[str, Any]]) -> dict[str, Ratio]:
    """The overall figures in the form that is resampled, from the `files` of a result."""
    scores = [files[name] for name in sorted(files)]

    def column(key: str) -> np.ndarray:
        return np.array([own[key] for own in scores], float)

    errors = {kind: 100 * column(f"{kind}_seconds") for kind in ("miss", "false_alarm", "confusion")}
    errors = {"der": np.sum(list(errors.values()), axis=0), **errors}
    jers = [own["speaker_jers"] for own in scores]
    miscount = np.abs(column("system_speakers") - column("reference_speakers"))
    return {
        **{kind: Ratio.of(seconds, column("scored_seconds")) for kind, seconds in errors.items()},
        "jer": Ratio.of([sum(own) for own in jers], [len(own) for own in jers]),
        "speaker_count_error": Ratio.of(miscount, np.ones(len(scores))),
        "speech_f1": f1_ratio(own["speech_counts"] for own in scores),
        "overlap_f1": f1_ratio(own["overlap_counts"] for own in scores),
    }


def score_diarization(
    reference: Annotations,
    hypothesis: Annotations,
    uem: Uem | None = None,
    collar_seconds: float = 0.0,
    skip_overlap: bool = False,
    region: Literal["all", "reference"] = "all",
) -> "DiarizationScores":
    """Score the reference's recordings or, with a UEM, those that it lists. The others are named.

    A recording that one side lacks is silent on that side. A rate without reference speech is None.
    The collar and `skip_overlap` apply to the DER alone.
    """
    if not 0 <= collar_seconds < math.inf:
        raise UserError(f"The collar cannot be {collar_seconds} s. Give 0 or more seconds.")
    regions = scored_regions(reference, hypothesis, uem, region)
    tallies = {}
    for name, spans in regions.items():
        comparison = Comparison(reference.get(name, []), hypothesis.get(name, []), spans, collar_seconds)
        tallies[name] = _tally(comparison, skip_overlap)
    files = {name: _file_scores(tally) for name, tally in tallies.items()}
    miscounts = [abs(tally.system_speakers - tally.reference_speakers) for tally in tallies.values()]
    scores = {
        "overall": {
            **_pooled(tallies.values()),
            "recordings": len(tallies),
            "right_speaker_count": miscounts.count(0),
            "speaker_count_error": fmean(miscounts),
        },
        "intervals": ratio_intervals(diarization_ratios(files)),
        "files": files,
        "protocol": {
            "collar_seconds": collar_seconds,
            "skip_overlap": skip_overlap,
            "region": region if uem is None else "uem",
        },
        **unpaired(reference, hypothesis, regions),
    }
    return cast("DiarizationScores", scores)
