"""Learning SOND from the outputs of the embedder and the overlap detector."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.tensorboard import SummaryWriter

from frametk.augment.features import augment_features, mask_embeddings
from frametk.diarization.decoding import Decisions, SpeakerScores
from frametk.diarization.profiles import profiles_from
from frametk.diarization.sond.augment import Slots, augment_profiles
from frametk.diarization.sond.meetings import Meeting
from frametk.diarization.sond.model import SondModel
from frametk.diarization.sond.settings import Sond
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs
from frametk.progress import say
from frametk.speaker.embedder import NetworkEmbedder
from frametk.training import processes
from frametk.training.custom import build_criterion
from frametk.training.loop import Batch, Task

_FEWER_SPEAKERS_PROBABILITY = 0.15  # or recordings of one or two people would be new to the network
_HIGH_CONFUSION_PERCENT = 10.0
_CONFUSION_HINT = (
    "Dev cf stays high even with profiles from the reference. The usual causes are an embedder that cannot tell "
    "these voices apart (see stage 5's dev eer, or try speaker.from), one person under two names or two under one "
    "in the labels, and speakers who never talk alone. If training cf is low, SOND has too few voices to learn "
    "from: raise corpus.held_out_share, or voices.held_out_share and simulate.held_out_meetings."
)


def _error_counts(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For (frames, speakers) booleans whose columns already correspond. They add up over recordings."""
    true, found, right = truth.sum(axis=1), predicted.sum(axis=1), (truth & predicted).sum(axis=1)
    of_speakers = [true, (true - found).clip(0), (found - true).clip(0), np.minimum(true, found) - right]
    of_speech = [true > 0, (true > 0) & (found == 0), (true == 0) & (found > 0)]
    return np.sum([*of_speakers, *of_speech], axis=1)


def _error_rates(counts: np.ndarray) -> dict[str, float]:
    """DER, its parts and those of speech detection, in percent."""
    mi, fa, cf = (100 * counts[1:4] / max(counts[0], 1)).tolist()
    sad_mr, sad_fr = (100 * counts[5:] / max(counts[4], 1)).tolist()
    return {"der": mi + fa + cf, "mi": mi, "fa": fa, "cf": cf, "sad_mr": sad_mr, "sad_fr": sad_fr}


def frame_errors(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return _error_rates(_error_counts(truth, predicted))


class SondTask(Task):
    """Dev DER with oracle profiles picks the checkpoint, since the first pass is not SOND's doing.

    The stored embeddings stand for the outputs of a frozen speech encoder. If that is `unfrozen`, it runs on
    the features of the `embedder` that it started from, and learns too.
    """

    name = "sond"
    metric = "der"
    lower_is_better = True

    def __init__(
        self,
        model: SondModel,
        train: Sequence[Meeting],
        dev: Sequence[Meeting],
        settings: Sond,
        embedder: NetworkEmbedder | None = None,
        unfrozen: bool = False,
    ) -> None:
        self.model, self.train, self.dev, self.settings = model, train, dev, settings
        self.embedder, self.unfrozen = embedder, embedder if unfrozen else None
        self.module = model.network
        self.criterion = build_criterion(self.name, settings.criterion) if settings.criterion else None
        frames = np.array([len(meeting.labelled) for meeting in train])
        self.weights = frames / frames.sum()
        self._high_confusions = 0  # evaluations in a row

    def _slots(self, rng: np.random.Generator, meeting: Meeting, chunk: slice) -> tuple[Slots, np.ndarray]:
        """The slots of a chunk, and (frames,) booleans for where their labels tell the whole truth."""
        (activity, labelled), most = meeting.labels(chunk), self.model.max_speakers
        speakers = sorted(meeting.heard, key=lambda speaker: -activity[:, speaker].sum())[:most]
        if rng.random() < _FEWER_SPEAKERS_PROBABILITY:
            speakers = speakers[: rng.integers(1, 3)]
        slots = Slots(meeting.draw_profiles(rng, speakers), activity[:, speakers])
        # A speaker without a slot is not silence.
        counted = labelled & (activity.sum(axis=1) == slots.activity.sum(axis=1))
        for _ in range(min(int(rng.integers(self.settings.absent_speakers + 1)), most - len(speakers))):
            other = self.train[int(rng.integers(len(self.train)))]
            stranger = int(rng.choice(other.heard))
            if other.speakers[stranger] not in meeting.speakers:
                slots = slots.with_silent(other.draw_profiles(rng, [stranger]))
        slots = augment_profiles(rng, slots, self.settings, most)
        if self.settings.shuffle_speakers:
            slots = slots.taken(rng.permutation(len(slots.profiles)))
        return slots, counted

    def _features(
        self, rng: np.random.Generator, embedder: NetworkEmbedder, meeting: Meeting, chunk: slice
    ) -> Tensor:
        """The encoder's inputs for a chunk of its output frames."""
        step, needed = meeting.grid.step_seconds, (chunk.stop - chunk.start) * embedder.network.stride
        features = embedder.inputs(meeting.signal(chunk.start * step, (chunk.stop + 1) * step))[:needed]
        features = functional.pad(features, (0, 0, 0, needed - len(features)))[None]
        if augment := self.settings.spec_augment:
            features = augment_features(rng, features, np.array([needed]), embedder.extractor, augment)
        return features[0]

    def _example(self, rng: np.random.Generator, meeting: Meeting, frames: int) -> Batch:
        (centre,) = meeting.labelled.draw(rng, 1)
        first = int(np.clip(centre - frames // 2, 0, meeting.frames - frames))
        chunk = slice(first, first + frames)
        embeddings, voices = meeting.outputs(chunk)
        slots, counted = self._slots(rng, meeting, chunk)
        arrays = {
            "voices": voices,
            "profiles": slots.profiles,
            "activity": slots.activity.T,
            "counted": counted,
        }
        if self.unfrozen:
            arrays |= {
                "features": self._features(rng, self.unfrozen, meeting, chunk).numpy(),
                "whitener": meeting.whitener(),
            }
        elif augment := self.settings.spec_augment:
            arrays["embeddings"], kept = mask_embeddings(rng, embeddings, meeting.grid.step_seconds, augment)
            arrays["profiles"] = slots.profiles * kept
        else:
            arrays["embeddings"] = embeddings
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def batch(self, rng: np.random.Generator) -> Batch:
        meetings = [
            self.train[i] for i in rng.choice(len(self.train), self.settings.train.batch_size, p=self.weights)
        ]
        # Chunks are as long as the shortest meeting allows, so that nothing needs padding in time.
        frames = min(
            meetings[0].grid.frames_in(self.settings.train.chunk_seconds), *(m.frames for m in meetings)
        )
        examples = [self._example(rng, meeting, frames) for meeting in meetings]
        batch = {
            name: pad_sequence([example[name] for example in examples], batch_first=True)
            for name in examples[0]
        }
        counts = torch.tensor([len(example["profiles"]) for example in examples])
        coding, activity = power_set(int(counts.max()), self.model.max_overlap), batch["activity"].mT
        classes = torch.from_numpy(np.stack([coding.encode(row) for row in activity.numpy()]))
        return batch | {
            "activity": activity,
            "present": torch.arange(coding.speakers) < counts[:, None],
            "classes": classes,
        }

    def _summed_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Over the labelled frames, for (batch, frames, classes) logits."""
        classes, counted, slots = batch["classes"], batch["counted"], batch["present"].sum(dim=1)
        if not self.criterion or not counted.any():
            return self.model.network.summed_loss(logits[counted], classes[counted])
        # A criterion sees only the sets of a chunk's own speakers, which come first in the power set.
        # Otherwise label smoothing would ask for sets that cannot occur.
        total = logits.new_zeros(())
        for count in slots[counted.any(dim=1)].unique().tolist():
            rows, sets = counted & (slots == count)[:, None], len(power_set(count, self.model.max_overlap))
            total = total + rows.sum() * self.criterion(logits[rows][:, :sets], classes[rows])
        return total

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        network, counted = self.model.network, batch["counted"]
        if self.unfrozen and network.encoder:
            # Its normalisation keeps the speaker model's statistics, like the profiles that it is compared with.
            embeddings = (network.encoder.eval()(batch["features"]) @ batch["whitener"]).float()
        else:
            embeddings = batch["embeddings"]
        inputs = SondInputs(
            embeddings, batch["voices"], batch["profiles"], batch["present"], self.model.max_overlap
        )
        logits, losses = network.logits_and_losses(inputs, batch["activity"], counted)
        slots = batch["present"].shape[1]
        coding = power_set(slots, self.model.max_overlap)
        if logits.shape[2] > len(coding):  # the network also scores sets with slots that the batch lacks
            coding = power_set(self.model.max_speakers, self.model.max_overlap)
        errors = frame_errors(
            np.pad(batch["activity"][counted].cpu().numpy(), ((0, 0), (0, coding.speakers - slots))),
            coding.decode(logits[counted].argmax(dim=1).cpu().numpy()),
        )
        loss = self._summed_loss(logits, batch) / max(int(counted.sum()), 1)
        return sum(losses.values(), loss), {name: value.item() for name, value in losses.items()} | errors

    def _dev_counts(self, meeting: Meeting) -> np.ndarray:
        evidence, (activity, labelled) = meeting.evidence(), meeting.labels(slice(0, meeting.frames))
        truth = activity[:, meeting.heard]
        if self.embedder and (self.unfrozen or self.model.decoding == "funasr"):
            evidence = self.model.with_encoded(evidence, meeting.signal(), self.embedder)
        scores = SpeakerScores(*self.model(evidence, profiles_from(evidence.embeddings, truth)))
        return _error_counts(truth[labelled], scores.activity(evidence, Decisions())[labelled])

    def evaluate(self) -> dict[str, float]:
        errors = _error_rates(processes.total(self._dev_counts, self.dev))
        self._high_confusions = self._high_confusions + 1 if errors["cf"] > _HIGH_CONFUSION_PERCENT else 0
        return errors

    def show(self, board: SummaryWriter, step: int) -> None:
        if self._high_confusions == min(3, self.settings.train.evaluations):
            say(f"  {_CONFUSION_HINT}")
            board.add_text("hint", _CONFUSION_HINT, step)
