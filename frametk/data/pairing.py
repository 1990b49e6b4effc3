"""Pairing recordings with the label files and UEMs that describe them."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from frametk.audio import audio_info, is_audio
from frametk.data.corpus import Reading, Recording
from frametk.data.findings import some_of
from frametk.data.frame_arrays import read_frame_array
from frametk.errors import UserError
from frametk.formats.annotations import are_alike, is_annotation, read_annotation_file, transcripts_last
from frametk.formats.event_json import is_transcript
from frametk.formats.rttm import described_id
from frametk.formats.text import composed, name_key
from frametk.formats.uem import is_uem, read_uem
from frametk.timeline import Span, Turn, merge_spans

Content = TypeVar("Content")


@dataclass
class Entry:
    """An audio file, and what has been found out about it."""

    id: str
    audio: Path
    split: str | None = None
    turns: Sequence[Turn] | None = None
    labelled_by: Path | None = None
    regions: list[Span] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.id = composed(self.id)

    @property
    def recording(self) -> Recording:
        return Recording(self.id, self.audio, self.turns or [], regions=merge_spans(self.regions) or None)


def in_use(entries: Sequence[Entry]) -> list[Entry]:
    """Where there are splits, audio outside them is not."""
    return [entry for entry in entries if entry.split] or list(entries)


def _loosely(name: str) -> str:
    """Labels often name a recording in another case, or with its folder and extension."""
    file = Path(PureWindowsPath(name).name)
    return name_key(file.stem if is_audio(file) else file.name)


def _sample_rates(entries: Sequence[Entry]) -> set[int]:
    return {audio_info(entry.audio).sample_rate for entry in entries}


class Pairing:
    """A split's label file speaks only of that split's audio, and draws in audio that is in no split."""

    def __init__(
        self,
        entries: Sequence[Entry],
        reading: Reading,
        split_of: Callable[[Path], str | None] = lambda _: None,
    ) -> None:
        self._entries, self._reading, self._split_of = entries, reading, split_of
        self._findings = reading.findings
        self._excluded = set(map(_loosely, reading.exclude))
        self._by_name: dict[str, list[Entry]] = {}
        self._by_place: dict[tuple[Path, str], list[Entry]] = {}
        for entry in entries:
            self._by_name.setdefault(_loosely(entry.id), []).append(entry)
            self._by_place.setdefault((entry.audio.parent, entry.id), []).append(entry)
        self._old_names: dict[str, list[Entry]] = {}
        self._unread: list[Path] = []

    def _named(self, name: str, file: Path) -> list[Entry]:
        split = self._split_of(file)
        # Without this, a corpus of folders that each hold audio.wav would be searched once for each.
        beside = [e for e in self._by_place.get((file.parent, name), []) if split in (None, e.split)]
        near = beside or self._by_name.get(_loosely(name), [])
        if split:
            near = [e for e in near if e.split == split] or [e for e in near if e.split is None]
        near = [entry for entry in near if entry.id == name] or near
        return [entry for entry in near if entry.audio.parent == file.parent] or near

    def _owners(
        self, file: Path, contents: Mapping[str, Content]
    ) -> Iterator[tuple[str, list[Entry], Content]]:
        """Each recording that a file describes, with its entries. These are empty if it has no audio."""
        for name, content in contents.items():
            if _loosely(name) in self._excluded:
                continue
            owners = self._named(name, file)
            # An RTTM keeps the old name inside when it is renamed along with its audio, and so does a UEM.
            if not owners and len(contents) == 1:
                owners = self._named(described_id(file), file)
                self._old_names.setdefault(name, []).extend(owners)
            owners = owners or (self._old_names.get(name, []) if is_uem(file) else [])
            if len({(owner.split, owner.id) for owner in owners}) > 1:
                self._findings.problem(
                    f"{file} could describe {owners[0].audio} or {owners[1].audio}. Rename one of them.", name
                )
            yield name, owners, content

    @functools.cached_property
    def _all_sample_rates(self) -> set[int]:
        return _sample_rates(self._entries)

    def _sample_rate(self, file: Path) -> int | None:
        if self._reading.time_unit != "samples":
            return None
        rates = _sample_rates(self._named(described_id(file), file)) or self._all_sample_rates
        if len(rates) > 1:
            raise UserError(f"The audio of {file} has several sample rates. Give its labels in seconds.")
        return min(rates, default=None)

    def _read_labels(self, file: Path) -> dict[str, list[Turn]]:
        reading = self._reading
        try:
            if not is_annotation(file, reading.encoding):
                return {}
            if is_transcript(file, reading.encoding) and all(
                entry.turns is not None for entry in self._named(described_id(file), file)
            ):
                return {}
            found = read_annotation_file(
                file,
                reading.kind,
                reading.encoding,
                reading.time_unit,
                self._sample_rate(file),
                reading.not_speech,
                reading.tier,
            )
        except UserError as error:
            self._unread.append(file)
            self._findings.problem(str(error), *(entry.id for entry in self._named(described_id(file), file)))
            return {}
        return found or {described_id(file): []}

    def add_labels(self, file: Path, labels: Mapping[str, Sequence[Turn]]) -> None:
        lonely = []
        for name, owners, turns in self._owners(file, labels):
            lonely += [name] if turns and not owners else []
            for owner in owners:
                if owner.turns is None:
                    owner.turns, owner.labelled_by = turns, file
                    owner.split = owner.split or self._split_of(file)
                elif not are_alike(owner.turns, turns):
                    self._findings.problem(
                        f"{owner.labelled_by} and {file} both describe the recording '{owner.id}', and they "
                        "differ. Remove or rename one of them.",
                        owner.id,
                    )
        if lonely:
            message = f"{file} has labels without audio: {some_of(lonely)}. Give each pair one name."
            self._findings.problem(message, *lonely)

    def add_files(self, files: Sequence[Path]) -> None:
        """Takes what is labels or a UEM among any files."""
        files = [file for file in files if _loosely(described_id(file)) not in self._excluded]
        frontend, entries = self._reading.frontend, in_use(self._entries)
        if frontend and all(entry.audio.with_suffix(".npy").is_file() for entry in entries):
            for entry in entries:
                array = entry.audio.with_suffix(".npy")
                entry.turns, entry.labelled_by = [], array
                with self._findings.collecting(entry.id):
                    entry.turns = read_frame_array(array, entry.audio, frontend, self._reading.encoding)
        else:
            for file in transcripts_last(files):
                self.add_labels(file, {} if is_uem(file) else self._read_labels(file))

        lonely: dict[str, Path] = {}
        for file in filter(is_uem, files):
            with self._findings.collecting():
                if not (listed := read_uem(file, self._reading.encoding)):
                    raise UserError(
                        f"{file} lists no regions. Write the labelled stretches in it, or remove it."
                    )
                for name, owners, regions in self._owners(file, listed):
                    lonely |= {} if owners else {name: file}
                    for owner in owners:
                        owner.regions += regions
                        if not regions:
                            self._findings.problem(f"{file} gives '{name}' a region of no length.", owner.id)
        # One UEM may serve a larger corpus, but a mistyped name would leave unlabelled audio in use.
        if lonely and not all(entry.regions for entry in in_use(self._entries)):
            self._findings.problem(
                f"{min(lonely.values())} has regions without audio: {some_of(lonely)}. Give each pair one name.",
                *lonely,
            )

    def _check_authors(self, entries: Sequence[Entry]) -> None:
        """Scores against a model's own output measure only how well it agrees with itself."""
        is_models = self._reading.model_labels.holds
        found = [e for e in entries if e.labelled_by and is_models(e.labelled_by, e.turns or [])]
        names = [entry.id for entry in found]
        if found and self._reading.allow_model_labels:
            self._findings.caveat(
                f"{len(found)} recording(s) are model-labelled ({some_of(names)}): their labels are frametk's "
                "unedited output, so training on them learns its errors, and scores on them hide those"
            )
        elif found:
            self._findings.problem(
                f"The labels of {len(found)} recording(s) are frametk's own output, unedited, so they are no "
                f"reference: {some_of(entry.labelled_by for entry in found)}. Correct them, or accept "
                "model-labelled data with corpus.allow_model_labels=true.",
                *names,
            )

    def require_labels(self, entries: Sequence[Entry], folder: Path) -> None:
        """Each entry needs labels, and not a model's."""
        self._check_authors(entries)
        # A file that could not be read is reported already, and may be what is missing here.
        explained = [self._named(described_id(file), file) for file in self._unread]
        if not all(explained):
            return
        known = {entry.id for owners in explained for entry in owners}
        if names := [entry.id for entry in entries if entry.turns is None and entry.id not in known]:
            self._findings.problem(
                f"{folder} has audio without labels: {some_of(names)}. Give each pair one name; "
                "an empty label file says that nothing happens.",
                *names,
            )


def paired(
    entries: Sequence[Entry], files: Sequence[Path], folder: Path, reading: Reading
) -> list[Recording]:
    """For a corpus script: the entries, with their labels and regions from among the files."""
    entries = [entry for entry in entries if entry.id not in reading.exclude]
    pairing = Pairing(entries, reading)
    pairing.add_files(files)
    pairing.require_labels(entries, folder)
    return [entry.recording for entry in entries]
