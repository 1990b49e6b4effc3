"""What no real recording has. Scoring and training need memory for every label, so more are refused."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from frametk.errors import UserError
from frametk.formats.text import composed
from frametk.timeline import Turn

MOST_SPEAKERS = 1000
MOST_LABELS = 10_000  # which leaves room for the words of a transcript


def by_recording(entries: Iterable[tuple[str, str, Turn]]) -> dict[str, list[Turn]]:
    """Each recording's sorted turns, from a reader's (place, recording, turn). It stops at a label too many."""
    turns: defaultdict[str, list[Turn]] = defaultdict(list)
    labels: defaultdict[str, set[str]] = defaultdict(set)
    for place, recording, turn in entries:
        turns[recording].append(turn)
        (known := labels[recording]).add(turn.label)
        if len(known) > MOST_LABELS:
            raise UserError(
                f"{place}: '{recording}' has more than {MOST_LABELS:,} different speakers or labels. "
                "Check that they are not IDs or times."
            )
    joined: dict[str, list[Turn]] = {}
    for recording, own in turns.items():
        if any(composed(label) != label for label in labels[recording]):
            own = [Turn(start, end, composed(label)) for start, end, label in own]
        joined.setdefault(composed(recording), []).extend(own)
    return {recording: sorted(own) for recording, own in joined.items()}


def sorted_turns(path: Path, turns: Iterable[Turn]) -> list[Turn]:
    """The same for a file about one recording."""
    place, name = str(path), path.stem
    return next(iter(by_recording((place, name, turn) for turn in turns).values()), [])


def check_speaker_count(turns: Sequence[Turn], place: object, recording: str) -> None:
    if (count := len({turn.label for turn in turns})) > MOST_SPEAKERS:
        raise UserError(
            f"{place}: '{recording}' has {count:,} speakers, and the most is {MOST_SPEAKERS:,}. "
            "Check that the labels are speakers' names, or cut the recording into parts."
        )
