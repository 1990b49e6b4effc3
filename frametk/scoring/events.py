"""The scores of sound events. With a tolerance of 0.2 s, segments and events follow sed_eval's default rules."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from frametk.errors import UserError
from frametk.scoring.bootstrap import Ratio, ratio_intervals
from frametk.scoring.detection import DetectionCounts, mask_counts, rate_ratios, span_counts
from frametk.scoring.pieces import Comparison, Pieces, bounds_of
from frametk.scoring.recordings import Annotations, Uem, scored_regions, unpaired
from frametk.scoring.sequences import boundary_counts, boundary_tolerance, sequence_edits
from frametk.timeline import FrameGrid, Span, Turn, clip_turns, labels_of, merge_spans, runs, total_seconds

if TYPE_CHECKING:
    from frametk.scoring.schema import EventScores

BACKGROUND = "(background)"
MEASURES = ("frame", "segment", "event")

MOST_CLASSES = 2000  # the confusion matrix has a cell for each pair

_FRAME_SECONDS, _FINE_FRAME_SECONDS = 0.01, 0.0001
_SEGMENT_SECONDS = 1.0
_COLLAR_SECONDS = 0.2  # sed_eval's tolerance
_SHARE = 0.5  # of a true event's length: the tolerance of its offset and, by default, of a short one's onset


def scored_events(
    reference: Annotations, hypothesis: Annotations, uem: Uem | None
) -> dict[str, list[list[Turn]]]:
    """The true and the detected events of each scored recording, sorted and cut to its regions."""
    return {
        name: [
            sorted(events if spans is None else clip_turns(events, merge_spans(spans)))
            for events in (reference.get(name, []), hypothesis.get(name, []))
        ]
        for name, spans in scored_regions(reference, hypothesis, uem).items()
    }


def _collar(seconds: float, tolerance_seconds: float | None) -> float:
    """The tolerance for a true event of this length. An instant has no length to follow."""
    if tolerance_seconds is not None:
        return tolerance_seconds
    return min(_COLLAR_SECONDS, round(_SHARE * seconds, 9)) or _COLLAR_SECONDS


def _is_on_time(true: Span, found: Span, tolerance_seconds: float | None) -> bool:
    collar = _collar(seconds := true[1] - true[0], tolerance_seconds)
    return abs(found[0] - true[0]) <= collar and abs(found[1] - true[1]) <= max(collar, _SHARE * seconds)


def _by_label(turns: Sequence[Turn]) -> defaultdict[str, list[Span]]:
    spans = defaultdict(list)
    for start, end, label in sorted(turns):
        spans[label].append((start, end))
    return spans


def _frames(spans: Sequence[Span], grid: FrameGrid) -> list[Span]:
    """The runs of frames whose centres the spans hold. Runs cost no memory, however long the audio."""
    return [(grid.frames_before(start), grid.frames_before(end)) for start, end in spans]


def _segments(spans: Sequence[Span]) -> list[Span]:
    """The runs of segments that the spans touch."""
    return [(start // _SEGMENT_SECONDS, -(-end // _SEGMENT_SECONDS)) for start, end in spans]


def matches(
    reference: Sequence[Span], hypothesis: Sequence[Span], tolerance_seconds: float | None
) -> dict[int, int]:
    """The largest one-to-one matching of one class's sorted events, from true to detected indices."""
    candidates = []
    for true in reference:
        # A wide window, so that rounding never decides a case differently from the exact test.
        reach = 2 * _collar(true[1] - true[0], tolerance_seconds) + 1e-6
        near = range(*(bisect_left(hypothesis, (true[0] + side,)) for side in (-reach, reach)))
        candidates.append(
            [index for index in near if _is_on_time(true, hypothesis[index], tolerance_seconds)]
        )
    columns = list(chain.from_iterable(candidates))
    if len(set(columns)) == len(columns):  # no detection fits two events, as is usual
        return {row: own[0] for row, own in enumerate(candidates) if own}
    row_starts = np.cumsum([0, *map(len, candidates)], dtype=np.int32)
    graph = csr_array((np.ones(len(columns)), np.array(columns, np.int32), row_starts))
    partners = maximum_bipartite_matching(graph, perm_type="column").tolist()
    return {row: column for row, column in enumerate(partners) if column >= 0}


def _matched_counts(
    reference: Sequence[Span], hypothesis: Sequence[Span], tolerance_seconds: float | None
) -> DetectionCounts:
    hits = len(matches(reference, hypothesis, tolerance_seconds))
    return DetectionCounts(float(hits), float(len(hypothesis) - hits), float(len(reference) - hits))


def event_counts(
    reference: Sequence[Turn], hypothesis: Sequence[Turn], tolerance_seconds: float | None = _COLLAR_SECONDS
) -> DetectionCounts:
    """One recording's events, over all classes. A hit has the right label, onset and offset.

    With None, the tolerance follows each true event's length, as it does by default in `score_events`.
    """
    true, found = _by_label(reference), _by_label(hypothesis)
    counts = (_matched_counts(true[label], found[label], tolerance_seconds) for label in {*true, *found})
    return sum(counts, DetectionCounts())


def _onset_errors(reference: Sequence[Span], hypothesis: Sequence[Span]) -> Iterator[float]:
    """For each of one class's sorted events, the distance to the nearest onset of a detection that meets it.

    Hits alone would hide every error beyond the collar.
    """
    for start, end in reference:
        after = bisect_left(hypothesis, (start,))
        errors = [
            abs(onset - start)
            for onset, offset in hypothesis[max(after - 1, 0) : after + 1]
            if (onset < end and offset > start) or abs(onset - start) <= _COLLAR_SECONDS
        ]
        if errors:
            yield min(errors)


def _frame_errors(
    reference: Sequence[Span], hypothesis: Sequence[Span], label: str
) -> tuple[DetectionCounts, list[Turn], list[Turn]]:
    """From one class's runs of frames: their counts, the runs that are missed, and those wrongly detected."""
    bounds = [bounds_of(reference), bounds_of(hypothesis)]
    pieces = Pieces(bounds, None)
    true, found = (pieces.depth(own) > 0 for own in bounds)
    missed, wrong = (
        [Turn(first, stop, label) for first, stop in pieces.edges[runs(mask)].tolist()]
        for mask in (true & ~found, found & ~true)
    )
    return mask_counts(true, found, pieces.lengths), missed, wrong


def _add_confusions(
    matrix: np.ndarray, row_of: Mapping[str, int], missed: Sequence[Turn], wrong: Sequence[Turn]
) -> None:
    """A missed class counts against each class that is wrongly detected in its frame, or else the background."""
    both = Comparison(missed, wrong)
    true, found, frames = both.reference, both.hypothesis, both.seconds
    rows, columns = ([row_of[label] for label in side.names] for side in (true, found))
    matrix[np.ix_(rows, columns)] += true.shared_totals(found, frames)
    matrix[rows, 0] += true.totals(frames * (found.voices == 0))
    matrix[0, columns] += found.totals(frames * (true.voices == 0))


def _protocol(reference: Sequence[Turn], tolerance_seconds: float | None) -> dict[str, Any]:
    """The frames and tolerances for a set's true events."""
    if tolerance_seconds is not None and not 0 <= tolerance_seconds <= 3600:
        raise UserError(f"The tolerance is {tolerance_seconds}. Give seconds from 0 to 3600, such as 0.2.")
    medians = (median(end - start for start, end in spans) for spans in _by_label(reference).values())
    is_fine = any(0 < round(seconds, 6) < 2 * _FRAME_SECONDS for seconds in medians)
    protocol = {
        "frame_seconds": _FINE_FRAME_SECONDS if is_fine else _FRAME_SECONDS,
        "segment_seconds": _SEGMENT_SECONDS,
        "collar_seconds": tolerance_seconds,
        "offset_share_of_length": _SHARE,
        "boundary_tolerance_seconds": tolerance_seconds,
    }
    if tolerance_seconds is None:
        collars = [_collar(end - start, None) for start, end, _ in reference] or [_COLLAR_SECONDS]
        protocol["collar_seconds"] = float(f"{max(collars):.2g}")
        protocol["boundary_tolerance_seconds"] = boundary_tolerance(reference)
        if min(collars) < _COLLAR_SECONDS:  # otherwise the rule is that of a fixed tolerance
            protocol["least_collar_seconds"] = float(f"{min(collars):.2g}")
    return protocol


def event_ratios(scores: Mapping[str, Any]) -> dict[str, Ratio]:
    """The overall figures in the form that is resampled, from the `files` and `sequences` of a result."""
    files = scores["files"]
    labels = sorted({label for classes in files.values() for label in classes})
    column_of = {label: column for column, label in enumerate(labels)}
    cells = [
        (row, label, own) for row, name in enumerate(sorted(files)) for label, own in files[name].items()
    ]
    places = [row for row, _, _ in cells], [column_of[label] for _, label, _ in cells]
    ratios = {}
    for measure in MEASURES:
        hits, false_alarms, misses = np.array([own[measure] for _, _, own in cells]).reshape(-1, 3).T
        # Sparse, since a large set has many classes and each clip has few of them.
        parts, wholes = (
            csr_array((counts, places), shape=(len(files), len(labels)))
            for counts in (2 * hits, 2 * hits + false_alarms + misses)
        )
        ratios[f"{measure}_f1"] = Ratio.of(parts.sum(axis=1), wholes.sum(axis=1))
        ratios[f"macro_{measure}_f1"] = Ratio(parts, wholes)
    if "sequences" in scores:  # the scores of frametk 0.1 have none
        sequences = [scores["sequences"][name] for name in sorted(files)]
        edits, lengths = ([own[key] for own in sequences] for key in ("edits", "reference_events"))
        ratios["sequence_error_rate"] = Ratio.of(edits, lengths)
        rates = rate_ratios([own["boundaries"] for own in sequences])
        ratios |= {f"boundary_{rate}": ratio for rate, ratio in rates.items()}
    return ratios


def score_events(
    reference: Annotations,
    hypothesis: Annotations,
    durations: Mapping[str, float] | None = None,
    uem: Uem | None = None,
    tolerance_seconds: float | None = None,
) -> "EventScores":
    """Score the reference's recordings or, with a UEM, those that it lists. The others are named.

    `durations` adds the background after each recording's last event to the confusion matrix, and changes
    no F1. `tolerance_seconds` is for events and boundaries alike; by default both follow the events' lengths.
    Macro averages count a class that is never detected as 0.
    """
    sides = scored_events(reference, hypothesis, uem)
    labels = labels_of(event for both in sides.values() for event in chain(*both))
    if len(labels) > MOST_CLASSES:
        raise UserError(
            f"The reference and the hypothesis have {len(labels):,} classes, such as '{labels[-1]}', and the "
            f"most is {MOST_CLASSES:,}. Check that the labels are not IDs or times, or score fewer at once."
        )
    protocol = _protocol([event for events, _ in sides.values() for event in events], tolerance_seconds)
    grid = FrameGrid(protocol["frame_seconds"], protocol["frame_seconds"] / 2)
    row_of = {label: row for row, label in enumerate(labels, start=1)}
    counts = {measure: dict.fromkeys(labels, DetectionCounts()) for measure in MEASURES}
    confusion = np.zeros((len(labels) + 1, len(labels) + 1))
    onset_errors: list[float] = []
    files: dict[str, dict[str, dict[str, list[float]]]] = {name: {} for name in sides}
    sequences = {}
    for name, (events, detections) in sides.items():
        true, found = _by_label(events), _by_label(detections)
        active, missed, wrong = [], [], []
        for label in sorted({*true, *found}):
            true_frames, found_frames = _frames(true[label], grid), _frames(found[label], grid)
            by_frame, own_missed, own_wrong = _frame_errors(true_frames, found_frames, label)
            active += true_frames + found_frames
            missed += own_missed
            wrong += own_wrong
            confusion[row_of[label], row_of[label]] += by_frame.hits
            own = {
                "frame": by_frame,
                "segment": span_counts(_segments(true[label]), _segments(found[label])),
                "event": _matched_counts(true[label], found[label], tolerance_seconds),
            }
            for measure in MEASURES:
                counts[measure][label] += own[measure]
            files[name][label] = {measure: own[measure].as_list() for measure in MEASURES}
            onset_errors += _onset_errors(true[label], found[label])
        _add_confusions(confusion, row_of, missed, wrong)
        last = max([(durations or {}).get(name, 0.0), *(event.end for event in chain(events, detections))])
        extent = _frames(uem[name] if uem else [(0.0, last)], grid)
        confusion[0, 0] += total_seconds(merge_spans(extent)) - total_seconds(merge_spans(active))
        boundaries = boundary_counts(events, detections, protocol["boundary_tolerance_seconds"])
        sequences[name] = {
            "edits": sequence_edits(events, detections),
            "reference_events": len(events),
            "boundaries": boundaries.as_list(),
        }

    ratios = event_ratios({"files": files, "sequences": sequences})
    overall: dict[str, Any] = {}
    for measure, by_class in counts.items():
        pooled = sum(by_class.values(), DetectionCounts())
        overall |= {f"{measure}_{rate}": value for rate, value in pooled.as_dict().items()}
        overall[f"macro_{measure}_f1"] = fmean(own.f1 for own in by_class.values()) if labels else 0.0
    overall["median_onset_error_seconds"] = round(median(onset_errors), 6) if onset_errors else None
    overall["sequence_error_rate"] = ratios["sequence_error_rate"].value
    overall |= {key: ratio.value or 0.0 for key, ratio in ratios.items() if key.startswith("boundary_")}
    scores = {
        "overall": overall,
        "intervals": ratio_intervals(ratios),
        "files": files,
        "sequences": sequences,
        "classes": {
            label: {
                **{measure: counts[measure][label].as_dict() for measure in MEASURES},
                "reference_events": int(matches.hits + matches.misses),
                "detected_events": int(matches.hits + matches.false_alarms),
            }
            for label, matches in counts["event"].items()
        },
        "confusion": {"labels": [BACKGROUND, *labels], "frames": confusion.astype(int).tolist()},
        "protocol": protocol | {"region": "uem" if uem else "all"},
        **unpaired(reference, hypothesis, sides),
    }
    return cast("EventScores", scores)
