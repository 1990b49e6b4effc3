"""Who speaks when in a simulated meeting: windows of real references, or draws from their statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frametk.timeline import Turn, labels_of, merge_turns


@dataclass(frozen=True)
class LogNormal:
    median_seconds: float
    sigma: float

    def draw(self, rng: np.random.Generator) -> float:
        # The tails are cut, since real turns and gaps are not as extreme as the fitted curve.
        return float(self.median_seconds * np.exp(self.sigma * np.clip(rng.normal(), -2, 2)))


# Fitted to the word-level references of AMI's 136 training meetings (AMI Consortium, CC BY 4.0).
TURN = LogNormal(2.92, 1.27)
PAUSE = LogNormal(1.79, 0.72)  # before the same speaker goes on
GAP = LogNormal(0.57, 1.26)  # before another takes over
INTERRUPTION = LogNormal(0.58, 1.25)  # by how much the next speaker comes early
BACKCHANNEL = LogNormal(0.55, 0.84)
HOLD_SHARE, INTERRUPTION_SHARE = 0.20, 0.35
SECONDS_PER_BACKCHANNEL = 10.3
# Not fitted: they make many short silences, of which meetings have few.
PHRASE, HESITATION, _SHORTEST_PHRASE_SECONDS = LogNormal(2.0, 0.8), LogNormal(0.65, 0.4), 0.1


def crop(turns: Sequence[Turn], start: float, seconds: float) -> list[Turn]:
    """The turns within a window, timed from its start."""
    shifted = (Turn(max(t.start - start, 0.0), min(t.end - start, seconds), t.label) for t in turns)
    return merge_turns(shifted)


def draw_turns(
    rng: np.random.Generator, seconds: float, speakers: int, liveliness: float = 1.0
) -> list[Turn]:
    """Turn-taking like AMI's. More `liveliness` shortens the silences and adds talk over others."""
    talkativeness = rng.dirichlet(np.full(speakers, 3.0))

    def other_than(speaker: int) -> int:
        weights = np.where(np.arange(speakers) == speaker, 0, talkativeness)
        return int(rng.choice(speakers, p=weights / weights.sum()))

    turns, speaker, start = [], int(rng.integers(speakers)), GAP.draw(rng)
    while start < seconds:
        length = TURN.draw(rng)
        end = start + length
        turns.append(Turn(start, end, str(speaker)))
        for _ in range(rng.poisson(liveliness * length / SECONDS_PER_BACKCHANNEL) if speakers > 1 else 0):
            remark = min(liveliness * BACKCHANNEL.draw(rng), length)
            onset = rng.uniform(start, max(start, end - remark))
            turns.append(Turn(onset, onset + remark, str(other_than(speaker))))
        transition = rng.random()
        if speakers == 1 or transition < HOLD_SHARE:
            start = end + PAUSE.draw(rng) / liveliness
            continue
        speaker = other_than(speaker)
        if transition < HOLD_SHARE + INTERRUPTION_SHARE:
            start = end - min(liveliness * INTERRUPTION.draw(rng), 0.8 * length)
        else:
            start = end + GAP.draw(rng) / liveliness
    return crop(turns, 0.0, seconds)


def with_pauses(rng: np.random.Generator, turns: Sequence[Turn]) -> list[Turn]:
    """One person's turns, broken into phrases, as people talk on the telephone."""
    phrases = []
    for start, end, label in turns:
        while start < end - _SHORTEST_PHRASE_SECONDS:
            phrases.append(Turn(start, min(round(start + PHRASE.draw(rng), 3), end), label))
            start = round(phrases[-1].end + HESITATION.draw(rng), 3)
    return phrases or list(turns)


def window_of_reference(
    rng: np.random.Generator, references: Sequence[Sequence[Turn]], seconds: float, max_speakers: int
) -> list[Turn]:
    """A random window of a random reference, without the least active speakers past `max_speakers`."""
    reference = references[int(rng.integers(len(references)))]
    last = max(turn.end for turn in reference)
    turns = crop(reference, rng.uniform(0, max(0.0, last - seconds)), seconds)
    by_activity = sorted(
        labels_of(turns), key=lambda label: -sum(t.end - t.start for t in turns if t.label == label)
    )
    return [turn for turn in turns if turn.label in by_activity[:max_speakers]]
