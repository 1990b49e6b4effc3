"""Checking lists against their audio, and splits against each other."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from frametk.audio import audio_info
from frametk.data.corpus import Recording, Utterance
from frametk.errors import UserError
from frametk.timeline import Turn, labels_of, spans_with_voices, total_seconds

OVERRUN_LIMIT_SECONDS = 0.5  # as in Kaldi: less than this is rounding, and is clipped
_PROBLEMS_SHOWN = 30
_LONGEST_PHONE_SYMBOL = 2  # phonetic alphabets tell `s` from `S`


class Checker:
    """Collects every problem, so that the user can mend them all before the next run."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.clipped = 0
        self._seconds: dict[Path, float | None] = {}

    def _measure(self, audio: Path) -> float | None:
        if audio not in self._seconds:
            try:
                self._seconds[audio] = audio_info(audio).seconds
            except UserError as error:
                self._seconds[audio] = None
                self.problems.append(str(error))
            if self._seconds[audio] == 0:
                self.problems.append(f"{audio} holds no samples. Replace or remove it.")
        return self._seconds[audio]

    def _fits(self, name: str, audio: Path, end: float, seconds: float) -> bool:
        if end <= seconds + OVERRUN_LIMIT_SECONDS:
            return True
        cause = (
            "The times may be in milliseconds or samples (set corpus.time_unit)"
            if end > 50 * seconds
            else "The audio may be cut short, or the labels may belong to another file"
        )
        self.problems.append(
            f"{audio} lasts {seconds:.2f} s, but '{name}' is labelled up to {end:.2f} s. "
            f"{cause}. Mend it, or leave it out with corpus.exclude=[{name}]."
        )
        return False

    def utterances(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """The utterances with their ends filled in and clipped to the audio."""
        self._unique([(utterance.id, utterance.audio) for utterance in utterances])
        checked = []
        for utterance in utterances:
            seconds = self._measure(utterance.audio)
            if not seconds:
                continue
            end = seconds if utterance.end is None else utterance.end
            if self._fits(utterance.id, utterance.audio, max(end, utterance.start), seconds):
                self.clipped += end > seconds
                if utterance.start < min(end, seconds):
                    checked.append(replace(utterance, end=min(end, seconds)))
        return checked

    def recordings(self, recordings: Sequence[Recording]) -> list[Recording]:
        """The recordings with their lengths measured and their turns clipped to the audio."""
        self._unique([(recording.id, recording.audio) for recording in recordings])
        checked = []
        for recording in recordings:
            seconds = self._measure(recording.audio)
            if "/" in recording.id:
                self.problems.append(
                    f"The recording ID '{recording.id}' cannot name a file. Take out its '/'."
                )
            last = max((turn.end for turn in recording.turns), default=0.0)
            if seconds and self._fits(recording.id, recording.audio, last, seconds):
                self.clipped += sum(turn.end > seconds for turn in recording.turns)
                turns = [Turn(turn.start, min(turn.end, seconds), turn.label) for turn in recording.turns]
                checked.append(
                    replace(recording, turns=sorted(t for t in turns if t.end > t.start), seconds=seconds)
                )
        return checked

    def event_labels(self, recordings: Sequence[Recording]) -> None:
        """Labels that would be lost, or split into two classes, without anybody noticing."""
        spellings: dict[str, dict[str, Path]] = {}
        for recording in recordings:
            if points := [turn for turn in recording.turns if turn.end == turn.start]:
                self.problems.append(
                    f"The labels of {recording.audio} have {len(points)} point(s), first '{points[0].label}' at "
                    f"{points[0].start:g} s. A point covers no frame, so give each a length or delete it."
                )
            for label in labels_of(recording.turns):
                spellings.setdefault(label.casefold(), {}).setdefault(label, recording.audio)
        for folded, variants in spellings.items():
            if len(variants) > 1 and len(folded) > _LONGEST_PHONE_SYMBOL:
                places = " and ".join(f"'{label}' ({audio.name})" for label, audio in variants.items())
                self.problems.append(
                    f"The labels {places} differ only in case. Spell them alike, or rename one."
                )

    def _unique(self, named: Sequence[tuple[str, Path]]) -> None:
        first: dict[str, Path] = {}
        for name, audio in named:
            if name in first:
                self.problems.append(f"{first[name]} and {audio} both have the ID '{name}'. Rename one.")
            first[name] = audio

    def disjoint(self, what: str, by_split: Mapping[str, Iterable[object]]) -> None:
        sets = {split: set(map(str, members)) for split, members in by_split.items()}
        for one, other in itertools.combinations(sets, 2):
            if shared := sorted(sets[one] & sets[other]):
                self.problems.append(
                    f"{one} and {other} share {len(shared)} {what} ({', '.join(shared[:5])}), which would "
                    "flatter the scores. Keep each in one split, or name it in corpus.exclude."
                )

    def finish(self) -> None:
        if self.problems:
            lines = [f"  {problem}" for problem in self.problems[:_PROBLEMS_SHOWN]]
            if len(self.problems) > _PROBLEMS_SHOWN:
                lines.append(f"  ... and {len(self.problems) - _PROBLEMS_SHOWN} more")
            raise UserError(f"The data has {len(self.problems)} problem(s):\n" + "\n".join(lines))


def describe_speech(utterances: Sequence[Utterance]) -> str:
    hours = sum(utterance.seconds for utterance in utterances) / 3600
    return f"{len(utterances)} utterances, {hours:.2f} h, {len({u.speaker for u in utterances})} speakers"


def describe_recordings(recordings: Sequence[Recording], kind: str = "speakers") -> str:
    seconds = sum(recording.seconds for recording in recordings)
    size = f"{len(recordings)} recordings, {seconds / 3600:.2f} h"
    if kind == "events":
        time: Counter[str] = Counter()
        for turn in (turn for recording in recordings for turn in recording.turns):
            time[turn.label] += turn.end - turn.start  # type: ignore[assignment]
        return ", ".join([size, *(f"{label} {time[label] / seconds:.1%}" for label in sorted(time))])
    speech, overlap = (sum(total_seconds(spans_with_voices(r.turns, n)) for r in recordings) for n in (1, 2))
    speakers = len(labels_of(turn for recording in recordings for turn in recording.turns))
    return f"{size}, {speakers} speakers, {overlap / max(speech, 1e-9):.1%} of speech overlapped"
