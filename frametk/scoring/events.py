"""Frame, segment and event F1 of sound events. Segments and events follow sed_eval's default rules."""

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
from frametk.scoring.detection import DetectionCounts, span_counts
from frametk.scoring.pieces import Pieces, bounds_of
from frametk.scoring.recordings import Annotations, Uem, scored_regions, unpaired
from frametk.timeline import FrameGrid, Span, Turn, clip_turns, labels_of, merge_spans

if TYPE_CHECKING:
    from frametk.scoring.schema import EventScores

BACKGROUND = "(background)"
MEASURES = ("frame", "segment", "event")

MOST_CLASSES = 2000  # the confusion matrix has a cell for each pair

_FRAMES = FrameGrid(step_seconds=0.01, first_centre_seconds=0.005)
_SEGMENT_SECONDS = 1.0
_COLLAR_SECONDS = 0.2
_OFFSET_SHARE = 0.5  # of the reference event's length


def _within(events: Sequence[Turn], regions: Sequence[Span] | None) -> Sequence[Turn]:
    return events if regions is None else list(clip_turns(events, merge_spans(regions)))


def _by_label(turns: Sequence[Turn]) -> defaultdict[str, list[Span]]:
    spans = defaultdict(list)
    for start, end, label in sorted(turns):
        spans[label].append((start, end))
    return spans


def _frames(spans: Sequence[Span]) -> list[Span]:
    """The runs of frames whose centres the spans hold. Runs cost no memory, however long the audio."""
    return [(_FRAMES.frames_before(start), _FRAMES.frames_before(end)) for start, end in spans]


def _segments(spans: Sequence[Span]) -> list[Span]:
    """The runs of segments that the spans touch."""
    return [(start // _SEGMENT_SECONDS, -(-end // _SEGMENT_SECONDS)) for start, end in spans]


def _matched_counts(reference: Sequence[Span], hypothesis: Sequence[Span]) -> DetectionCounts:
    """The largest one-to-one matching of one class's sorted events."""
    candidates = []
    for start, end in reference:
        # A wide window, so that rounding never decides a case differently from the exact test below.
        first, stop = (bisect_left(hypothesis, (start + side * _COLLAR_SECONDS,)) for side in (-2, 2))
        offset_collar = max(_COLLAR_SECONDS, _OFFSET_SHARE * (end - start))
        candidates.append(
            [
                index
                for index in range(first, stop)
                if abs(hypothesis[index][0] - start) <= _COLLAR_SECONDS
                and abs(hypothesis[index][1] - end) <= offset_collar
            ]
        )
    columns = list(chain.from_iterable(candidates))
    hits = sum(map(bool, candidates))
    if len(set(columns)) < len(columns):  # some detection fits two events, which is rare
        row_starts = np.cumsum([0, *map(len, candidates)], dtype=np.int32)
        graph = csr_array((np.ones(len(columns)), np.array(columns, np.int32), row_starts))
        hits = int((maximum_bipartite_matching(graph) >= 0).sum())
    return DetectionCounts(float(hits), float(len(hypothesis) - hits), float(len(reference) - hits))


def event_counts(reference: Sequence[Turn], hypothesis: Sequence[Turn]) -> DetectionCounts:
    """One recording's events, over all classes. A hit has the right label, onset and offset."""
    true, found = _by_label(reference), _by_label(hypothesis)
    return sum((_matched_counts(true[label], found[label]) for label in {*true, *found}), DetectionCounts())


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


def _confusion(
    reference: Sequence[Turn], hypothesis: Sequence[Turn], present: Sequence[str], extent: Sequence[Span]
) -> np.ndarray:
    """(true, detected) frame counts of the background and the `present` classes. `extent` holds all the events.

    A missed class counts against each class that is wrongly detected in its frame, or else the background.
    """
    spans = [_by_label(reference), _by_label(hypothesis)]
    true_runs, found_runs = ([bounds_of(_frames(side[label])) for label in present] for side in spans)
    pieces = Pieces([*true_runs, *found_runs], _frames(extent))
    frames = pieces.lengths
    true, found = (  # (classes, pieces)
        np.array([pieces.depth(own) for own in runs], dtype=bool).reshape(len(present), len(frames))
        for runs in (true_runs, found_runs)
    )
    missed, wrong, hit = true & ~found, found & ~true, true & found
    rows = np.vstack([~missed.any(axis=0), missed])
    columns = np.vstack([~wrong.any(axis=0), wrong])
    counts = (rows * frames) @ columns.T
    np.fill_diagonal(counts, np.vstack([~(true | found).any(axis=0), hit]) @ frames)
    return counts.astype(int)


def event_ratios(files: Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]) -> dict[str, Ratio]:
    """The overall figures in the form that is resampled, from the `files` of a result."""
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
    return ratios


def score_events(
    reference: Annotations,
    hypothesis: Annotations,
    durations: Mapping[str, float] | None = None,
    uem: Uem | None = None,
) -> "EventScores":
    """Score the reference's recordings or, with a UEM, those that it lists. The others are named.

    `durations` adds the background after each recording's last event to the confusion matrix, and changes
    no F1. Macro averages count a class that is never detected as 0.
    """
    regions = scored_regions(reference, hypothesis, uem)
    sides = {
        name: [_within(side.get(name, []), spans) for side in (reference, hypothesis)]
        for name, spans in regions.items()
    }
    labels = labels_of(event for both in sides.values() for event in chain(*both))
    if len(labels) > MOST_CLASSES:
        raise UserError(
            f"The reference and the hypothesis have {len(labels):,} classes, such as '{labels[-1]}', and the "
            f"most is {MOST_CLASSES:,}. Check that the labels are not IDs or times, or score fewer at once."
        )
    row_of = {label: row for row, label in enumerate(labels, start=1)}
    counts = {measure: dict.fromkeys(labels, DetectionCounts()) for measure in MEASURES}
    confusion = np.zeros((len(labels) + 1, len(labels) + 1), dtype=int)
    onset_errors: list[float] = []
    files: dict[str, dict[str, dict[str, list[float]]]] = {name: {} for name in sides}
    for name, (events, detections) in sides.items():
        last = max([(durations or {}).get(name, 0.0), *(event.end for event in chain(events, detections))])
        true, found = _by_label(events), _by_label(detections)
        present, extent = sorted({*true, *found}), uem[name] if uem else [(0.0, last)]
        rows = [0, *map(row_of.__getitem__, present)]
        confusion[np.ix_(rows, rows)] += _confusion(events, detections, present, extent)
        for label in present:
            own = {
                "frame": span_counts(_frames(true[label]), _frames(found[label])),
                "segment": span_counts(_segments(true[label]), _segments(found[label])),
                "event": _matched_counts(true[label], found[label]),
            }
            for measure in MEASURES:
                counts[measure][label] += own[measure]
            files[name][label] = {measure: own[measure].as_list() for measure in MEASURES}
            onset_errors += _onset_errors(true[label], found[label])

    overall: dict[str, Any] = {}
    for measure, by_class in counts.items():
        pooled = sum(by_class.values(), DetectionCounts())
        overall |= {f"{measure}_{rate}": value for rate, value in pooled.as_dict().items()}
        overall[f"macro_{measure}_f1"] = fmean(own.f1 for own in by_class.values()) if labels else 0.0
    overall["median_onset_error_seconds"] = round(median(onset_errors), 6) if onset_errors else None
    scores = {
        "overall": overall,
        "intervals": ratio_intervals(event_ratios(files)),
        "files": files,
        "classes": {
            label: {
                **{measure: counts[measure][label].as_dict() for measure in MEASURES},
                "reference_events": int(matches.hits + matches.misses),
                "detected_events": int(matches.hits + matches.false_alarms),
            }
            for label, matches in counts["event"].items()
        },
        "confusion": {"labels": [BACKGROUND, *labels], "frames": confusion.tolist()},
        "protocol": {
            "frame_seconds": _FRAMES.step_seconds,
            "segment_seconds": _SEGMENT_SECONDS,
            "collar_seconds": _COLLAR_SECONDS,
            "offset_share_of_length": _OFFSET_SHARE,
            "region": "uem" if uem else "all",
        },
        **unpaired(reference, hypothesis, regions),
    }
    return cast("EventScores", scores)
