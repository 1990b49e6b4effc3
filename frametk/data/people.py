"""Telling the names of people, who may be in several recordings, from names that are local to one."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from frametk.data.corpus import Reading, Recording
from frametk.data.findings import some_of
from frametk.formats.text import name_key
from frametk.timeline import labels_of

_ROLES = (
    "interviewer|interviewee|participant|subject|moderator|host|guest|agent|customer|client|caller|operator|"
    "doctor|patient|therapist|teacher|student|child|adult|mother|father|male|female|man|woman|left|right"
)
# A, 1, spk00, SPEAKER_01, Interviewer, female2 and the like.
_PLACEHOLDER = re.compile(
    rf"[a-z]|0?\d|[sp]_?\d\d?|(speaker|spkr?|sp|talker|voice|person|说话人|{_ROLES})([\W_]*\d{{1,3}}|[\W_]*[a-z])?"
)
_NOBODY = re.compile(r"unk(nown)?[\W_]*\d*|other|\?+")
_SHORTEST_NAME = 3  # `a` and `A` may be two speakers


def _relabelled(recording: Recording, names: Mapping[str, str]) -> Recording:
    turns = [
        turn._replace(label=names[turn.label]) if turn.label in names else turn for turn in recording.turns
    ]
    return replace(recording, turns=turns)


def with_local_names(recording: Recording, names: set[str] | None = None) -> Recording:
    """Speaker `A` as `A@<recording>`, so that nothing takes two recordings' `A` for one person."""
    local = [label for label in labels_of(recording.turns) if names is None or name_key(label) in names]
    return _relabelled(recording, {label: f"{label}@{recording.id}" for label in local})


def people_of(recording: Recording) -> dict[str, str]:
    """The speakers who could be in other recordings too, by what all spellings of their name share."""
    labels = labels_of(recording.turns)
    return {name_key(label): label for label in labels if not label.endswith(f"@{recording.id}")}


def _spelled_alike(recordings: Sequence[Recording], reading: Reading) -> list[Recording]:
    usual: dict[str, str] = {}
    changes = {}
    for label, _ in Counter(turn.label for r in recordings for turn in r.turns).most_common():
        if len(label) >= _SHORTEST_NAME and usual.setdefault(name_key(label), label) != label:
            changes[label] = usual[name_key(label)]
    if changes:
        respelled = some_of(f"'{old}' as '{new}'" for old, new in changes.items())
        reading.findings.notes.append(f"speakers read under their usual spelling: {respelled}")
    return [_relabelled(recording, changes) for recording in recordings]


def name_speakers(recordings: Sequence[Recording], reading: Reading) -> list[Recording]:
    """One spelling for each person, and local names made distinct, as `corpus.speaker_names` says."""
    recordings = _spelled_alike(recordings, reading)
    if reading.speaker_names == "global":
        return recordings
    if reading.speaker_names == "local":
        return [with_local_names(recording) for recording in recordings]
    seen_in = Counter(key for recording in recordings for key in people_of(recording))
    local = set(filter(_PLACEHOLDER.fullmatch, seen_in))
    # Numbering that starts again in each recording puts the first name in most of them. P01 to P40 do not.
    if 2 * max((seen_in[key] for key in local), default=0) < len(recordings):
        local = set()
    local |= set(filter(_NOBODY.fullmatch, seen_in))
    if local:
        reading.findings.notes.append(
            f"names taken as local to each recording, so nobody behind them is checked across splits: "
            f"{some_of(local)} (see corpus.speaker_names)"
        )
    return [with_local_names(recording, local) for recording in recordings]
