"""Stage 2: each utterance decoded once, without its pauses, in train/, dev/ and test/.

With `voices.keep_pauses`, each of those has the pauses in pauses/, for the simulator.

For diarization, held_out/ has training speakers whom the embedder and the overlap detector never hear. SOND
trains on them, and so sees those two models make the errors that they will make on new people. For
identification, known_dev/ and known_test/ have the last utterances of the training speakers.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from frametk.audio import as_int16, read_audio, wav_writer
from frametk.data.checks import describe_speech
from frametk.data.corpus import Utterance
from frametk.data.lists import read_utterances, write_utterances
from frametk.data.pauses import speech_and_pauses
from frametk.data.trials import read_trials
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import write_json
from frametk.progress import say
from frametk.simulation.settings import Voices

Sets = dict[str, list[Utterance]]
_LONGEST_PIECE_SECONDS = 120.0
_FEWEST_HELD_OUT = 4  # fewer make meetings too alike to learn from


def _pieces(utterance: Utterance, rate: int, settings: Voices) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Speech and pauses. A long utterance is read in equal pieces, so that memory does not follow its length."""
    edges = np.linspace(
        utterance.start, utterance.end or 0, 1 + math.ceil(utterance.seconds / _LONGEST_PIECE_SECONDS)
    )
    for start, end in itertools.pairwise(edges.tolist()):
        speech, pauses = speech_and_pauses(
            read_audio(utterance.audio, rate, start, end),
            rate,
            settings.trim_below_db,
            settings.longest_pause_seconds,
            settings.least_voicing,
        )
        peak = np.abs(speech).max(initial=1.0)
        yield speech / peak, pauses / peak


def _trim(
    rate: int, settings: Voices, folders: list[Path], numbered: tuple[int, Utterance]
) -> list[Utterance | None]:
    """The speech goes to the first folder, and the pauses to the second if there is one."""
    number, utterance = numbered
    paths = [folder / "audio" / f"{number // 1000}" / f"{number}.wav" for folder in folders]
    samples = [0] * len(paths)
    with ExitStack() as files:
        writers = [files.enter_context(wav_writer(path, rate)) for path in paths]
        for piece in _pieces(utterance, rate, settings):
            for kind, write in enumerate(writers):
                write(as_int16(piece[kind]))
                samples[kind] += len(piece[kind])
    for path in (path for path, count in zip(paths, samples, strict=True) if not count):
        path.unlink()
    return [
        Utterance(utterance.id, utterance.speaker, path, 0.0, count / rate) if count else None
        for path, count in zip(paths, samples, strict=True)
    ]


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


def _without_short_voices(utterances: list[Utterance], shortest_seconds: float) -> list[Utterance]:
    """An embedder knows somebody with one short clip by its words and its microphone, and not by their voice."""
    seconds = defaultdict[str, float](float)
    for utterance in utterances:
        seconds[utterance.speaker] += utterance.seconds
    return [utterance for utterance in utterances if seconds[utterance.speaker] >= shortest_seconds]


def _write(job: Job, sets: Sets) -> None:
    shortest = job.config.voices.shortest_seconds
    sets["train"] = _without_short_voices(sets["train"], shortest)
    if len(_speakers(sets["train"])) < 2:
        raise UserError(
            "Training needs the speech of at least two speakers. Add some, in corpus.extra_speech"
            + f", or lower voices.shortest_seconds from {shortest:g}" * bool(shortest)
            + "."
        )
    _hold_out_speakers(sets, job.config.voices.held_out_share, job.config.corpus.split_seed)
    for name, utterances in ((name, own) for name, own in sets.items() if own):
        folders = [job.out / name, *[job.out / name / "pauses"] * job.config.voices.keep_pauses]
        trim = functools.partial(_trim, job.config.frontend.sample_rate, job.config.voices, folders)
        written = job.map(trim, list(enumerate(utterances)), f"Trimming {name}")
        trimmed, *pauses = (list(filter(None, own)) for own in zip(*written, strict=True))
        if not trimmed:
            raise UserError(
                f"All the {name} utterances are silent, first {utterances[0].audio}. Check the audio."
            )
        for folder, listed in zip(folders, [trimmed, *pauses], strict=True):
            write_utterances(folder, listed)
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
