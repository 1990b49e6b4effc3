"""The parts of the page that show where one system's errors are, on one set."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from frametk.report.clips import mp3_clip
from frametk.report.event_errors import EventErrors
from frametk.report.headline import number
from frametk.report.tables import Section, Table
from frametk.report.timelines import Timeline, clock, draw_timeline
from frametk.scoring.breakdown import STRETCH_SECONDS, Stretch, break_down, totals, worst_stretches
from frametk.scoring.der import DiarizationErrors
from frametk.scoring.error_map import ErrorMap

PAGE_BYTES = 12_000_000  # for the timelines of all sets, which leaves 8 MB for tables and pictures
_EXAMPLES = 3  # of each cause
_MOST_TABLE_ROWS = 100
_MOST_TIMELINES = 50
_TYPES = ("miss", "false alarm", "confusion")


class _Cause(NamedTuple):
    source: str
    title: str
    error_type: str
    meaning: str


_CAUSES = {
    "missed_speech": _Cause(
        "speech detection", "missed speech", "miss", "Somebody speaks, and the system hears nobody."
    ),
    "false_speech": _Cause(
        "speech detection", "false speech", "false alarm", "Nobody speaks, and the system hears somebody."
    ),
    "missed_overlap": _Cause(
        "overlap", "missed overlap", "miss", "Several people speak, and the system misses a second or third."
    ),
    "false_overlap": _Cause(
        "overlap",
        "false overlap",
        "false alarm",
        "The system adds a second or third voice that is not there.",
    ),
    "unpaired_speaker": _Cause(
        "speaker profiles",
        "speakers merged or split",
        "confusion",
        "The system never finds this speaker, or makes a second person of them.",
    ),
    "wrong_speaker": _Cause(
        "speaker profiles",
        "speakers mixed up",
        "confusion",
        "The system finds both speakers, and gives one the other's speech.",
    ),
    "missed_event": _Cause("missed events", "missed events", "miss", "An event sounds, and is not detected."),
    "false_event": _Cause(
        "false events", "false events", "false alarm", "The system detects an event that does not sound."
    ),
    "wrong_class": _Cause(
        "wrong classes", "wrong classes", "confusion", "An event is detected as another class."
    ),
}


class _Words(NamedTuple):
    points: str
    time: str
    voices: str
    turn: str


_SPEAKER_WORDS = _Words("points of DER", "speaker time", "voices", "turn")
_EVENT_WORDS = _Words("points", "event time", "events", "event")


def _percent(part: float, whole: float, decimals: int = 2) -> str:
    return number(100 * part / whole if whole else None, decimals)


@dataclass
class ErrorAnalysis:
    maps: Mapping[str, ErrorMap]
    audio: Mapping[str, Path] = field(default_factory=dict)  # of the recordings that may be played
    durations: Mapping[str, float] = field(default_factory=dict)  # where they are known
    bytes_left: int = PAGE_BYTES
    events: EventErrors | None = None  # where events are counted, this leads and the errors in time follow

    @cached_property
    def breakdown(self) -> dict[str, Any]:
        return break_down(self.maps.values()) | ({"events": self.events.counts} if self.events else {})

    @cached_property
    def _total(self) -> DiarizationErrors:
        return DiarizationErrors(**self.breakdown["total"])

    @cached_property
    def _words(self) -> _Words:
        return _EVENT_WORDS if any(own.by_name for own in self.maps.values()) else _SPEAKER_WORDS

    @cached_property
    def _sources(self) -> dict[str, dict[str, float]]:
        """The seconds of each source's causes. Both go from the largest down."""
        sources: dict[str, dict[str, float]] = {}
        for cause, seconds in sorted(self.breakdown["by_cause"].items(), key=lambda item: -item[1]):
            sources.setdefault(_CAUSES[cause].source, {})[cause] = seconds
        return dict(sorted(sources.items(), key=lambda item: -sum(item[1].values())))

    def _points(self, seconds: float) -> str:
        return _percent(seconds, self._total.scored_seconds)

    def finding(self) -> str:
        if self.events:
            return self.events.finding()
        if not self._total.wrong_seconds:
            return "There are no errors."
        if not self._total.scored_seconds:
            return "The reference has nothing to score, so all of the output is false alarm."
        source, causes = next(iter(self._sources.items()))
        mostly = f", mostly {_CAUSES[next(iter(causes))].title}" if len(causes) > 1 else ""
        return (
            f"The largest source of error is {source}{mostly}: {self._points(sum(causes.values()))} of "
            f"{self._points(self._total.wrong_seconds)} {self._words.points}."
        )

    def _fits(self, timeline: Timeline) -> bool:
        fits = timeline.size <= self.bytes_left
        self.bytes_left -= timeline.size * fits
        return fits

    def _example(self, stretch: Stretch) -> Timeline:
        name, start, end = stretch.recording, stretch.start, stretch.end
        caption = f"{name} at {clock(start)}: {stretch.wrong_seconds:.1f} s wrong"
        timeline = draw_timeline(self.maps[name], start, end, caption)
        if name in self.audio:
            timeline.clip = mp3_clip(self.audio[name], start, end)
        return timeline

    def _cause_table(self) -> Table:
        """Each source, and under it its causes."""
        groups: list[tuple[str, dict[str, float]]] = []
        subtotals = []
        for source, causes in self._sources.items():
            if len(causes) > 1:
                subtotals.append(len(groups))
                groups.append((source, causes))
            groups += [(_CAUSES[cause].title, {cause: seconds}) for cause, seconds in causes.items()]
        rows, bars = [], []
        for title, causes in groups:
            bars.append(
                [sum(causes[own] for own in causes if _CAUSES[own].error_type == name) for name in _TYPES]
            )
            rows.append(
                [title, self._points(sum(bars[-1])), _percent(sum(bars[-1]), self._total.wrong_seconds, 0)]
            )
        return Table(["source", "points", "% of errors"], rows, bars=bars, subtotals=subtotals)

    def _causes(self, remark: str) -> Section:
        examples: list[Section] = []
        for cause in chain.from_iterable(self._sources.values()):
            stretches = worst_stretches(self.maps, cause, _EXAMPLES)
            if timelines := list(filter(self._fits, map(self._example, stretches))):
                _, title, _, meaning = _CAUSES[cause]
                heading = f"Worst stretches: {title}"
                examples.append(Section(heading, meaning, [], timelines=timelines, folded=bool(examples)))
        text = f"A point is 1% of the reference's {self._words.time}. {remark}"
        return Section(
            "Where the errors are", text, [self._cause_table()], finding=self.finding(), parts=examples
        )

    def _by_type(self) -> Section:
        seconds = astuple(self._total)[1:]
        rows = [[name, self._points(own), f"{own:.1f}"] for name, own in zip(_TYPES, seconds, strict=True)]
        bars = [[own * (name == row[0]) for name, own in zip(_TYPES, seconds, strict=True)] for row in rows]
        text = f"Of {self._total.scored_seconds:,.1f} s of scored {self._words.time}. A point is 1% of that."
        return Section("By type", text, [Table(["type", "points", "seconds"], rows, bars=bars)], narrow=True)

    def _grouped(self, header: str, groups: Sequence[tuple[str, DiarizationErrors]]) -> Table:
        rows = [
            [
                name,
                self._points(own.wrong_seconds),
                _percent(own.scored_seconds, self._total.scored_seconds, 1),
                _percent(own.wrong_seconds, own.scored_seconds, 1),
            ]
            for name, own in groups
        ]
        bars = [astuple(own)[1:] for _, own in groups]
        return Table([header, "points", "% of time", "% wrong"], rows, bars=bars)

    def _groupings(self) -> list[Section]:
        voices, turn = self._words.voices, self._words.turn
        texts = {
            "by_voices": (f"By simultaneous {voices}", voices, "In the reference."),
            "by_turn_length": (f"By {turn} length", "length", f"False alarms belong to no {turn}."),
            "by_distance": (
                "By distance from a boundary",
                "distance",
                f"From the nearest start or end of a reference {turn}.",
            ),
        }
        sections = []
        for key, (title, header, text) in texts.items():
            groups = [
                (name, DiarizationErrors(**own))
                for name, own in self.breakdown[key].items()
                if any(own.values())
            ]
            if len(groups) > 1:
                sections.append(Section(title, text, [self._grouped(header, groups)], narrow=True))
        return sections

    def _whole_timeline(self, name: str) -> Timeline:
        errors = self.maps[name]
        tracks = filter(None, chain.from_iterable(errors.rows))
        end = (
            max([self.durations.get(name, 0.0), *(float(own.ends.max(initial=0.0)) for own in tracks)])
            or STRETCH_SECONDS
        )
        return draw_timeline(errors, 0.0, end, "")

    def _recordings(self) -> list[Section]:
        ranked = sorted(
            ((name, totals(errors)) for name, errors in self.maps.items()),
            key=lambda item: -item[1].wrong_seconds,
        )
        timelines: list[Section] = []
        for name, own in ranked[:_MOST_TIMELINES]:
            if self._fits(timeline := self._whole_timeline(name)):
                title = f"{name}: {_percent(own.wrong_seconds, own.scored_seconds, 1)}% wrong"
                title = title if own.scored_seconds else name
                timelines.append(Section(title, "", [], timelines=[timeline], folded=bool(timelines)))

        def shown(count: int) -> str:
            some = f"{count} of {len(ranked)} recordings, those" if count < len(ranked) else "The recordings"
            return f"{some} with the most error first."

        table = self._grouped("recording", ranked[:_MOST_TABLE_ROWS])
        return [
            Section("By recording", shown(len(table.rows)), [table]),
            Section("Timelines", shown(len(timelines)), [], parts=timelines),
        ]

    def sections(self, scores: Section, remark: str = "") -> list[Section]:
        """The causes with a remark on them, the caller's scores, then the details. This spends `bytes_left`."""
        causes = self.events.section(self.audio) if self.events else self._causes(remark)
        return [causes, scores, self._by_type(), *self._groupings(), *self._recordings()]
