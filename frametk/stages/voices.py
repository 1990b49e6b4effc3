"""Stage 2: each utterance decoded once, without its pauses, in train/, held_out/, dev/ and test/.

The held-out voices are training speakers whom the embedder and the overlap detector never hear. SOND
trains on them, and so sees those two models make the errors that they will make on new people.
"""

import functools
from pathlib import Path

import numpy as np

from frametk.audio import read_audio, write_audio
from frametk.data.checks import describe_speech
from frametk.data.corpus import SPLITS, Utterance
from frametk.data.lists import read_utterances, write_utterances
from frametk.data.pauses import trim_pauses
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.progress import parallel_map, say

_FEWEST_HELD_OUT = 4  # fewer make meetings too alike to learn from


def _trim(job: Job, folder: Path, numbered: tuple[int, Utterance]) -> Utterance | None:
    number, utterance = numbered
    rate, settings = job.config.frontend.sample_rate, job.config.voices
    assert settings
    samples = read_audio(utterance.audio, rate, utterance.start, utterance.end)
    speech = trim_pauses(samples, rate, settings.trim_below_db, settings.longest_pause_seconds)
    if not len(speech):
        return None
    path = folder / "audio" / f"{number // 1000}" / f"{number}.wav"
    write_audio(path, speech / max(1.0, np.abs(speech).max()), rate)
    return Utterance(utterance.id, utterance.speaker, path, 0.0, len(speech) / rate)


def run(job: Job) -> None:
    assert job.config.voices
    listed = job.inputs["prepare"] / "speech"
    sets = {split: read_utterances(listed / split) for split in SPLITS if (listed / split).is_dir()}
    speakers = sorted({utterance.speaker for utterance in sets.get("train", [])})
    if len(speakers) < 2:
        raise UserError(
            "Training needs the speech of at least two speakers. Add some, in corpus.extra_speech."
        )
    if (count := round(job.config.voices.held_out_share * len(speakers))) >= _FEWEST_HELD_OUT:
        held_out = set(
            np.random.default_rng(job.config.corpus.split_seed).choice(speakers, count, replace=False)
        )
        sets["held_out"] = [utterance for utterance in sets["train"] if utterance.speaker in held_out]
        sets["train"] = [utterance for utterance in sets["train"] if utterance.speaker not in held_out]

    for name, utterances in sets.items():
        trim = functools.partial(_trim, job, job.out / name)
        trimmed = list(
            filter(None, parallel_map(trim, list(enumerate(utterances)), job.jobs, f"Trimming {name}"))
        )
        if not trimmed:
            raise UserError(
                f"All the {name} utterances are silent, first {utterances[0].audio}. Check the audio."
            )
        write_utterances(job.out / name, trimmed)
        say(
            f"  {name}: {describe_speech(trimmed)}; {len(utterances) - len(trimmed)} silent utterances left out"
        )
