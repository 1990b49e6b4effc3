"""Single-speaker speech cut from labelled meetings, for the embedder and the simulator."""

from collections.abc import Sequence

from frametk.data.corpus import Recording, Utterance
from frametk.formats.text import as_field
from frametk.timeline import clip_turns, merge_turns, spans_with_voices

_SHORTEST_SECONDS = 0.5


def solo_speech(recordings: Sequence[Recording]) -> list[Utterance]:
    """Where the labels say that one person speaks alone."""
    utterances: list[Utterance] = []
    for recording in recordings:
        turns = merge_turns(recording.labelled_turns)
        for start, end, label in clip_turns(turns, spans_with_voices(turns, 1, 1)):
            if end - start >= _SHORTEST_SECONDS:
                speaker = as_field(label)
                name = f"{speaker}-{len(utterances):07}"
                utterances.append(Utterance(name, speaker, recording.audio, start, end))
    return utterances
