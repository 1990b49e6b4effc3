"""Stage 2: each utterance decoded once, without its pauses, in train/, dev/ and test/.

For diarization, held_out/ has training speakers whom the embedder and the overlap detector never hear. SOND
trains on them, and so sees those two models make the errors that they will make on new people. For
identification, known_dev/ and known_test/ have the last utterances of the training speakers.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from frametk.audio import as_int16, read_audio, wav_writer
from frametk.data.checks import describe_speech
from frametk.data.corpus import Utterance
from frametk.data.lists import read_utterances, write_utterances
from frametk.data.pauses import trim_pauses
from frametk.data.trials import read_trials
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import write_json
from frametk.progress import say
from frametk.simulation.settings import Voices

Sets = dict[str, list[Utterance]]
_LONGEST_PIECE_SECONDS = 120.0
_FEWEST_HELD_OUT = 4  # fewer make meetings too alike to learn from


def _speech_pieces(utterance: Utterance, rate: int, settings: Voices) -> Iterator[np.ndarray]:
    """A long utterance is read and trimmed in equal pieces, so that memory does not follow its length."""
    edges = np.linspace(
        utterance.start, utterance.end or 0, 1 + math.ceil(utterance.seconds / _LONGEST_PIECE_SECONDS)
    )
    for start, end in itertools.pairwise(edges.tolist()):
        samples = read_audio(utterance.audio, rate, start, end)
        speech = trim_pauses(samples, rate, settings.trim_below_db, settings.longest_pause_seconds)
        yield speech / np.abs(speech).max(initial=1.0)


def _trim(rate: int, settings: Voices, folder: Path, numbered: tuple[int, Utterance]) -> Utterance | None:
    number, utterance = numbered
    path = folder / "audio" / f"{number // 1000}" / f"{number}.wav"
    samples = 0
    with wav_writer(path, rate) as write:
        for speech in _speech_pieces(utterance, rate, settings):
            write(as_int16(speech))
            samples += len(speech)
    if samples:
        return Utterance(utterance.id, utterance.speaker, path, 0.0, samples / rate)
    path.unlink()
    return None


def _move(sets: Sets, chosen: Callable[[Utterance], bool], source: str, target: str) -> None:
    sets[target] += filter(chosen, sets[source])
    sets[source] = list(itertools.filterfalse(chosen, sets[source]))


def _speakers(utterances: list[Utterance]) -> list[str]:
    return sorted({utterance.speaker for utterance in utterances})


def _hold_out_speakers(sets: Sets, share: float, seed: int) -> None:
    speakers = _speakers(sets["train"])
    if (count := round(share * len(speakers))) >= _FEWEST_HELD_OUT:
        held_out = set(np.random.default_rng(seed).choice(speakers, count, replace=False))
        _move(sets, lambda utterance: utterance.speaker in held_out, "train", "held_out")


def _hold_out_utterances(sets: Sets, dev_share: float, test_share: float) -> None:
    """In order, not at random: neighbouring utterances are the most alike. One always stays in train."""
    # The corpus may have those sets already.
    dev_share, test_share = dev_share * (not sets["known_dev"]), test_share * (not sets["known_test"])
    by_speaker = defaultdict(list)
    for utterance in sets.pop("train"):
        by_speaker[utterance.speaker].append(utterance)
    for own in by_speaker.values():
        test_start = max(1, len(own) - int(test_share * len(own) + 0.5))
        dev_start = max(1, test_start - int(dev_share * len(own) + 0.5))
        sets["train"] += own[:dev_start]
        sets["known_dev"] += own[dev_start:test_start]
        sets["known_test"] += own[test_start:]


def _keep_trial_speakers_unseen(job: Job, sets: Sets, path: Path) -> None:
    utterances = [utterance for listed in sets.values() for utterance in listed]
    trials = read_trials(path, utterances, job.config.corpus.encoding)
    tried = {name for trial in trials for name in (trial.first, trial.second)}
    speakers = {utterance.speaker for utterance in utterances if utterance.id in tried}
    _move(sets, lambda utterance: utterance.speaker not in speakers, "test", "train")
    for split in ("train", "dev", "known_dev", "known_test"):
        _move(sets, lambda utterance: utterance.speaker in speakers, split, "test")
    write_json(job.out / "trials.json", trials)


def _listed(job: Job) -> Sets:
    folders = sorted(job.inputs["prepare"].glob("speech/*/"))
    return defaultdict(list, {folder.name: read_utterances(folder) for folder in folders})


def _write(job: Job, sets: Sets) -> None:
    if len(_speakers(sets["train"])) < 2:
        raise UserError(
            "Training needs the speech of at least two speakers. Add some, in corpus.extra_speech."
        )
    _hold_out_speakers(sets, job.config.voices.held_out_share, job.config.corpus.split_seed)
    for name, utterances in ((name, own) for name, own in sets.items() if own):
        trim = functools.partial(_trim, job.config.frontend.sample_rate, job.config.voices, job.out / name)
        trimmed = list(filter(None, job.map(trim, list(enumerate(utterances)), f"Trimming {name}")))
        if not trimmed:
            raise UserError(
                f"All the {name} utterances are silent, first {utterances[0].audio}. Check the audio."
            )
        write_utterances(job.out / name, trimmed)
        say(
            f"  {name}: {describe_speech(trimmed)}; {len(utterances) - len(trimmed)} silent utterances left out"
        )


def for_meetings(job: Job) -> None:
    _write(job, _listed(job))


def for_recognition(job: Job) -> None:
    sets, verification, shares = _listed(job), job.config.verification, job.config.identification
    if not verification:  # nobody needs to stay unseen
        sets["train"] += sets.pop("dev", []) + sets.pop("test", [])
    elif verification.trials:
        _keep_trial_speakers_unseen(job, sets, verification.trials)
    _hold_out_utterances(sets, shares.dev_share, shares.test_share)
    _write(job, sets)
