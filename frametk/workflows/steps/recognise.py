"""Stage 8 of the speaker recipe: enrol the speakers, pack the model, and run that packed model on dev and test.

Each set's folder in sets/ holds identified.json, trials.npz or both.
"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from frametk.audio import read_audio
from frametk.data.corpus import Utterance
from frametk.data.trials import Trial
from frametk.data.voices import Voice, load_voices
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.files import read_json, write_json
from frametk.models.device import choose_device
from frametk.models.threads import threads
from frametk.packing.packed import Pauses, SpeakerModel
from frametk.progress import track
from frametk.scoring.schema import Identified
from frametk.scoring.verification import ScoredTrials, all_pairs
from frametk.speaker.embedder import Embedder, NetworkEmbedder, embed_excerpts, embed_speech
from frametk.speaker.filters import inspect_filters
from frametk.speaker.gallery import Gallery
from frametk.speaker.settings import Verification
from frametk.speaker.stored import load_embedder
from frametk.speaker.voiceprint import ENOUGH_SECONDS, Strangers, profile_of

_ENROLMENT_SECONDS = 60.0  # of each speaker; more changes a profile little
_INSPECTED_VOICES = 60
_TRIALS_AT_ONCE = 50_000


def _speech(embedder: Embedder, utterance: Utterance) -> np.ndarray:
    return read_audio(utterance.audio, embedder.extractor.sample_rate)


def _enrol(embedder: Embedder, voices: Sequence[Voice]) -> Gallery:
    def spread(voice: Voice) -> Iterator[np.ndarray]:
        every = max(1, round(voice.total_samples / voice.sample_rate / _ENROLMENT_SECONDS))
        return (_speech(embedder, utterance) for utterance in voice.utterances[::every])

    profiles = {v.speaker: profile_of(embedder, spread(v)) for v in track(voices, "Enrolling", len(voices))}
    return Gallery.of(profiles, embedder.size)


def _identify(model: SpeakerModel, voices: Sequence[Voice], chunk_seconds: float, folder: Path) -> None:
    size, rows = round(chunk_seconds * model.embedder.extractor.sample_rate), []
    for voice in track(voices, f"Identifying {folder.name}", len(voices)):
        for utterance in voice.utterances:
            speech = _speech(model.embedder, utterance)
            (named,), (score,) = model.gallery.closest(embed_speech(model.embedder, speech)[None])
            chunks = [
                speech[first : first + size] for first in range(0, max(len(speech) - size, 0) + 1, size)
            ]
            guesses, _ = model.gallery.closest(embed_excerpts(model.embedder, chunks))
            rows.append(
                Identified(
                    utterance=utterance.id,
                    speaker=voice.speaker,
                    named=named,
                    score=float(score),
                    chunks=len(guesses),
                    wrong_chunks=len(guesses) - guesses.count(voice.speaker),
                )
            )
    write_json(folder / "identified.json", rows)


def _generated_trials(
    embedder: Embedder, voices: Sequence[Voice], settings: Verification
) -> ScoredTrials | None:
    """All pairs of the consecutive windows of each speaker's speech."""
    size, embeddings, speakers = round(settings.window_seconds * embedder.extractor.sample_rate), [], []
    for voice in voices[:: -(-len(voices) // settings.max_speakers)]:
        if count := min(voice.total_samples // size, settings.windows_per_speaker):
            embeddings.append(embed_excerpts(embedder, np.split(voice.read(0, count * size), count)))
            speakers += [voice.speaker] * count
    if not 1 < len(embeddings) < len(speakers):
        return None
    return all_pairs(np.concatenate(embeddings), np.array(speakers))


def _listed_trials(embedder: Embedder, voices: Sequence[Voice], trials: Sequence[Trial]) -> ScoredTrials:
    tried = {name for trial in trials for name in trial[1:]}
    utterances = [utterance for voice in voices for utterance in voice.utterances if utterance.id in tried]
    row_of = {utterance.id: row for row, utterance in enumerate(utterances)}
    if silent := sorted(tried - row_of.keys()):
        raise UserError(
            f"verification.trials names {len(silent)} silent utterances, first '{silent[0]}'. Take them out."
        )
    embeddings = np.array(
        [
            embed_speech(embedder, _speech(embedder, u))
            for u in track(utterances, "Embedding", len(utterances))
        ]
    )
    pairs = np.array([[row_of[trial.first], row_of[trial.second]] for trial in trials])
    blocks = np.split(pairs, range(_TRIALS_AT_ONCE, len(pairs), _TRIALS_AT_ONCE))
    scores = np.concatenate([embeddings[block].prod(axis=1).sum(axis=1) for block in blocks])
    speakers = np.unique([utterance.speaker for utterance in utterances], return_inverse=True)[1]
    return ScoredTrials(scores, speakers[pairs], np.array([trial.same_speaker for trial in trials]))


def _describe(job: Job, embedder: Embedder, dev: Sequence[Voice], trained_on: int) -> None:
    excerpts = [voice.read(0, 2 * voice.sample_rate) for voice in dev[:_INSPECTED_VOICES]]
    filters = inspect_filters(embedder, excerpts)
    durations = []
    for _ in range(3):
        started = time.perf_counter()
        embed_excerpts(embedder, excerpts)
        durations.append(time.perf_counter() - started)
    training = job.inputs["speaker"] / "training.json"
    is_network = isinstance(embedder, NetworkEmbedder)
    description = {
        "parameters": sum(w.numel() for w in embedder.network.parameters()) if is_network else None,  # type: ignore[attr-defined]
        "times_real_time": 2 * len(excerpts) / min(durations),
        "closed_set_speakers": trained_on,
        "filters": filters,
        "training": {"speaker": read_json(training)} if training.exists() else {},
    }
    write_json(job.out / "description.json", description)


def _recognise(job: Job) -> None:
    identification, verification = job.config.identification, job.config.verification
    trimming = job.config.voices
    assert identification and trimming
    device = choose_device(job.config.runtime.device)
    embedder = load_embedder(job.inputs["speaker"] / "model", device, trust_code=True)
    names = ("train", "dev", "test", "known_dev", "known_test")
    voices = {
        name: load_voices(job.inputs["voices"] / name, embedder.extractor.sample_rate) for name in names
    }

    # Users expect the model to know everybody in their corpus, also those who were kept out of training.
    closed_set = _enrol(embedder, voices["train"])
    everybody = closed_set | _enrol(embedder, voices["dev"] + voices["test"])
    pauses = Pauses(trimming.trim_below_db, trimming.longest_pause_seconds)
    enough = round(ENOUGH_SECONDS * embedder.extractor.sample_rate)
    unheard = voices["dev"] + (voices["known_dev"] or voices["train"])
    strangers = Strangers.measure(
        embedder, ((v.speaker, v.read(0, min(enough, v.total_samples))) for v in unheard)
    )
    SpeakerModel(embedder, everybody, pauses, strangers).save(job.out / "model")
    embedder = SpeakerModel.load(job.out / "model", device, trust_code=True).embedder

    for name in ("dev", "test"):
        folder, trials = job.out / "sets" / name, None
        if known := voices[f"known_{name}"]:
            _identify(SpeakerModel(embedder, closed_set), known, identification.chunk_seconds, folder)
        if verification and verification.trials and name == "test":
            listed = list(map(Trial._make, read_json(job.inputs["voices"] / "trials.json")))
            trials = _listed_trials(embedder, voices[name], listed)
        elif verification and voices[name]:
            trials = _generated_trials(embedder, voices[name], verification)
        if trials:
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(folder / "trials.npz", **trials._asdict())
    _describe(job, embedder, voices["known_dev"] + voices["dev"] or voices["train"], len(closed_set.names))


def run(job: Job) -> None:
    with threads(job.jobs):
        _recognise(job)
