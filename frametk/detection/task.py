"""Learning to label frames: sound events, or the number of voices for overlap detection."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from frametk.audio import change_speed, rms
from frametk.augment.features import augment_features
from frametk.augment.settings import WaveformAugment
from frametk.augment.waveform import happens, random_gain, record
from frametk.data.acoustics import Noises, Rooms, convolve, draw
from frametk.data.arrays import row_blocks
from frametk.data.corpus import Recording
from frametk.data.labels import PADDING
from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.settings import Frames
from frametk.progress import say
from frametk.scoring.detection import DetectionCounts
from frametk.training import processes
from frametk.training.chunks import StoredSet
from frametk.training.custom import Given, build_criterion, try_criterion
from frametk.training.loop import Batch, Task

_THRESHOLDS = np.arange(0.1, 0.91, 0.05)
_REVERB_PROBABILITY = 0.3  # unless it is set, when the corpus comes with RIRs


def frame_criterion(name: str, settings: Frames, softmax: bool, weights: np.ndarray) -> nn.Module | None:
    """The config's loss, if any. It gets the (outputs,) weights if `loss.balance` or `loss.pos_weight` asks."""
    if not settings.criterion:
        return None
    given, tensor = {}, torch.from_numpy(weights).float()
    if settings.loss.balance == "class_weights":
        given["weight" if softmax else "pos_weight"] = Given(f"{name}.loss.balance", tensor, off="none")
    elif settings.loss.pos_weight != 1 and not softmax:
        given["pos_weight"] = Given(f"{name}.loss.pos_weight", tensor, off=1)
    criterion = build_criterion(name, settings.criterion, **given)
    hint = f" For a loss on sigmoids, set {name}.loss.output=sigmoid." * softmax
    try_criterion(name, criterion, len(weights), softmax, hint)
    return criterion


def _thinned(dev: list[Recording], most_seconds: float | None) -> list[Recording]:
    """Every so many recordings, so that evaluating on hours of dev does not take longer than the training."""
    step = math.ceil(sum(each.seconds for each in dev) / most_seconds) if most_seconds else 1
    if len(kept := dev[:: max(step, 1)]) < len(dev):
        say(f"  evaluating on {len(kept)} of the {len(dev)} dev recordings")
    return kept


class FrameTask(Task):
    """Classifies frames into the corpus's classes. Macro F1 picks the checkpoint."""

    name = "events"
    metric = "macro_f1"
    lower_is_better = False

    def __init__(
        self,
        model: Classifier,
        train: StoredSet,
        dev: StoredSet,
        noises: Noises | None,
        settings: Frames,
        rooms: Rooms | None = None,
    ) -> None:
        self.model, self.train, self.dev, self.noises, self.settings = model, train, dev, noises, settings
        self.module, self.rooms = model.network, rooms
        self._evaluated = _thinned(dev.recordings, settings.most_dev_seconds)
        self._reads_audio = bool(settings.waveform_augment) or model.extractor.is_waveform
        if self._reads_audio:
            train.hold_if_small()
        totals, frames = np.zeros(len(model.labels) + 1), 0
        for activity in train.labelled_activity() if settings.loss.balance != "none" else []:
            targets = self._targets(self._sources(activity))
            totals += [np.sum(~targets.any(axis=1)), *targets.sum(axis=0)]
            frames += len(targets)
        self.shares = (totals + 1) / (frames + 1)  # of frames with no label, then with each label
        weights = self._class_weights() if model.exclusive else self._positive_weights()
        self.criterion = frame_criterion(self.name, settings, model.exclusive, weights)

    def _sources(self, activity: np.ndarray) -> np.ndarray:
        """(frames, sources) counts, which can be added when two chunks are mixed."""
        return activity.astype(int)

    def _targets(self, sources: np.ndarray) -> np.ndarray:
        """(frames, labels) booleans."""
        return sources > 0

    def _sources_at(self, recording: Recording, seconds: np.ndarray) -> np.ndarray:
        """NaN where the recording is not labelled, so that a mixture with it has no label there either."""
        sources = self._sources(self.train.activity(recording, seconds))
        return np.where(recording.labelled(seconds)[:, None], sources, np.nan)

    def _padded_targets(self, sources: np.ndarray) -> Tensor:
        return torch.from_numpy(np.where(np.isnan(sources), PADDING, self._targets(sources))).float()

    def _chunk_of_features(self, rng: np.random.Generator) -> tuple[Tensor, np.ndarray]:
        recording, grid = self.train.draw(rng), self.model.input_grid
        features = self.train.inputs(recording, self.model.extractor)
        frames, total = grid.frames_in(self.settings.train.chunk_seconds), len(features)
        low, high = (min(grid.frames_before(time), total) for time in self.train.draw_region(rng, recording))
        first = min(low + int(rng.integers(max(high - low - frames, 0) + 1)), max(total - frames, 0))
        inputs = features[first : first + frames]
        times = first * grid.step_seconds + self.model.grid.centres(
            self.model.network.output_frames(len(inputs))
        )
        return inputs, self._sources_at(recording, times)

    def _chunk_of_audio(
        self, rng: np.random.Generator, augment: WaveformAugment | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Samples, and sources for at least as many frames as the network will give."""
        recording, seconds = self.train.draw(rng), self.settings.train.chunk_seconds
        speed = draw(rng, augment.speeds) if augment and augment.speeds else 1.0
        # Starts beyond the ends are pulled back, or a short clip's ends would hardly ever be seen.
        low, high = self.train.draw_region(rng, recording)
        spare = max(high - low - seconds * speed, 0)
        start = low + float(np.clip(rng.uniform(-seconds / 4, spare + seconds / 4), 0, spare))
        samples = change_speed(self.train.samples(recording, start, start + seconds * speed + 0.001), speed)
        samples = samples[: round(seconds * self.model.extractor.sample_rate)]
        if augment:
            samples = samples * np.float32(random_gain(rng, augment.gain_db))
        times = start + speed * self.model.grid.centres(math.ceil(seconds / self.model.grid.step_seconds) + 1)
        is_inside = times < recording.seconds + self.model.grid.step_seconds
        return samples, np.where(is_inside[:, None], self._sources_at(recording, times), 0)

    def _in_a_room(
        self, rng: np.random.Generator, samples: np.ndarray, augment: WaveformAugment
    ) -> np.ndarray:
        rate, rooms, probability = self.model.extractor.sample_rate, self.rooms, augment.reverb_probability
        if probability is None and rooms and rooms.measured:
            probability = _REVERB_PROBABILITY
        if rooms and happens(rng, probability):
            samples = convolve(samples, rooms.draw(rng, augment).response(rng, rate))
        return record(rng, samples, rms(samples), self.noises, augment, rate)

    def _augmented_chunk(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        augment, model = self.settings.waveform_augment, self.model
        samples, sources = self._chunk_of_audio(rng, augment)
        if augment and model.background and happens(rng, augment.mix_probability):
            more_samples, more_sources = self._chunk_of_audio(rng, augment)
            samples[: len(more_samples)] += more_samples[: len(samples)]
            sources += more_sources
        if augment:
            samples = self._in_a_room(rng, samples, augment)
        if (missing := model.shortest_samples - len(samples)) > 0:
            samples = np.pad(samples, (0, missing))
        return samples, sources

    def _chunks(self, rng: np.random.Generator) -> list[tuple[Tensor, np.ndarray]]:
        """A batch's inputs and sources."""
        model, rows = self.model, range(self.settings.train.batch_size)
        if not self._reads_audio:
            return [self._chunk_of_features(rng) for _ in rows]
        # All the audio and then all the features is faster than taking turns, which empties the cache.
        audio, sources = zip(*(self._augmented_chunk(rng) for _ in rows), strict=True)
        inputs = list(map(model.extractor, audio))
        return [
            (own, heard[: model.network.output_frames(len(own))])
            for own, heard in zip(inputs, sources, strict=True)
        ]

    def batch(self, rng: np.random.Generator) -> Batch:
        chunks = self._chunks(rng)
        lengths = np.array([len(inputs) for inputs, _ in chunks])
        inputs = pad_sequence([inputs for inputs, _ in chunks], batch_first=True)
        inputs = augment_features(rng, inputs, lengths, self.model.extractor, self.settings.augment)
        targets = pad_sequence([self._padded_targets(sources) for _, sources in chunks], True, PADDING)
        if self.settings.loss.balance == "downsample_background":
            kept_share = self.shares[1:].max() / self.shares[0]  # as much as the commonest class
            dropped = torch.from_numpy(rng.random(targets.shape[:2]) > kept_share)
            targets[dropped & (targets == 0).all(dim=2)] = PADDING
        batch = {"inputs": inputs, "targets": targets}
        return batch if lengths.min() == lengths.max() else batch | {"lengths": torch.from_numpy(lengths)}

    def _positive_weights(self) -> np.ndarray:
        loss = self.settings.loss
        inverse_odds = (1 - self.shares[1:]) / self.shares[1:] if loss.balance == "class_weights" else 1.0
        return np.full(len(self.model.labels), loss.pos_weight) * inverse_odds

    def _class_weights(self) -> np.ndarray:
        """Inverse frequencies, for the outputs of a softmax."""
        return 1 / (self.shares if self.model.background else self.shares[1:])

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        counted = batch["targets"][..., 0] != PADDING
        logits = self.model.network(batch["inputs"], batch.get("lengths")).float()[counted]
        targets, criterion = batch["targets"][counted], self.criterion if len(logits) else None
        if not self.model.exclusive:
            if criterion:
                return criterion(logits, targets), {}
            weights = logits.new_tensor(self._positive_weights())
            losses = functional.binary_cross_entropy_with_logits(
                logits, targets, pos_weight=weights, reduction="none"
            )
            return losses.sum() / max(len(losses), 1), {}

        if self.model.background:
            targets = torch.cat([(targets == 0).all(dim=1, keepdim=True), targets], dim=1)
        # Mixed chunks can put two classes in a frame. A criterion gets a row for each; otherwise they share it.
        if criterion:
            frames, classes = targets.nonzero().T
            return criterion(logits[frames], classes), {}
        targets = targets / targets.sum(dim=1, keepdim=True).clamp(min=1)
        if self.settings.loss.balance == "class_weights":
            targets = targets * logits.new_tensor(self._class_weights())
        return -(targets * logits.log_softmax(dim=1)).sum() / targets.sum().clamp(min=1e-6), {}

    def _decisions(self, probabilities: np.ndarray) -> np.ndarray:
        """(rules, frames, labels) booleans. A rule is a threshold, or taking the most likely class."""
        if not self.model.exclusive:
            return probabilities[None] >= 0.5
        best = probabilities.max(axis=1, keepdims=True)
        return ((probabilities == best) & (best >= 1 - probabilities.sum(axis=1, keepdims=True)))[None]

    def _tally(self, recording: Recording) -> np.ndarray:
        """(rules, labels, 3) hits, false alarms and misses, over the labelled frames of a dev recording."""
        outputs = self.model.run(self.dev.inputs(recording, self.model.extractor))
        times, tallies = self.model.grid.centres(len(outputs)), []
        for rows in row_blocks(max(len(outputs), 1)):
            labelled = recording.labelled(times[rows])
            truth = self._targets(self._sources(self.dev.activity(recording, times[rows])[labelled]))
            said = self._decisions(outputs[rows][labelled])
            tallies.append(np.stack([said & truth, said & ~truth, ~said & truth], axis=-1).sum(axis=1))
        return np.sum(tallies, axis=0)

    def _dev_counts(self) -> list[list[DetectionCounts]]:
        """By rule, then by label."""
        tallies = processes.total(self._tally, self._evaluated)
        return [[DetectionCounts(*counts) for counts in rule] for rule in tallies.tolist()]

    def evaluate(self) -> dict[str, float]:
        (by_label,) = self._dev_counts()
        if not any(each.hits + each.false_alarms for each in by_label):
            say("  the model predicts only background; if that lasts, try events.loss.balance=class_weights")
        counts = {
            label: each
            for label, each in zip(self.model.labels, by_label, strict=True)
            if each.hits + each.misses
        }
        macro_f1 = sum(each.f1 for each in counts.values()) / max(len(counts), 1)
        return {"macro_f1": macro_f1, **{f"recall_{label}": each.recall for label, each in counts.items()}}


class OverlapTask(FrameTask):
    """One logit each for at least one, two and three voices."""

    name = "osd"
    metric = "mean_f1"

    def _sources(self, activity: np.ndarray) -> np.ndarray:
        return activity.sum(axis=1, keepdims=True)

    def _targets(self, sources: np.ndarray) -> np.ndarray:
        return sources > np.arange(len(OVERLAP_LABELS))

    def _positive_weights(self) -> np.ndarray:
        weights = super()._positive_weights()
        weights[0] = 1  # speech is not the rare class
        return weights

    def _decisions(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities >= _THRESHOLDS[:, None, None]

    def evaluate(self) -> dict[str, float]:
        """F1 at the best threshold, since stage 8 will tune it."""
        counts = self._dev_counts()
        speech, overlap = (max(rule[column].f1 for rule in counts) for column in (0, 1))
        return {"speech_f1": speech, "overlap_f1": overlap, "mean_f1": (speech + overlap) / 2}
