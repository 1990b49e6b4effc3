"""Checking lists against their audio, and splits against each other."""

import functools
import itertools
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from frametk.data.copies import find_copies
from frametk.data.corpus import Reading, Recording, Utterance
from frametk.data.findings import some_of
from frametk.data.intake import Inspected, inspect_audio
from frametk.data.people import people_of
from frametk.errors import UserError
from frametk.formats.text import as_text, composed
from frametk.progress import parallel_map
from frametk.timeline import Turn, labels_of, merge_spans, voice_counts

OVERRUN_LIMIT_SECONDS = 0.5  # as in Kaldi: less than this is rounding, and is clipped
_LONGEST_PHONE_SYMBOL = 2  # phonetic alphabets tell `s` from `S`
_LONGEST_RESPONSE_SECONDS = 30.0
_WRONG_UNIT_RATIO = 50
NAMES_ADVICE = (
    "If names only tell speakers apart within one recording, set corpus.speaker_names=local. If people do "
    "recur and you accept scores on known voices, set corpus.allow_shared_speakers=true."
)


class Checker:
    """Adds every problem to `reading.findings`, and hands back what is sound, with plain audio files."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._findings = reading, reading.findings
        self.clipped = 0
        self._sources: dict[Path, tuple[Path, str | None]] = {}  # each plain file's original, and its digest
        self._copies: dict[Path, str] = {}  # a mark that all files with one sound share
        self._real_folder = functools.cache(os.path.realpath)

    def _inspect(
        self, named: Sequence[tuple[str, Path]], channel: int | None, read_all: bool
    ) -> dict[Path, Inspected]:
        def attempt(path: Path) -> Inspected | UserError:
            try:
                return inspect_audio(path, channel, self._reading.copy_path(path, channel), read_all)
            except UserError as error:
                return error

        users: dict[Path, list[str]] = {}
        for name, path in named:
            if path not in self._findings.unusable:
                users.setdefault(path, []).append(name)
        results = parallel_map(attempt, list(users), self._reading.jobs, "Checking audio") if users else []
        sound = {}
        for (path, names), result in zip(users.items(), results, strict=True):
            if isinstance(result, UserError):
                self._findings.problem(str(result), *filter(None, names))
            else:
                sound[path], self._sources[result.plain] = result, (path, result.digest)
        return sound

    def _fits(self, name: str, audio: Path, end: float, seconds: float) -> bool:
        if end <= seconds + OVERRUN_LIMIT_SECONDS:
            return True
        cause = (
            "The times may be in milliseconds or samples: set corpus.time_unit for tables, and write "
            "seconds in RTTM and TextGrid"
            if end > _WRONG_UNIT_RATIO * seconds
            else "The audio may be cut short, or the labels may belong to another file"
        )
        self._findings.problem(
            f"{audio} lasts {seconds:.2f} s, but '{name}' is labelled up to {end:.2f} s. {cause}.", name
        )
        return False

    def utterances(self, utterances: Sequence[Utterance], channel: int | None) -> list[Utterance]:
        """The utterances with their ends filled in and clipped to the audio."""
        named = [(utterance.id, utterance.audio) for utterance in utterances]
        self._unique(named)
        audio, checked = self._inspect(named, channel, read_all=False), []
        for u in (utterance for utterance in utterances if utterance.audio in audio):
            plain, seconds, _ = audio[u.audio]
            end = seconds if u.end is None else u.end
            if self._fits(u.id, u.audio, max(end, u.start), seconds):
                self.clipped += end > seconds
                if u.start < min(end, seconds):
                    checked.append(Utterance(u.id, composed(u.speaker), plain, u.start, min(end, seconds)))
        return checked

    def recordings(self, recordings: Sequence[Recording]) -> list[Recording]:
        """The recordings with their lengths measured, and their turns and regions clipped to the audio.

        One whose labels are wrong is handed back too, so that the splits can be compared in the same pass.
        """
        named = [(recording.id, recording.audio) for recording in recordings]
        self._unique(named)
        audio = self._inspect(named, self._reading.channel, read_all=True)
        checked = [self._fitted(r, audio[r.audio]) for r in recordings if r.audio in audio]
        reach = max((turn.end / r.seconds for r in checked for turn in r.turns), default=1.0)
        if self._reading.time_unit != "seconds" and reach < 0.1 / _WRONG_UNIT_RATIO:
            self._findings.problem(
                f"All labels end within the first {reach:.2%} of their audio, such as {recordings[0].audio}. "
                f"They seem to be in seconds, but corpus.time_unit is {self._reading.time_unit}."
            )
        return checked

    def _fitted(self, recording: Recording, audio: Inspected) -> Recording:
        name, seconds = composed(recording.id), audio.seconds
        if "/" in name:
            self._findings.problem(f"The recording ID '{name}' cannot name a file. Take out its '/'.", name)
        # A Kaldi segment may run to the end of the audio, whenever that is.
        ends = [turn.end if math.isfinite(turn.end) else turn.start for turn in recording.turns]
        if self._fits(name, recording.audio, max(ends, default=0.0), seconds):
            self.clipped += sum(end > seconds for end in ends)
        turns = [Turn(start, min(end, seconds), composed(label)) for start, end, label in recording.turns]
        regions = recording.regions and merge_spans(
            (start, min(end, seconds)) for start, end in recording.regions
        )
        if recording.regions and not regions:
            self._findings.problem(
                f"{recording.audio} lasts {seconds:.2f} s, but its UEM starts at {recording.regions[0][0]:g}. "
                "Write the UEM in seconds.",
                name,
            )
        return Recording(name, audio.plain, sorted(t for t in turns if t.end > t.start), seconds, regions)

    def noises(self, files: Sequence[Path]) -> list[Path]:
        audio = self._inspect([("", file) for file in files], channel=None, read_all=False)
        return [each.plain for each in audio.values()]

    def room_responses(self, files: Sequence[Path]) -> list[Path]:
        audio = self._inspect([("", file) for file in files], channel=None, read_all=True)
        for file, each in audio.items():
            if each.digest is None or each.seconds > _LONGEST_RESPONSE_SECONDS:
                self._findings.problem(
                    f"{file} is {'too long for' if each.digest else 'silent, so it is not'} an impulse response. "
                    "Take it out of corpus.rir_dir."
                )
        return list(audio)  # the originals, whose folders say which belong to one room

    def event_labels(self, recordings: Sequence[Recording]) -> None:
        """Labels that would be lost, or split into two classes, without anybody noticing."""
        spellings: dict[str, dict[str, Path]] = {}
        for recording in recordings:
            if points := [turn for turn in recording.turns if turn.end == turn.start]:
                self._findings.problem(
                    f"The labels of {recording.audio} have {len(points)} point(s), first '{points[0].label}' at "
                    f"{points[0].start:g} s. A point covers no frame, so give each a length or delete it.",
                    recording.id,
                )
            for label in labels_of(recording.turns):
                spellings.setdefault(label.casefold(), {}).setdefault(label, recording.audio)
        for folded, variants in spellings.items():
            if len(variants) > 1 and len(folded) > _LONGEST_PHONE_SYMBOL:
                places = " and ".join(f"'{label}' ({audio.name})" for label, audio in variants.items())
                self._findings.problem(
                    f"The labels {places} differ only in case. Spell them alike, or rename one."
                )

    def _unique(self, named: Sequence[tuple[str, Path]]) -> None:
        first: dict[str, Path] = {}
        for name, audio in named:
            if name in first:
                self._findings.problem(
                    f"{first[name]} and {audio} both have the ID '{name}'. Rename one.", name
                )
            first[name] = audio

    def look_for_copies(self, recordings: Sequence[Recording]) -> None:
        """From now on, `sounds` gives away the lossy copies among these too."""
        for earlier, later in find_copies(recordings, self._reading.jobs):
            # A third copy may be paired with the second, and must get the first one's mark all the same.
            self._copies[later.audio] = self._copies.setdefault(
                earlier.audio, as_text(f"like {earlier.audio}")
            )

    def sounds(self, listed: Sequence[Recording | Utterance]) -> dict[str, str]:
        """The original files by their real paths and by their samples, which give a copy away."""
        sounds: dict[str, str] = {}
        for audio in dict.fromkeys(each.audio for each in listed):
            original, digest = self._sources.get(audio, (audio, None))
            folder, name = os.path.split(original.resolve() if original.is_symlink() else original)
            marks = as_text(f"{self._real_folder(folder)}/{name}"), digest, self._copies.get(audio)
            sounds |= dict.fromkeys(filter(None, marks), as_text(str(original)))
        return sounds

    def people(self, recordings: Sequence[Recording]) -> dict[str, str]:
        has_people = self._reading.kind == "speakers"
        return {key: name for r in recordings if has_people for key, name in people_of(r).items()}

    def separate_audio(self, by_split: Mapping[str, Mapping[str, str]]) -> None:
        for (one, first), (other, second) in itertools.combinations(by_split.items(), 2):
            if pairs := {(first[key], second[key]) for key in first.keys() & second.keys()}:
                files = some_of(a if a == b else f"{a} = {b}" for a, b in pairs)
                self._findings.problem(
                    f"{one} and {other} share {len(pairs)} audio files ({files}), which would flatter the "
                    "scores. Keep each in one split."
                )

    def separate_speakers(self, by_split: Mapping[str, Mapping[str, str]]) -> None:
        for (one, first), (other, second) in itertools.combinations(by_split.items(), 2):
            if names := [first[key] for key in first.keys() & second.keys()]:
                fact = f"{one} and {other} share {len(names)} speakers ({some_of(names)})"
                if self._reading.allow_shared_speakers:
                    self._findings.caveat(f"{fact}, so scores may be better than for new people")
                else:
                    self._findings.problem(
                        f"{fact}, which would flatter the scores. Keep each in one split. {NAMES_ADVICE}"
                    )

    def finish(self) -> None:
        self._findings.stop_if_any(self._reading.exclude, self._reading.out / "problems.txt")


def describe_speech(utterances: Sequence[Utterance]) -> str:
    hours = sum(utterance.seconds for utterance in utterances) / 3600
    return f"{len(utterances)} utterances, {hours:.2f} h, {len({u.speaker for u in utterances})} speakers"


def _seconds_with_voices(recordings: Sequence[Recording]) -> list[float]:
    """With at least one, two and three."""
    seconds = [0.0, 0.0, 0.0]
    for recording in recordings:
        for start, end, voices in voice_counts(recording.labelled_turns):
            for fewer in range(min(voices, len(seconds))):
                seconds[fewer] += end - start
    return seconds


def describe_recordings(recordings: Sequence[Recording], kind: str = "speakers") -> str:
    seconds, whole = sum(r.labelled_seconds for r in recordings), sum(r.seconds for r in recordings)
    size = f"{len(recordings)} recordings, {whole / 3600:.2f} h"
    if seconds < 0.995 * whole:
        size += f" ({seconds / whole:.0%} labelled)"
    turns = [turn for recording in recordings for turn in recording.labelled_turns]
    if kind == "events":
        time: Counter[str] = Counter()
        for turn in turns:
            time[turn.label] += turn.end - turn.start  # type: ignore[assignment]
        return ", ".join([size, *(f"{label} {time[label] / seconds:.1%}" for label in sorted(time))])
    speech, overlap, _ = _seconds_with_voices(recordings)
    return f"{size}, {len(labels_of(turns))} speakers, {overlap / max(speech, 1e-9):.1%} of speech overlapped"


def describe_balance(recordings: Sequence[Recording], kind: str) -> str:
    """The classes of an overlap detector, to follow `describe_recordings`, which has those of events."""
    if kind == "events":
        return ""
    at_least = [sum(r.labelled_seconds for r in recordings), *_seconds_with_voices(recordings), 0.0]
    shares = (max(more - fewer, 0) / at_least[0] for more, fewer in itertools.pairwise(at_least))
    return "; time with 0, 1, 2 and more voices: " + ", ".join(f"{share:.0%}" for share in shares)
