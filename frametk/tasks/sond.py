"""Learning SOND from the outputs of the frozen embedder and overlap detector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from frametk.data.arrays import array_path, open_array, save_array
from frametk.data.corpus import Recording
from frametk.data.labels import PADDING
from frametk.data.levels import levelled
from frametk.data.powerset import power_set
from frametk.errors import UserError
from frametk.inference.diarization import Decisions, SpeakerScores
from frametk.inference.embedder import Embedder, unit
from frametk.inference.evidence import Evidence
from frametk.inference.frame_model import Classifier, Signal
from frametk.inference.profiles import cleanest_frames, profiles_from
from frametk.inference.sond import SondModel
from frametk.progress import track
from frametk.settings import Sond
from frametk.tasks.chunks import StoredSet
from frametk.timeline import labels_of
from frametk.training.loop import Batch, Task

_PROFILE_SECONDS = (2.0, 60.0)  # of speech in a training profile, drawn evenly on a log scale
_FEWER_SPEAKERS_PROBABILITY = 0.15
_MOST_DROPPED_SHARE = 0.25  # of the embedding's dimensions, so that no meeting can be learned by heart


class Meeting:
    """A recording's evidence and activity, kept on disk so that memory does not follow the corpus."""

    def __init__(
        self, source: StoredSet, recording: Recording, embedder: Embedder, osd: Classifier, folder: Path
    ) -> None:
        self.speakers, self.seconds, self.grid = labels_of(recording.turns), recording.seconds, embedder.grid
        self._path = array_path(folder, source.subset, recording.id)
        signal = Signal(levelled(source.samples(recording), source.extractor.sample_rate), source.extractor)
        evidence = Evidence.gather(signal, embedder, osd(signal), osd.grid)
        self.frames, self._size = evidence.embeddings.shape
        save_array(
            self._path, np.concatenate([evidence.embeddings, evidence.voices], axis=1).astype(np.float16)
        )
        self.activity = source.activity(recording, self.grid.centres(self.frames))
        self.clean = [cleanest_frames(self.activity, speaker) for speaker in range(len(self.speakers))]
        self.heard = [speaker for speaker, frames in enumerate(self.clean) if len(frames)]

    def evidence(self, frames: slice | np.ndarray = slice(None)) -> Evidence:
        stored = np.asarray(open_array(self._path)[frames]).astype(np.float32)
        return Evidence(stored[:, : self._size], stored[:, self._size :], self.grid, self.seconds)

    def draw_profile(self, rng: np.random.Generator, speaker: int) -> np.ndarray:
        """From a part of the speaker's clean frames, as a first pass that found only some would make it."""
        clean = self.clean[speaker]
        count = self.grid.frames_in(float(np.exp(rng.uniform(*np.log(_PROFILE_SECONDS)))))
        chosen = np.roll(clean, rng.integers(len(clean)))[:count]
        return unit(self.evidence(chosen).embeddings.mean(axis=0))


def gather_meetings(
    listed: Sequence[tuple[StoredSet, Recording]], embedder: Embedder, osd: Classifier, folder: Path
) -> list[Meeting]:
    meetings = [
        Meeting(*each, embedder, osd, folder) for each in track(listed, "Embedding meetings", len(listed))
    ]
    if not any(meeting.heard for meeting in meetings):
        raise UserError(f"Nobody speaks in the {listed[0][0].subset} meetings. Check their labels.")
    return [meeting for meeting in meetings if meeting.heard]


def frame_errors(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """DER and its parts in percent, for (frames, speakers) booleans whose columns already correspond."""
    true_count, predicted_count, right = (
        truth.sum(axis=1),
        predicted.sum(axis=1),
        (truth & predicted).sum(axis=1),
    )
    speaker_time, speech_time = max(true_count.sum(), 1), max(np.count_nonzero(true_count), 1)
    errors = {
        "mi": np.maximum(true_count - predicted_count, 0).sum() / speaker_time,
        "fa": np.maximum(predicted_count - true_count, 0).sum() / speaker_time,
        "cf": (np.minimum(true_count, predicted_count) - right).sum() / speaker_time,
    }
    speech = {
        "sad_mr": np.sum((true_count > 0) & (predicted_count == 0)) / speech_time,
        "sad_fr": np.sum((true_count == 0) & (predicted_count > 0)) / speech_time,
    }
    return {
        name: 100 * float(value) for name, value in ({"der": sum(errors.values())} | errors | speech).items()
    }


class SondTask(Task):
    """Dev DER with oracle profiles picks the checkpoint, since the first pass is not SOND's doing."""

    name = "sond"
    metric = "der"
    lower_is_better = True

    def __init__(
        self, model: SondModel, train: Sequence[Meeting], dev: Sequence[Meeting], settings: Sond
    ) -> None:
        self.model, self.train, self.dev, self.settings = model, train, dev, settings
        self.module = model.network
        frames = np.array([meeting.frames for meeting in train])
        self.weights = frames / frames.sum()

    def _example(
        self, rng: np.random.Generator, meeting: Meeting, frames: int
    ) -> tuple[Evidence, np.ndarray, np.ndarray]:
        """A chunk's evidence, (slots, size) profiles and (frames, slots) activity, with the slots shuffled."""
        first = int(rng.integers(meeting.frames - frames + 1))
        activity = meeting.activity[first : first + frames]
        speakers = sorted(meeting.heard, key=lambda speaker: -activity[:, speaker].sum())[
            : self.model.max_speakers
        ]
        if (
            rng.random() < _FEWER_SPEAKERS_PROBABILITY
        ):  # or recordings of one or two people would be new to it
            speakers = speakers[: rng.integers(1, 3)]
        profiles = [meeting.draw_profile(rng, speaker) for speaker in speakers]
        for _ in range(
            min(int(rng.integers(self.settings.absent_speakers + 1)), self.model.max_speakers - len(speakers))
        ):
            other = self.train[int(rng.integers(len(self.train)))]
            stranger = int(rng.choice(other.heard))
            if other.speakers[stranger] not in meeting.speakers:
                profiles.append(other.draw_profile(rng, stranger))
        noise = unit(rng.standard_normal(np.shape(profiles), dtype=np.float32))
        noisy = np.array(profiles) + noise * rng.uniform(0, self.settings.profile_noise)
        slots = np.pad(activity[:, speakers], ((0, 0), (0, len(profiles) - len(speakers)))).astype(np.int8)
        slots[activity.sum(axis=1) > slots.sum(axis=1)] = PADDING  # a speaker without a slot is not silence
        order = rng.permutation(len(profiles))
        kept = rng.random(noisy.shape[1]) >= rng.uniform(0, _MOST_DROPPED_SHARE)
        chunk = meeting.evidence(slice(first, first + frames))
        chunk.embeddings[:] *= kept
        return chunk, (noisy[order] * kept).astype(np.float32), slots[:, order]

    def batch(self, rng: np.random.Generator) -> Batch:
        meetings = [
            self.train[i] for i in rng.choice(len(self.train), self.settings.train.batch_size, p=self.weights)
        ]
        # Chunks are as long as the shortest meeting allows, so that nothing needs padding in time.
        frames = min(
            meetings[0].grid.frames_in(self.settings.train.chunk_seconds), *(m.frames for m in meetings)
        )
        chunks, profiles, activities = zip(
            *(self._example(rng, meeting, frames) for meeting in meetings), strict=True
        )
        coding = power_set(max(map(len, profiles)), self.model.max_overlap)
        classes = [
            np.where(
                slots[:, 0] == PADDING,
                PADDING,
                coding.encode(np.pad(slots > 0, ((0, 0), (0, coding.speakers - slots.shape[1])))),
            )
            for slots in activities
        ]
        return {
            "embeddings": torch.from_numpy(np.stack([chunk.embeddings for chunk in chunks])),
            "voices": torch.from_numpy(np.stack([chunk.voices for chunk in chunks])),
            "profiles": pad_sequence([torch.from_numpy(each) for each in profiles], batch_first=True),
            "present": torch.arange(coding.speakers)
            < torch.tensor([len(each) for each in profiles])[:, None],
            "classes": torch.from_numpy(np.stack(classes)),
        }

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        inputs = (batch[name] for name in ("embeddings", "voices", "profiles", "present"))
        logits = self.model.network(*inputs, self.model.max_overlap).flatten(0, 1)
        classes = batch["classes"].flatten()
        coding, counted = power_set(batch["present"].shape[1], self.model.max_overlap), classes != PADDING
        truth, predicted = (
            coding.decode(each[counted].cpu().numpy()) for each in (classes, logits.argmax(dim=1))
        )
        return functional.cross_entropy(logits, classes, ignore_index=PADDING), frame_errors(truth, predicted)

    def evaluate(self) -> dict[str, float]:
        truths, predictions = [], []
        slots = max(len(meeting.heard) for meeting in self.dev)
        for meeting in self.dev:
            evidence, truth = meeting.evidence(), meeting.activity[:, meeting.heard]
            scores = SpeakerScores(*self.model(evidence, profiles_from(evidence.embeddings, truth)))
            padding = ((0, 0), (0, slots - truth.shape[1]))
            truths.append(np.pad(truth, padding))
            predictions.append(np.pad(scores.activity(evidence, Decisions()), padding))
        return frame_errors(np.concatenate(truths), np.concatenate(predictions))
