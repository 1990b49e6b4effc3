"""Which labels the tiers of Praat, ELAN and forced aligners hold, and which tiers hold given labels."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from frametk.errors import UserError
from frametk.formats.text import Kind, MissingTier, composed
from frametk.timeline import Turn, labels_of, merge_turns

EVENTS_TIER = "events"  # the only tier of a written file whose events never overlap

_SPEAKER_TIER = re.compile(r"speakers?|spk|diari[sz]ation|说话人", re.IGNORECASE)
_COMMENT_TIER = re.compile(r"(comment|note|remark)s?", re.IGNORECASE)
_TRANSCRIPT_TIER = re.compile(
    r"(word|text|transcri|phone|syllable|ortho|utterance|sentence|comment|文本|内容)|notes?$", re.IGNORECASE
)
# The Montreal Forced Aligner writes `Ana - words`, and ELAN's convention is `words@Ana`.
_ALIGNED = re.compile(r"(?P<speaker>.+?) ?[-_ ] ?(?P<level>words|phones)")
_DEPENDENT = re.compile(r"(?P<level>[^@]+)@(?P<speaker>.+)")
_PAUSE = re.compile(r"[<\[(]?((?i:silent|silence|pause)|sil|sp|p:)[>\])]?")
_NAME = re.compile(r"[\w-]{1,20}( [\w-]{1,20})?")
_TIERS_SHOWN = 20


@dataclass
class Tier:
    name: str
    place: str
    texts: list[Turn] = field(default_factory=list)  # the intervals or points that are not empty
    has_intervals: bool = True
    # Only ELAN states these.
    parent: str = ""
    participant: str = ""
    has_times: bool = True

    @property
    def is_label(self) -> bool:
        """Whether it is named after its text, as frametk's tier for a speaker or a class is."""
        name = self.name.rstrip("+")
        return any(turn.label.rstrip("+") == name for turn in self.texts)

    @property
    def parts(self) -> tuple[str, str]:
        """The speaker and the level, such as `words`, of which a plain name states only the first."""
        match = _ALIGNED.fullmatch(self.name) or _DEPENDENT.fullmatch(self.name)
        return (match["speaker"], match["level"]) if match and not self.is_label else (self.name, "")


def _listed(tiers: Sequence[Tier]) -> str:
    return ", ".join(f"'{tier.name}'" for tier in tiers[:_TIERS_SHOWN]) + ", ..." * (
        len(tiers) > _TIERS_SHOWN
    )


def _unclear(path: Path, tiers: Sequence[Tier], reason: str) -> UserError:
    return UserError(
        f"{path} has the tiers {_listed(tiers)}, {reason}. Choose with --tier NAME, or corpus.tier in a recipe."
    )


def _chosen(path: Path, tiers: Sequence[Tier], choice: str) -> list[Tier]:
    chosen: dict[int, Tier] = {}
    choice = composed(choice)
    for name in [choice] if any(tier.name == choice for tier in tiers) else map(str.strip, choice.split(",")):
        found = {id(t): t for t in tiers if name in (t.name, t.parts[1]) or fnmatchcase(t.name, name)}
        if not found:
            raise MissingTier(f"{path} has no tier '{name}'. Its tiers are {_listed(tiers)}.")
        chosen |= found
    return list(chosen.values())


def _are_nested(tiers: Sequence[Tier]) -> bool:
    """Whether most of some tier lies within another's intervals, as phones lie within words."""
    inside, reach, owner = Counter[int](), 0.0, -1
    spans = ((start, -end, number) for number, tier in enumerate(tiers) for start, end, _ in tier.texts)
    for _, minus_end, number in sorted(spans):
        if -minus_end > reach:
            reach, owner = -minus_end, number
        elif number != owner:
            inside[number] += 1
    return any(2 * count > len(tiers[number].texts) for number, count in inside.items())


def _event_tiers(path: Path, tiers: Sequence[Tier]) -> Sequence[Tier]:
    """Further tiers may hold events that overlap, but other levels of the same sounds are no more classes."""
    are_plain = len(tiers) < 2 or all(tier.is_label for tier in tiers)
    if not are_plain and (any(_TRANSCRIPT_TIER.match(tier.name) for tier in tiers) or _are_nested(tiers)):
        raise _unclear(path, tiers, "which seem to describe the same sounds in different ways")
    return tiers


def _lists_speakers(tier: Tier) -> bool:
    """Whether the tier's texts are speakers' names. Those come again, where a transcript's lines do not."""
    if not _SPEAKER_TIER.fullmatch(tier.name):
        return False
    names = [name for name in labels_of(tier.texts) if not _PAUSE.fullmatch(name)]
    spoken = sum(not _PAUSE.fullmatch(turn.label) for turn in tier.texts)
    return len(names) < 0.8 * spoken or (len(names) <= 8 and all(map(_NAME.fullmatch, names)))


def _speaker_tiers(path: Path, tiers: Sequence[Tier]) -> Sequence[Tier]:
    """Without the tiers that only say more about another's speech."""
    telling = [tier for tier in tiers if tier.is_label or not _TRANSCRIPT_TIER.match(tier.name)]
    if len(telling) == 1 and _lists_speakers(telling[0]):
        return telling
    names = {tier.name for tier in tiers}
    own = [
        tier
        for tier in tiers
        if not (tier.parent or (tier.parts[1] and tier.parts[0] in names))
        and (tier.is_label or not _COMMENT_TIER.fullmatch(tier.name))
    ]
    people = [tier.participant for tier in own if tier.participant and not tier.parts[1]]
    has_levels = any(_TRANSCRIPT_TIER.match(t.name) and not (t.is_label or t.parts[1]) for t in own)
    if (tiers and not own) or (len(own) > 1 and has_levels) or len(set(people)) < len(people):
        raise _unclear(path, tiers, "which do not seem to be a speaker each")
    return own


def _speaker_turns(tiers: Sequence[Tier], not_speech: re.Pattern[str] | None) -> Iterator[Turn]:
    if len(tiers) == 1 and tiers[0].name == EVENTS_TIER:
        yield from tiers[0].texts
    elif len(tiers) == 1 and _lists_speakers(tiers[0]):
        yield from (turn for turn in tiers[0].texts if not _PAUSE.fullmatch(turn.label))
    else:
        of_levels: list[Turn] = []
        for tier in tiers:
            if not tier.name:
                raise UserError(f"{tier.place}: this tier has no name. Name it after its speaker.")
            speaker, level = tier.parts
            turns = (
                Turn(start, end, speaker)
                for start, end, text in tier.texts
                if text == speaker
                or not (_PAUSE.fullmatch(text) or (not_speech and not_speech.fullmatch(text)))
            )
            if level:
                of_levels += turns
            else:
                yield from turns
        yield from merge_turns(of_levels)


def labels_in(
    path: Path,
    tiers: Sequence[Tier],
    kind: Kind | None,
    choice: str | None = None,
    not_speech: re.Pattern[str] | None = None,
) -> list[Turn]:
    """Speakers are the tiers' names, and events their texts. Without a `kind`, both must give the same.

    `not_speech` matches further texts with which a corpus marks pauses and noises on a speaker's tier.
    """
    if kind is None:
        try:
            events, speakers = (sorted(labels_in(path, tiers, each)) for each in ("events", "speakers"))
            if events == speakers:
                return events
        except UserError:
            pass
        raise UserError(
            f"In {path}, the labels could be the tiers' names ({_listed(tiers)}) or the intervals' texts. "
            "Add --kind speakers for the names, or --kind events or --tier NAME for the texts."
        )
    tiers = _chosen(path, tiers, choice) if choice else tiers
    tiers = [t for t in tiers if (t.texts or not t.has_times) and (t.has_intervals or kind == "events")]
    if not choice:
        tiers = _event_tiers(path, tiers) if kind == "events" else _speaker_tiers(path, tiers)
    for tier in tiers:
        if not tier.has_times:
            raise UserError(
                f"{tier.place}: some of its annotations have no times of their own. Align them in ELAN, or "
                "choose another tier with --tier NAME, or corpus.tier in a recipe."
            )
    if kind == "events":
        return [turn for tier in tiers for turn in tier.texts]
    return list(_speaker_turns(tiers, not_speech))


def tiers_for(turns: Iterable[Turn], kind: Kind) -> dict[str, list[Turn]]:
    """One tier if events never overlap. Otherwise one for each label, and more where it overlaps itself."""
    turns = merge_turns(turns) if kind == "speakers" else sorted(t for t in turns if t.end > t.start)
    if not turns:  # Praat needs a tier to open the file for editing
        return {kind: []}
    if kind == "events" and all(a.end <= b.start for a, b in itertools.pairwise(turns)):
        return {EVENTS_TIER: turns}
    labels = {turn.label for turn in turns}
    tiers: dict[str, list[Turn]] = {}
    for turn in sorted(turns, key=lambda turn: turn.label):
        name = turn.label
        while (name in tiers and tiers[name][-1].end > turn.start) or (name != turn.label and name in labels):
            name += "+"
        tiers.setdefault(name, []).append(turn)
    return tiers
